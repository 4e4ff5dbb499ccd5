"""Whole messages, to and from blocks."""

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects.messages.reply import read_answers
from serve_app.dialects.messages.usage import read_usage, write_usage
from serve_app.dialects.translation.blocks import Block, Envelope, Text, ToolCall, finish_reason_of
from serve_app.dialects.translation.messages import turns

_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


def read_envelope(message: Json) -> Envelope:
    [answer] = read_answers({"content": []} | message)
    return Envelope(
        message.get("id") or "",
        message.get("model") or "",
        read_usage(message.get("usage") or {}),
        finish_reason_of(answer.finish_reason),
        message.get("stop_sequence"),
    )


def read_blocks(message: Json) -> list[Block]:
    return turns.read_turn([block for block in message["content"] if block["type"] in turns.KNOWN_TYPES])


def _stop_reason(blocks: list[Block], envelope: Envelope) -> str:
    if any(isinstance(block, Text) and block.is_refusal for block in blocks):
        return "refusal"
    if envelope.finish_reason in _STOP_REASONS:
        return _STOP_REASONS[envelope.finish_reason]
    if any(isinstance(block, ToolCall) for block in blocks):
        return "tool_use"
    return "stop_sequence" if envelope.stop_sequence else "end_turn"


def _is_broken(block: Block) -> bool:
    return isinstance(block, ToolCall) and turns.parsed_arguments(block.text) is None


def write_reply(blocks: list[Block], envelope: Envelope, request: Json) -> Json:
    content = [turns.write_block(block) for block in blocks if not _is_broken(block)]
    # A call that the cap cut short has no input to show; `max_tokens` says why.
    if len(content) < len(blocks) and envelope.finish_reason != "length":
        raise ApiError(
            502, "bad_tool_call", "The model made a tool call whose arguments are not a JSON object."
        )
    return {
        "id": envelope.id,
        "type": "message",
        "role": "assistant",
        "model": envelope.model,
        "content": content,
        "stop_reason": _stop_reason(blocks, envelope),
        "stop_sequence": envelope.stop_sequence,
        "usage": write_usage(envelope.usage),
    }
