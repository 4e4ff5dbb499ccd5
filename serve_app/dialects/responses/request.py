"""Responses requests, to and from chat. Chat nests what Responses keeps flat."""

from typing import Any

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import pick, refuse_others
from serve_app.dialects.chat.request import output_cap
from serve_app.dialects.responses import items

_MIN_OUTPUT_TOKENS = 16
_SHARED = (
    *("model", "stream", "temperature", "top_p", "parallel_tool_calls", "service_tier", "user"),
    *("safety_identifier", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
_KNOWN = {
    *_SHARED,
    *("input", "instructions", "max_output_tokens", "reasoning", "text", "tools", "tool_choice"),
    *("metadata", "include", "store", "background", "truncation", "stream_options", "hintgate"),
    *("previous_response_id", "conversation", "client_metadata"),
}
_NEED_STORED_STATE = ("previous_response_id", "conversation", "store", "background")
_CHAT_ONLY = ("stop", "logprobs", "logit_bias", "audio", "web_search_options", "functions")


def _nest(flat: Json) -> Json:
    kind = flat["type"]
    return {"type": kind, kind: pick(flat, *(name for name in flat if name != "type"))}


def _flatten(nested: Json) -> Json:
    kind = nested.get("type", "function")
    return {"type": kind, **nested.get(kind, {})}


def _tool_to_chat(tool: Json) -> Json:
    if tool["type"] not in items.CALL_ITEMS:
        raise unsupported(f"tools: {tool['type']}", "hosted tools run only at their provider")
    if (tool.get("format") or {}).get("type") == "grammar":
        tool = {**tool, "format": _nest(tool["format"])}
    return _nest(tool)


def _tool_from_chat(tool: Json) -> Json:
    flat = _flatten(tool)
    if "format" in flat:
        flat["format"] = _flatten(flat["format"])
    # Functions are strict here unless told otherwise, and lax in chat.
    return {"strict": False, "parameters": None, **flat} if flat["type"] == "function" else flat


def _choice_to_chat(choice: Any) -> Any:
    if isinstance(choice, str):
        return choice
    if choice["type"] == "allowed_tools":
        return _nest({**choice, "tools": list(map(_tool_to_chat, choice["tools"]))})
    return _tool_to_chat(choice)


def _choice_from_chat(choice: Any) -> Any:
    if isinstance(choice, str):
        return choice
    flat = _flatten(choice)
    return {**flat, "tools": list(map(_flatten, flat["tools"]))} if "tools" in flat else flat


def _refuse_what_cannot_be_honoured(request: Json) -> None:
    refuse_others(request, _KNOWN)
    for name in _NEED_STORED_STATE:
        if request.get(name):
            raise unsupported(name, "the gateway stores no responses; send the whole conversation")
    if request.get("truncation") == "auto":
        raise unsupported("truncation: auto")
    # Replies hold no reasoning items, so there is nothing to encrypt.
    for wanted in set(request.get("include") or ()) - {"reasoning.encrypted_content"}:
        raise unsupported(f"include: {wanted}")
    # `summary: auto` leaves it to the server whether there is one.
    reasoning = {k: v for k, v in (request.get("reasoning") or {}).items() if v != "auto"}
    refuse_others(reasoning, ["effort"], "reasoning.")


def to_chat(request: Json) -> Json:
    _refuse_what_cannot_be_honoured(request)
    given = request["input"]
    messages = items.to_messages([{"role": "user", "content": given}] if isinstance(given, str) else given)
    if instructions := request.get("instructions"):
        messages.insert(0, {"role": "system", "content": instructions})
    text = request.get("text") or {}
    wanted = text.get("format")
    translated = {
        "max_completion_tokens": request.get("max_output_tokens"),
        "reasoning_effort": (request.get("reasoning") or {}).get("effort"),
        "verbosity": text.get("verbosity"),
        "response_format": _nest(wanted) if wanted and wanted["type"] == "json_schema" else wanted,
        "tools": [_tool_to_chat(tool) for tool in request.get("tools") or ()],
        "tool_choice": _choice_to_chat(request.get("tool_choice") or ""),
    }
    chat = pick(request, *_SHARED, "hintgate") | {"messages": messages}
    chat |= {name: value for name, value in translated.items() if value}
    if "tools" not in chat:
        # Chat refuses these without tools.
        chat.pop("parallel_tool_calls", None)
        chat.pop("tool_choice", None)
    return chat


def from_chat(chat: Json) -> Json:
    for name in _CHAT_ONLY:
        if chat.get(name):
            raise unsupported(name, "this request needs the Responses API, which has no such parameter")
    text = pick(chat, "verbosity")
    if wanted := chat.get("response_format"):
        text["format"] = _flatten(wanted)
    cap = output_cap(chat)
    translated = {
        "max_output_tokens": cap and max(cap, _MIN_OUTPUT_TOKENS),
        "reasoning": chat.get("reasoning_effort") and {"effort": chat["reasoning_effort"]},
        "text": text,
        "tools": [_tool_from_chat(tool) for tool in chat.get("tools") or ()],
        "tool_choice": _choice_from_chat(chat.get("tool_choice") or ""),
    }
    request = pick(chat, *_SHARED) | {"input": items.from_messages(chat["messages"]), "store": False}
    return request | {name: value for name, value in translated.items() if value}
