"""A Responses request, as a Chat request. Chat nests what Responses keeps flat."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick
from serve_app.dialects.responses.reply import INPUT_FIELDS
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.chat.turns import write_turn
from serve_app.dialects.translation.history import results_after_calls
from serve_app.dialects.translation.responses.turns import read_item

SHARED = (
    *("model", "stream", "temperature", "top_p", "parallel_tool_calls", "service_tier", "user"),
    *("safety_identifier", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
_NEED_STORED_STATE = ("previous_response_id", "conversation", "store", "background", "prompt")
_TRANSLATED = {
    *SHARED,
    *_NEED_STORED_STATE,
    *("input", "instructions", "max_output_tokens", "reasoning", "text", "tools", "tool_choice"),
    *("include", "truncation", "stream_options"),
}
_TOOL_FIELDS = ("name", "description", "parameters", "strict", "format")


def items_of(request: Json) -> list[Json]:
    given = request.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def offered_tools(request: Json) -> list[Json]:
    added = (item["tools"] for item in items_of(request) if item.get("type") == "additional_tools")
    return [*(request.get("tools") or ()), *(tool for tools in added for tool in tools)]


def _nest(flat: Json) -> Json:
    kind = flat["type"]
    return {"type": kind, kind: pick(flat, *(name for name in flat if name != "type"))}


def _part(part: Json) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url, **pick(part, "detail")}}
        case {"type": "input_file", "file_data": str()}:
            return {"type": "file", "file": pick(part, "filename", "file_data")}
    raise unsupported(part["type"], "send text, an image's URL or data, or a file's data")


def _is_the_models(item: Json) -> bool:
    return item.get("role") == "assistant" or item.get("type") in ("reasoning", *INPUT_FIELDS)


def _message(item: Json) -> Json:
    kind = item.get("type") or "message"
    if kind == "message":
        return {"role": item["role"], "content": content_of(list(map(_part, parts_of(item["content"]))))}
    if kind.removesuffix("_output") in INPUT_FIELDS:
        output = content_of(list(map(_part, parts_of(item["output"]))))
        return {"role": "tool", "tool_call_id": item["call_id"], "content": output}
    raise unsupported(f"input: {kind}", "only a model behind the Responses API can read such an item")


def _messages(items: list[Json], changes: Changes) -> Iterator[Json]:
    said = (item for item in items if item.get("type") != "additional_tools")
    for is_the_models, grouped in groupby(said, _is_the_models):
        if not is_the_models:
            yield from map(_message, grouped)
            continue
        turn = list(grouped)
        if any(item.get("phase") for item in turn):
            changes.dropped("input.phase")
        if any(item.get("type") == "reasoning" and not item.get("encrypted_content") for item in turn):
            changes.dropped("messages.reasoning")
        message = write_turn([block for item in turn for block in read_item(item)])
        if message["content"] or "tool_calls" in message:
            yield message


def _tools(tools: list[Json], changes: Changes, namespace: Json | None = None) -> Iterator[Json]:
    """Deferred tools are all offered at once, so there is nothing to search for."""
    for tool in tools:
        kind = tool["type"]
        if kind == "namespace":
            yield from _tools(tool["tools"], changes, tool)
        elif kind == "tool_search" and tool.get("execution") != "client":
            changes.dropped("tools.tool_search")
        elif kind in ("function", "custom"):
            changes.dropped_others(tool, ("type", *_TOOL_FIELDS), "tools.")
            named = pick(tool, *_TOOL_FIELDS)
            if named.get("format", {}).get("type") == "grammar":
                named["format"] = _nest(named["format"])
            if namespace:
                words = (holder["description"] for holder in (namespace, tool) if holder.get("description"))
                named |= {"namespace": namespace["name"], "description": "\n\n".join(words)}
            yield {"type": kind, kind: named}
        else:
            raise unsupported(f"tools: {kind}", "hosted tools run only at their provider")


def _choice(choice: Any) -> Any:
    if isinstance(choice, str):
        return choice
    if choice["type"] == "allowed_tools":
        return _nest({**choice, "tools": list(map(_choice, choice["tools"]))})
    if choice["type"] not in ("function", "custom"):
        raise unsupported(f"tool_choice: {choice['type']}", "hosted tools run only at their provider")
    return _nest(choice)


def _refuse_what_would_change_the_answer(request: Json) -> None:
    for name in _NEED_STORED_STATE:
        if request.get(name):
            raise unsupported(name, "this model stores no responses; send the whole conversation")
    if request.get("truncation") == "auto":
        raise unsupported("truncation: auto")
    if "message.output_text.logprobs" in (request.get("include") or ()):
        raise unsupported("include: message.output_text.logprobs")


def to_chat(request: Json, changes: Changes) -> Json:
    _refuse_what_would_change_the_answer(request)
    reasoning, text = request.get("reasoning") or {}, request.get("text") or {}
    changes.dropped_others(request, _TRANSLATED)
    changes.dropped_others(reasoning, ["effort"], "reasoning.")
    changes.dropped_others(text, ("format", "verbosity"), "text.")
    if set(request.get("include") or ()) - {"reasoning.encrypted_content"}:
        changes.dropped("include")
    messages = results_after_calls(_messages(items_of(request), changes))
    if instructions := request.get("instructions"):
        messages.insert(0, {"role": "system", "content": instructions})
    wanted = text.get("format")
    translated = {
        "max_completion_tokens": request.get("max_output_tokens"),
        "reasoning_effort": reasoning.get("effort"),
        "verbosity": text.get("verbosity"),
        "response_format": _nest(wanted) if wanted and wanted["type"] == "json_schema" else wanted,
        "tools": list(_tools(offered_tools(request), changes)),
        "tool_choice": _choice(request.get("tool_choice") or ""),
    }
    chat = pick(request, *SHARED) | {"messages": messages}
    chat |= {name: value for name, value in translated.items() if value}
    if "tools" not in chat:
        # Chat refuses these without tools.
        chat.pop("parallel_tool_calls", None)
        chat.pop("tool_choice", None)
    return chat
