"""Whole responses, to and from blocks."""

from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.dialects.responses.reply import read_answers
from serve_app.dialects.responses.usage import read_usage, write_usage
from serve_app.dialects.translation.blocks import Block, Envelope, Text, Thought, finish_reason_of
from serve_app.dialects.translation.responses import turns

OUR_ITEM = "_hintgate_"
"""Stands in the id of each item that we make, which no provider has stored."""

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED = (
    *("instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning"),
    *("temperature", "text", "tool_choice", "tools", "top_p"),
)


def read_envelope(response: Json) -> Envelope:
    [answer] = read_answers({"status": "in_progress"} | response | {"output": []})
    return Envelope(
        response.get("id") or "",
        response.get("model") or "",
        read_usage(response.get("usage") or {}),
        finish_reason_of(answer.finish_reason),
        service_tier=response.get("service_tier"),
    )


def read_blocks(response: Json) -> list[Block]:
    return [block for item in response["output"] for block in turns.read_item(item)]


def write_part(text: Text) -> Json:
    if text.is_refusal:
        return {"type": "refusal", "refusal": text.text}
    return {"type": "output_text", "text": text.text, "annotations": []}


def write_item(block: Block, envelope: Envelope, index: int, status: str) -> Json:
    name = f"{OUR_ITEM}{envelope.id[-32:]}_{index}"
    if isinstance(block, Thought):
        return {"id": f"rs{name}", **turns.write_thought(block)}
    if isinstance(block, Text):
        item = {"id": f"msg{name}", "type": "message", "status": status, "role": "assistant"}
        return (
            item | {"content": [write_part(block)]} | ({"phase": "commentary"} if block.is_commentary else {})
        )
    return {"id": ("ctc" if block.is_free_text else "fc") + name, "status": status, **turns.write_call(block)}


def write_reply(blocks: list[Block], envelope: Envelope, request: Json) -> Json:
    reason = _INCOMPLETE_REASONS.get(envelope.finish_reason)
    status = "incomplete" if reason else "completed"
    return {
        "id": f"resp_{envelope.id.removeprefix('resp_')}",
        "object": "response",
        "created_at": envelope.created,
        "model": envelope.model,
        "status": status,
        "error": None,
        "incomplete_details": reason and {"reason": reason},
        "output": [
            write_item(block, envelope, index, status if index == len(blocks) - 1 else "completed")
            for index, block in enumerate(blocks)
        ],
        "store": False,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **({"service_tier": envelope.service_tier} if envelope.service_tier else {}),
        **pick(request, *_ECHOED),
        "usage": write_usage(envelope.usage),
    }
