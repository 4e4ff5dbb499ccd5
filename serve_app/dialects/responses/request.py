"""Reading a Responses request as it is. Items that we do not know are left for the provider to judge."""

from msgspec import Struct

from serve_app.core.errors import unsupported
from serve_app.core.request import Json, Request
from serve_app.dialects.responses.reply import INPUT_FIELDS, tool_name
from serve_app.dialects.view import Cap, CommonFields, RequestView, checked

# Codex sends these in the user's name.
_NOT_THE_USER = (
    "<environment_context>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<subagent_notification>",
)


class _Reasoning(Struct):
    effort: str | None = None


class _Text(Struct):
    format: Json | None = None


class _Shape(CommonFields, kw_only=True):
    input: str | list[Json] | None = None
    instructions: str | None = None
    max_output_tokens: Cap | None = None
    reasoning: _Reasoning | None = None
    text: _Text | None = None
    tools: list[Json] | None = None
    tool_choice: str | Json | None = None
    store: bool | None = None
    background: bool | None = None


def _name_of(tool: Json, namespace: str | None = None) -> str:
    """As `reply.read_answers` names a call to it."""
    if tool["type"] in ("function", "custom"):
        return tool_name(namespace or tool.get("namespace"), tool["name"])
    return str(tool["type"]).partition("_use")[0].partition("_preview")[0]


def _offer(view: RequestView, tools: list[Json], namespace: str | None = None) -> None:
    for tool in tools:
        if (kind := tool["type"]) == "namespace":
            _offer(view, tool["tools"], tool["name"])
        elif kind in ("function", "custom"):
            schema = (tool.get("parameters") or {}) if kind == "function" else None
            is_deferred = bool(tool.get("defer_loading"))
            view.offer(_name_of(tool, namespace), tool.get("description"), schema, is_deferred=is_deferred)
        elif kind != "tool_search" or tool.get("execution") == "client":  # Other models are shown every tool.
            view.offer_providers_own(_name_of(tool), kind)


def _text_of(view: RequestView, content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    texts = []
    for part in content:
        if (kind := part["type"]) in ("input_text", "output_text", "text"):
            texts.append(part["text"])
        elif kind in ("input_image", "input_file"):
            view.attach()
        elif kind != "refusal":
            view.need(kind, part)
    return "\n".join(texts)


def _read_item(view: RequestView, item: Json) -> None:
    kind = item.get("type") or ("message" if "id" not in item or "role" in item else "item_reference")
    if kind == "message":
        role, text = str(item["role"]), _text_of(view, item["content"])
        view.say("system" if role == "user" and text.startswith(_NOT_THE_USER) else role, text)
    elif kind in INPUT_FIELDS:
        view.call(item.get(INPUT_FIELDS[kind]) or "", item.get("call_id"))
    elif kind.removesuffix("_output") in INPUT_FIELDS:
        view.say("tool", _text_of(view, item["output"]))
    elif kind == "additional_tools":
        _offer(view, item["tools"])
    elif kind != "reasoning":  # Any model can go on without that.
        view.need(kind, item)
        if kind == "tool_search_output":
            _offer(view, item.get("tools") or [])


def _read_choice(view: RequestView, choice: Json) -> None:
    if choice["type"] in ("none", "required"):
        view.choose([] if choice["type"] == "none" else None, must_call=choice["type"] == "required")
        return
    tools = choice["tools"] if choice["type"] == "allowed_tools" else [choice]
    if all(tool["type"] in ("function", "custom") for tool in tools):
        view.choose(list(map(_name_of, tools)), must_call=choice.get("mode") != "auto")


def read_request(body: Json, size: int) -> Request:
    shape, view = checked(body, _Shape), RequestView("responses", body, size)
    if shape.background:
        raise unsupported("background", "the gateway has no route to fetch the answer from")
    _offer(view, shape.tools or [])
    if shape.instructions:
        view.say("system", shape.instructions)
    given = shape.input or []
    if shape.input is None and not (body.get("previous_response_id") or body.get("prompt")):
        raise KeyError("input")
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
        _read_item(view, item)
    if choice := shape.tool_choice:
        _read_choice(view, {"type": choice} if isinstance(choice, str) else choice)
    wanted = (shape.text and shape.text.format) or {}
    if wanted.get("type") in ("json_object", "json_schema"):
        schema = wanted.get("schema", {"type": "object"})
        view.want("text.format", schema, strict=bool(wanted.get("strict")))
    if shape.store:
        view.need("store")
    if body.get("truncation") == "auto":
        view.need("truncation: auto")
    effort = shape.reasoning.effort if shape.reasoning else None
    begins_answer = isinstance(given, list) and bool(given) and given[-1].get("role") == "assistant"
    return view.request(shape, output_cap=shape.max_output_tokens, effort=effort, begins_answer=begins_answer)
