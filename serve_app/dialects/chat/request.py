"""A chat request, checked and measured once. Fields that we do not know are left as they are."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gates import base
from gates.base import CodeTests
from serve_app.core.errors import ApiError, invalid
from serve_app.core.request import DialectName, Json, Options, Request
from serve_app.core.usage import BYTES_PER_TOKEN, count_tokens

_TOKENS_PER_MESSAGE = 4
_TOKENS_PER_ATTACHMENT = 1000
MAX_CHOICES = 16
MAX_TOOLS = 1024
MAX_SCHEMA_BYTES = 2**20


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

    @property
    def words(self) -> str:
        named = self.function or self.custom
        return named.name + (named.description or "") if named else ""


class _AllowedTools(Struct):
    mode: str
    tools: list[_Tool]


class _ToolChoice(_Tool):
    allowed_tools: _AllowedTools | None = None


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] | None = None
    tool_calls: list[_Tool] | None = None


class _JsonSchema(Struct):
    schema: dict[str, Any] | bool = True
    strict: bool | None = None


class _ResponseFormat(Struct):
    type: str
    json_schema: _JsonSchema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _Shape(Struct):
    messages: Annotated[list[_Message], Meta(min_length=1)]
    model: str = "auto"
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Annotated[int, Meta(ge=1, le=MAX_CHOICES)] | None = None
    max_tokens: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    max_completion_tokens: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    response_format: _ResponseFormat | None = None
    reasoning_effort: str | None = None
    service_tier: str | None = None
    tools: Annotated[list[_Tool], Meta(max_length=MAX_TOOLS)] | None = None
    tool_choice: Literal["none", "auto", "required"] | _ToolChoice | None = None
    functions: Annotated[list[_Function], Meta(max_length=MAX_TOOLS)] | None = None
    function_call: str | _Function | None = None
    hintgate: Options | None = None


def output_cap(body: Json) -> int | None:
    cap: int | None = body.get("max_completion_tokens") or body.get("max_tokens")
    return cap


def _answer_schema(wanted: _ResponseFormat | None) -> bytes | None:
    if wanted is None or wanted.type not in ("json_object", "json_schema"):
        return None
    if wanted.type == "json_object":
        return b'{"type":"object"}'
    if wanted.json_schema is None:
        raise invalid("response_format.json_schema", "is missing")
    return msgspec.json.encode(wanted.json_schema.schema)


def _schemas_by_name(tools: list[_Tool]) -> dict[str, bytes | None]:
    return {
        name: msgspec.json.encode(tool.function.parameters or {}) if tool.function else None
        for tool in tools
        if (name := tool.name) is not None
    }


def _callable_tools(shape: _Shape, offered: Json) -> tuple[Json, bool]:
    """The tools that `tool_choice` leaves, and whether one must be called."""
    match shape.tool_choice or shape.function_call:
        case "none":
            return {}, False
        case _ToolChoice(allowed_tools=_AllowedTools(mode=mode, tools=tools)):
            names, must_call = [tool.name for tool in tools], mode == "required"
        case _ToolChoice(name=name) | _Function(name=name):
            names, must_call = [name], True
        case choice:
            return offered, choice == "required"
    if not offered.keys() >= set(names):
        raise invalid("tool_choice", "names a tool that is not in `tools`")
    return {name: offered[name] for name in names if name}, must_call


def _code_tests(tests: str | tuple[str, ...] | CodeTests | None) -> CodeTests | None:
    if isinstance(tests, str):
        return CodeTests(visible=(tests,))
    return CodeTests(visible=tests) if isinstance(tests, tuple) else tests


def measure(dialect: DialectName, own: Json, chat: Json, size: int, *, strict: bool) -> Request:
    """With `strict`, the caller counts on its schema whether or not the body says so."""
    try:
        shape = msgspec.convert(chat, _Shape)
    except msgspec.ValidationError as error:
        param = str(error).partition("- at `$.")[2].rstrip("`") or None
        raise ApiError(400, "invalid_request", f"{error}.", param=param) from None

    described = shape.tools or [_Tool(function=function) for function in shape.functions or ()]
    offered = _schemas_by_name(described)
    schemas = {f"tools[{name}].parameters": schema for name, schema in offered.items() if schema}
    if answer_schema := _answer_schema(shape.response_format):
        schemas["response_format"] = answer_schema
    schema_bytes = sum(map(len, schemas.values()))
    if schema_bytes > MAX_SCHEMA_BYTES:
        raise ApiError(413, "schemas_too_large", "The request's schemas are over 1 MiB in all.")

    texts, attachments, tool_rounds = [], 0, 0
    tokens = schema_bytes // BYTES_PER_TOKEN + count_tokens("".join(tool.words for tool in described))
    for message in shape.messages:
        text = message.content or ""
        if not isinstance(text, str):
            attachments += sum(part.type not in ("text", "refusal") for part in text)
            text = "\n".join(part.text for part in text if part.text)
        texts.append((message.role, text))
        tokens += count_tokens(text) + _TOKENS_PER_MESSAGE
        for call in message.tool_calls or ():
            tokens += count_tokens((call.function and call.function.arguments) or "")
        tool_rounds = 0 if message.role == "user" else tool_rounds + bool(message.tool_calls)

    options = shape.hintgate or Options()
    tools, must_call = _callable_tools(shape, offered)
    wanted = shape.response_format and shape.response_format.json_schema
    return Request(
        dialect=dialect,
        body={name: value for name, value in own.items() if name != "hintgate"},
        model=shape.model,
        options=options,
        view=base.Request(
            messages=tuple(texts),
            schema=answer_schema,
            strict=bool(wanted and (strict or wanted.strict)),
            tools=tools,
            must_call=must_call,
            tests=_code_tests(options.tests),
        ),
        stream=bool(shape.stream),
        choices=shape.n or 1,
        input_tokens=tokens + attachments * _TOKENS_PER_ATTACHMENT,
        has_attachments=attachments > 0,
        offers_tools=bool(offered),
        tool_rounds=tool_rounds,
        output_cap=output_cap(chat),
        effort=shape.reasoning_effort,
        begins_answer=shape.messages[-1].role == "assistant",
        schemas=schemas,
        size=size,
    )
