"""Whole completions, to and from blocks."""

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.translation.blocks import Block, Envelope, Text, ToolCall, finish_reason_of
from serve_app.dialects.translation.chat.turns import read_turn, write_turn


def read_envelope(completion: Json) -> Envelope:
    choice = (completion.get("choices") or [{}])[0]
    return Envelope(
        completion.get("id") or "",
        completion.get("model") or "",
        read_usage(completion.get("usage") or {}),
        finish_reason_of(choice.get("finish_reason")),
        service_tier=completion.get("service_tier"),
    )


def read_blocks(completion: Json) -> list[Block]:
    return read_turn(completion["choices"][0].get("message") or {})


def head(envelope: Envelope, kind: str) -> Json:
    tier = {"service_tier": envelope.service_tier} if envelope.service_tier else {}
    return {"id": envelope.id, "object": kind, "created": envelope.created, "model": envelope.model, **tier}


def finish_reason(envelope: Envelope, *, has_calls: bool) -> str:
    return "tool_calls" if has_calls and envelope.finish_reason == "stop" else envelope.finish_reason


def write_reply(blocks: list[Block], envelope: Envelope, request: Json) -> Json:
    """Commentary stands apart from an answer. With no answer after it, it is the content."""
    texts = [block for block in blocks if isinstance(block, Text)]
    has_answer = any(not text.is_commentary for text in texts)
    apart = {
        "refusal": "".join(text.text for text in texts if text.is_refusal),
        "commentary": "".join(text.text for text in texts if text.is_commentary and has_answer),
    }
    message = write_turn(
        [
            b
            for b in blocks
            if not (isinstance(b, Text) and (b.is_refusal or (b.is_commentary and has_answer)))
        ]
    )
    message["content"] = "".join(part["text"] for part in parts_of(message["content"])) or None
    message |= {name: text for name, text in apart.items() if text}
    reason = finish_reason(envelope, has_calls=any(isinstance(block, ToolCall) for block in blocks))
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    return head(envelope, "chat.completion") | {"choices": choices, "usage": write_usage(envelope.usage)}
