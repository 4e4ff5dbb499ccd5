"""A whole message: what gates read in it, and the edits that are made to it."""

import msgspec

from gates.base import Answer, ToolCall
from serve_app.core.errors import PROMPT_TOO_LONG, ApiError
from serve_app.core.request import Json

UNKNOWN_REASON = "unknown"
"""Stands for a stop reason that we have never heard of, which is never taken for a normal stop."""

_FINISH_REASONS = {
    None: None,
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": "error",
}
_TOO_LONG = "prompt is too long"
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def input_of(arguments: str) -> object:
    """A call's input. Arguments that were cut short or are broken stay as they were written."""
    try:
        return msgspec.json.decode(arguments or "{}")
    except ValueError:
        return msgspec.Raw(arguments)


def arguments_of(block: Json) -> str:
    return msgspec.json.encode(block["input"]).decode()


def read_answers(message: Json) -> tuple[Answer, ...]:
    content = message["content"]
    answer = Answer(
        "".join(block["text"] for block in content if block["type"] == "text"),
        tuple(
            ToolCall(block["name"], arguments_of(block)) for block in content if block["type"] == "tool_use"
        ),
        _FINISH_REASONS.get(message.get("stop_reason"), UNKNOWN_REASON),
    )
    return (answer,)


def with_answers(message: Json, answers: tuple[Answer, ...]) -> Json:
    """An edited text takes the place of the first text block. Every other block stays where it was."""
    [answer], [original] = answers, read_answers(message)
    calls, content = iter(answer.tool_calls), []
    unplaced = is_new_text = answer.text != original.text
    for block in message["content"]:
        if block["type"] == "tool_use":
            content.append(block | {"input": input_of(next(calls).arguments)})
        elif block["type"] != "text" or not is_new_text:
            content.append(block)
        elif unplaced:
            content.append(block | {"text": answer.text})
            unplaced = False
    return message | {"content": [*content, {"type": "text", "text": answer.text}] if unplaced else content}


def error_body(error: ApiError) -> Json:
    general = "api_error" if error.status >= 500 else "invalid_request_error"
    kind = _ERROR_TYPES.get(error.status, general)
    # Claude Code tells a full context by these words, so another vendor's refusal gets them too.
    is_unsaid = error.code == PROMPT_TOO_LONG and _TOO_LONG not in error.message.lower()
    message = f"{_TOO_LONG}: {error.message}" if is_unsaid else error.message
    return {"type": "error", "error": {"type": kind, "message": message}}
