"""Messages replies, usage and errors, to and from chat."""

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.base import pick
from serve_app.dialects.chat.assembly import new_completion
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.messages import blocks

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "content_filter",
}
_STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def finish_reason_of(stop_reason: str | None) -> str | None:
    """An unknown reason, such as `schema_enforcement_failed`, is never taken for a normal stop."""
    return stop_reason and _FINISH_REASONS.get(stop_reason, "error")


def usage_to_chat(usage: Json, ending: Json) -> Json:
    """`ending` holds the message's `stop_reason` and `stop_details`."""
    reads = usage.get("cache_read_input_tokens") or 0
    writes = usage.get("cache_creation_input_tokens") or 0
    counts = Usage(
        input_tokens=(usage.get("input_tokens") or 0) + reads + writes,
        output_tokens=usage.get("output_tokens") or 0,
        cache_read_tokens=reads,
        cache_write_tokens=writes,
        cache_write_1h_tokens=(usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
        reasoning_tokens=(usage.get("output_tokens_details") or {}).get("thinking_tokens") or 0,
    )
    chat = write_usage(counts) | pick(usage, "speed", "inference_geo")
    refused_outright = ending.get("stop_reason") == "refusal" and not counts.output_tokens
    if refused_outright and (ending.get("stop_details") or {}).get("category") not in _BILLED_REFUSALS:
        chat["billed"] = False
    return chat


def usage_from_chat(chat: Json) -> Json:
    usage = read_usage(chat)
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


def to_chat(reply: Json) -> Json:
    content = reply["content"]
    text = "".join(block["text"] for block in content if block["type"] == "text")
    return new_completion(
        reply["model"],
        {"content": text or None, **blocks.calls_and_thinking(content), **pick(reply, "stop_sequence")},
        finish_reason_of(reply["stop_reason"]),
        id=reply["id"],
        usage=reply.get("usage") and usage_to_chat(reply["usage"], reply),
    )


def empty_message(envelope: Json) -> Json:
    return {
        "id": envelope["id"],
        "type": "message",
        "role": "assistant",
        "model": envelope["model"],
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def from_chat(completion: Json) -> Json:
    choice = completion["choices"][0]
    message, finish_reason = choice["message"], choice["finish_reason"]
    try:
        content = blocks.blocks_from_assistant(message)
    except ApiError:
        if finish_reason != "length":
            problem = "The model made a tool call whose arguments are not a JSON object."
            raise ApiError(502, "bad_tool_call", problem) from None
        # A call that the cap cut short has no input to show; `max_tokens` says why.
        content = blocks.blocks_from_assistant({**message, "tool_calls": None})
    ended = "stop_sequence" if message.get("stop_sequence") else "end_turn"
    usual = "tool_use" if message.get("tool_calls") else ended
    return empty_message(completion) | {
        "content": content,
        "stop_reason": "refusal" if message.get("refusal") else _STOP_REASONS.get(finish_reason, usual),
        "stop_sequence": message.get("stop_sequence"),
        "usage": usage_from_chat(completion["usage"]),
    }


def error_body(error: ApiError) -> Json:
    general = "api_error" if error.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(error.status, general)
    return {"type": "error", "error": {"type": kind, "message": error.message}}
