"""Reading a Messages request as it is. Blocks that we do not know are left for Anthropic to judge."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from serve_app.core.request import Json, Request
from serve_app.dialects.base import parts_of
from serve_app.dialects.translation.messages.efforts import effort_asked
from serve_app.dialects.view import CommonFields, RequestView, checked

_REMINDER = "<system-reminder>"


class _Turn(Struct):
    role: Literal["user", "assistant", "system"]
    content: str | list[Json]


class _Shape(CommonFields, kw_only=True):
    messages: Annotated[list[_Turn], Meta(min_length=1)]
    system: str | list[Json] | None = None
    max_tokens: Annotated[int, Meta(ge=0, le=10**9)] | None = None
    tools: list[Json] | None = None
    tool_choice: Json | None = None
    output_config: Json | None = None
    output_format: Json | None = None


def _offer(view: RequestView, tool: Json) -> None:
    if (kind := tool.get("type")) in (None, "custom"):
        is_deferred = bool(tool.get("defer_loading"))
        view.offer(tool["name"], tool.get("description"), tool["input_schema"], is_deferred=is_deferred)
    elif not kind.startswith("tool_search_tool"):  # Other models are shown every tool at once.
        view.offer_providers_own(tool.get("name") or kind, kind)


def _text_of(view: RequestView, block: Json) -> str:
    """The words of a block that is neither a call nor a result."""
    match block["type"]:
        case "text":
            text: str = block["text"]
            return text
        case "thinking" | "redacted_thinking" | "tool_reference":
            pass
        case "image" | "document":
            if (block.get("citations") or {}).get("enabled"):
                view.need("citations")
            source = block["source"]
            if source["type"] == "text":
                return str(source["data"])
            if source["type"] == "content":
                view.need("source.type: content")
                return _joined(view, source["content"])
            view.attach()
        case kind:
            view.need(kind, block)
            if kind == "tool_addition" and (definition := block["tool"].get("definition")):
                _offer(view, definition)
    return ""


def _joined(view: RequestView, content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, [_text_of(view, block) for block in content or ()]))


def _read_turn(view: RequestView, turn: _Turn) -> None:
    role: str = turn.role
    words, calls, has_others = [], [], False
    for block in parts_of(turn.content):
        if block["type"] == "tool_use":
            calls.append(block)
        elif block["type"] == "tool_result":
            view.say("tool", _joined(view, result := block.get("content")))
            has_others = True
            if isinstance(result, list) and any(inner["type"] == "tool_reference" for inner in result):
                role = "tool"  # What follows only announces the tool that was loaded.
        elif (text := _text_of(view, block)).startswith(_REMINDER) and text.rstrip().endswith("-reminder>"):
            view.say("system", text)  # Claude Code's, for a model that takes no system turn.
            has_others = True
        elif text:
            words.append(text)
    if words or not has_others:
        view.say(role, "\n".join(words))
    for call in calls:
        view.call(msgspec.json.encode(call["input"]).decode(), call.get("id"))


def _read_choice(view: RequestView, choice: Json) -> None:
    if choice["type"] == "none":
        view.choose([], must_call=False)
    elif choice["type"] in ("any", "tool"):
        view.choose([choice["name"]] if choice["type"] == "tool" else None, must_call=True)


def read_request(body: Json, size: int) -> Request:
    shape, view = checked(body, _Shape), RequestView("messages", body, size)
    for tool in shape.tools or ():
        _offer(view, tool)
    if shape.system:
        view.say("system", _joined(view, shape.system))
    for turn in shape.messages:
        _read_turn(view, turn)
    if shape.tool_choice:
        _read_choice(view, shape.tool_choice)
    wanted = (shape.output_config or {}).get("format") or shape.output_format or {}
    if "schema" in wanted:
        view.want("output_config.format", wanted["schema"], strict=True)
    for name in ("mcp_servers", "container"):
        if body.get(name):
            view.need(name)
    edits = (body.get("context_management") or {}).get("edits") or ()
    if not all(edit["type"].startswith("clear_thinking") for edit in edits):
        view.need("context_management")
    if shape.max_tokens == 0:
        view.need("max_tokens: 0")
    if begins_answer := shape.messages[-1].role == "assistant":
        view.need("a last assistant turn")
    return view.request(
        shape, output_cap=shape.max_tokens, effort=effort_asked(body), begins_answer=begins_answer
    )
