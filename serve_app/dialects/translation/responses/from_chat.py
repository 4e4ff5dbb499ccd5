"""A Chat request, as a Responses request."""

from collections.abc import Iterator
from typing import Any

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of, pick, text_of
from serve_app.dialects.translation import history
from serve_app.dialects.translation.blocks import Text, Thought, ToolCall
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.responses import turns
from serve_app.dialects.translation.responses.to_chat import SHARED

_TRANSLATED = {
    *SHARED,
    *("messages", "max_tokens", "max_completion_tokens", "tools", "tool_choice", "verbosity"),
    *("response_format", "reasoning_effort", "n", "stream_options"),
}


def _flatten(nested: Json) -> Json:
    kind = nested.get("type", "function")
    return {"type": kind, **nested.get(kind, {})}


def _part(part: Json) -> Json:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": image}:
            return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
        case {"type": "file", "file": file}:
            return {"type": "input_file", **file}
    raise unsupported(part["type"], "the Responses API takes no such content")


def _content(content: Any) -> str | list[Json]:
    """One text is a string whether or not it bore a cache mark, since callers move those between turns."""
    parts = parts_of(content)
    return text_of(parts) if [part["type"] for part in parts] in ([], ["text"]) else list(map(_part, parts))


def _turn(message: Json, changes: Changes) -> Iterator[Json]:
    """Text is the final answer if it is a turn's last word and the turn calls nothing."""
    blocks = history.readable_turn(message, "responses", changes)
    answer = (
        None if message.get("tool_calls") else next((b for b in blocks[::-1] if isinstance(b, Text)), None)
    )
    for block in blocks:
        if isinstance(block, Thought):
            yield turns.write_thought(block)
        elif isinstance(block, ToolCall):
            yield turns.write_call(block)
        else:
            phase = "final_answer" if block is answer else "commentary"
            yield {"role": "assistant", "content": block.text, "phase": phase}


def _items(messages: list[Json], changes: Changes) -> Iterator[Json]:
    is_custom: dict[str, bool] = {}
    for message in messages:
        changes.dropped_others(pick(message, "is_error"), (), "messages.")
        if message["role"] == "tool":
            call_id = message["tool_call_id"]
            kind = "custom_tool_call_output" if is_custom.get(call_id) else "function_call_output"
            yield {"type": kind, "call_id": call_id, "output": _content(message.get("content"))}
            continue
        changes.dropped_others(pick(message, "name"), (), "messages.")
        if message["role"] == "assistant":
            is_custom |= {call["id"]: bool(call.get("custom")) for call in message.get("tool_calls") or ()}
            yield from _turn(message, changes)
        else:
            yield {"role": message["role"], "content": _content(message.get("content"))}


def _tool(tool: Json) -> Json:
    flat = _flatten(tool)
    if flat.get("format"):
        flat["format"] = _flatten(flat["format"])
    # Functions are strict here unless told otherwise, and lax in Chat.
    return {"strict": False, "parameters": None, **flat} if flat["type"] == "function" else flat


def _choice(choice: Any) -> Any:
    if isinstance(choice, str):
        return choice
    flat = _flatten(choice)
    return {**flat, "tools": list(map(_flatten, flat["tools"]))} if "tools" in flat else flat


def from_chat(chat: Json, changes: Changes) -> Json:
    history.refuse_chat_only(chat, "the Responses API")
    changes.dropped_others(chat, _TRANSLATED)
    text = pick(chat, "verbosity")
    if wanted := chat.get("response_format"):
        text["format"] = _flatten(wanted)
    translated = {
        "max_output_tokens": chat.get("max_completion_tokens") or chat.get("max_tokens"),
        "reasoning": chat.get("reasoning_effort") and {"effort": chat["reasoning_effort"]},
        "text": text,
        "tools": [_tool(tool) for tool in chat.get("tools") or ()],
        "tool_choice": _choice(chat.get("tool_choice") or ""),
    }
    request = pick(chat, *SHARED) | {"input": list(_items(chat["messages"], changes)), "store": False}
    return request | {name: value for name, value in translated.items() if value}
