"""A chat request, checked and measured once. Fields that we do not know are left as they are."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from serve_app.core.errors import invalid
from serve_app.core.request import Json, Request
from serve_app.dialects.view import Cap, CommonFields, RequestView, checked

MAX_CHOICES = 16
_ATTACHMENTS = ("image_url", "file")


class _Part(Struct):
    type: str
    text: str | None = None


class _Function(Struct):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    arguments: str | None = None


class _Tool(Struct):
    """A tool, a call to one or a choice of one: all three have this shape."""

    type: str = "function"
    function: _Function | None = None
    custom: _Function | None = None

    @property
    def name(self) -> str | None:
        named = self.function or self.custom
        return named.name if named else None


class _AllowedTools(Struct):
    mode: str
    tools: list[_Tool]


class _ToolChoice(_Tool):
    allowed_tools: _AllowedTools | None = None


class _Call(_Tool):
    id: Any = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None


class _JsonSchema(Struct):
    schema: dict[str, Any] | bool = True
    strict: bool | None = None


class _ResponseFormat(Struct):
    type: str
    json_schema: _JsonSchema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Shape(CommonFields, kw_only=True):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    stream_options: _StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] | None = None
    max_tokens: Cap | None = None
    max_completion_tokens: Cap | None = None
    response_format: _ResponseFormat | None = None
    reasoning_effort: str | None = None
    service_tier: str | None = None
    tools: list[_Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | _ToolChoice | None = None
    functions: list[_Function] | None = None
    function_call: str | _Function | None = None


def output_cap(body: Json) -> int | None:
    cap: int | None = body.get("max_completion_tokens") or body.get("max_tokens")
    return cap


def _read_message(view: RequestView, message: _Message) -> None:
    text = message.content or ""
    if not isinstance(text, str):
        for part in text:
            if part.type not in ("text", "refusal"):
                view.attach()
                if part.type not in _ATTACHMENTS:
                    view.need(part.type)
        text = "\n".join(part.text for part in text if part.text)
    view.say(message.role, text)
    for call in message.tool_calls or ():
        view.call((call.function and call.function.arguments) or "", call.id)


def _read_tools(view: RequestView, shape: _Shape) -> None:
    for tool in shape.tools or [_Tool(function=function) for function in shape.functions or ()]:
        if tool.function:
            view.offer(tool.function.name, tool.function.description, tool.function.parameters or {})
        elif tool.custom:
            view.offer(tool.custom.name, tool.custom.description, None)
        else:
            view.offer_providers_own(tool.type, tool.type)
    match shape.tool_choice or shape.function_call:
        case "none":
            view.choose([], must_call=False)
        case _ToolChoice(allowed_tools=_AllowedTools(mode=mode, tools=tools)):
            view.choose([tool.name or tool.type for tool in tools], must_call=mode == "required")
        case _ToolChoice(name=name, type=kind):
            view.choose([name or kind], must_call=True)
        case _Function(name=name):
            view.choose([name], must_call=True)
        case "required":
            view.choose(None, must_call=True)


def _read_format(view: RequestView, wanted: _ResponseFormat) -> None:
    if wanted.type == "json_object":
        view.want("response_format", {"type": "object"}, strict=False)
    elif wanted.type == "json_schema":
        if wanted.json_schema is None:
            raise invalid("response_format.json_schema", "is missing")
        view.want("response_format", wanted.json_schema.schema, strict=bool(wanted.json_schema.strict))


def read_request(body: Json, size: int) -> Request:
    shape, view = checked(body, _Shape), RequestView("chat", body, size)
    for message in shape.messages:
        _read_message(view, message)
    _read_tools(view, shape)
    if shape.response_format:
        _read_format(view, shape.response_format)
    for name in ("audio", "web_search_options"):
        if body.get(name) is not None:
            view.need(name)
    return view.request(
        shape,
        choices=shape.n or 1,
        output_cap=output_cap(body),
        effort=shape.reasoning_effort,
        begins_answer=shape.messages[-1].role == "assistant",
    )
