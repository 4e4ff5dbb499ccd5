"""Responses replies and usage, to and from chat."""

from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.dialects.chat.assembly import new_completion
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.dialects.responses import items

_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_ECHOED = (
    *("instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "reasoning"),
    *("temperature", "text", "tool_choice", "tools", "top_p"),
)
_USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "output_tokens": "completion_tokens",
    "total_tokens": "total_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens_details": "completion_tokens_details",
}
# The chat field that each kind of part comes from, and the part's own name for it.
PARTS = {"content": ("output_text", "text"), "refusal": ("refusal", "refusal")}


def _finish_reason(response: Json, has_calls: bool) -> str:
    if response["status"] == "completed":
        return "tool_calls" if has_calls else "stop"
    if response["status"] != "incomplete":
        return "error"
    reason = (response.get("incomplete_details") or {}).get("reason")
    return "content_filter" if reason == "content_filter" else "length"


def to_chat(response: Json) -> Json:
    output = response["output"]
    parts = [part for item in output if item["type"] == "message" for part in item["content"]]
    message: Json = {
        field: "".join(part[name] for part in parts if part["type"] == kind) or None
        for field, (kind, name) in PARTS.items()
    }
    if calls := [items.call_from_item(item) for item in output if item["type"] in items.TOOL_TYPES]:
        message["tool_calls"] = calls
    usage = response.get("usage")
    return new_completion(
        response["model"],
        message,
        _finish_reason(response, bool(calls)),
        usage=usage and {chat: usage.get(own) for own, chat in _USAGE_NAMES.items()},
        **pick(response, "id", "service_tier"),
    )


def new_part(field: str, text: str) -> Json:
    kind, name = PARTS[field]
    return {"type": kind, name: text} | ({"annotations": []} if field == "content" else {})


def message_item(envelope: Json, field: str, status: str, parts: list[Json]) -> Json:
    item = {"type": "message", "id": f"msg_{envelope['id']}_{field}", "role": "assistant"}
    return item | {"status": status, "content": parts}


def empty_response(envelope: Json, request: Json) -> Json:
    return {
        "id": f"resp_{envelope['id'].removeprefix('resp_')}",
        "object": "response",
        "created_at": envelope["created"],
        "model": envelope["model"],
        "status": "in_progress",
        "error": None,
        "incomplete_details": None,
        "output": [],
        "store": False,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        **pick(envelope, "service_tier"),
        **pick(request, *_ECHOED),
    }


def from_chat(completion: Json, request: Json) -> Json:
    choice = completion["choices"][0]
    message, reason = choice["message"], _INCOMPLETE_REASONS.get(choice["finish_reason"])
    status = "incomplete" if reason else "completed"
    output = [
        message_item(completion, field, status, [new_part(field, message[field])])
        for field in PARTS
        if message.get(field)
    ]
    output += [
        items.item_from_call(call) | {"id": f"fc_{call['id']}", "status": status}
        for call in message.get("tool_calls") or ()
    ]
    usage = write_usage(read_usage(completion["usage"]))
    return empty_response(completion, request) | {
        "status": status,
        "incomplete_details": reason and {"reason": reason},
        "output": output,
        "usage": {own: usage[chat] for own, chat in _USAGE_NAMES.items()},
    }
