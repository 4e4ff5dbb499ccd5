"""Whole messages, to and from blocks."""

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.translation.blocks import Block, Envelope, FinishReason, Text, ToolCall
from serve_app.dialects.translation.messages import turns

_FINISH_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "content_filter",
}
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


def _read_usage(usage: Json) -> Usage:
    reads = usage.get("cache_read_input_tokens") or 0
    writes = usage.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=(usage.get("input_tokens") or 0) + reads + writes,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=reads,
        cache_write_tokens=writes,
        cache_write_1h_tokens=(usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0,
    )


def _write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_tokens - usage.cache_write_1h_tokens,
            "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
        },
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }


def read_envelope(message: Json) -> Envelope:
    return Envelope(
        message.get("id") or "",
        message.get("model") or "",
        _read_usage(message.get("usage") or {}),
        # An unknown reason, such as `schema_enforcement_failed`, is never taken for a normal stop.
        _FINISH_REASONS.get(message.get("stop_reason") or "end_turn", "error"),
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


def write_reply(blocks: list[Block], envelope: Envelope, request: Json) -> Json:
    content = []
    for block in blocks:
        try:
            content.append(turns.write_block(block))
        except ApiError:
            # A call that the cap cut short has no input to show; `max_tokens` says why.
            if envelope.finish_reason != "length":
                problem = "The model made a tool call whose arguments are not a JSON object."
                raise ApiError(502, "bad_tool_call", problem) from None
    return {
        "id": envelope.id,
        "type": "message",
        "role": "assistant",
        "model": envelope.model,
        "content": content,
        "stop_reason": _stop_reason(blocks, envelope),
        "stop_sequence": envelope.stop_sequence,
        "usage": _write_usage(envelope.usage),
    }
