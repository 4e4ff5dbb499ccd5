"""Gathering the facts of a request, as each dialect's reader comes upon them."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from gates import base
from gates.base import CodeTests
from serve_app.core.errors import ApiError, invalid
from serve_app.core.request import DialectName, Json, Need, Options, Request
from serve_app.core.usage import BYTES_PER_TOKEN, count_tokens

MAX_TOOLS = 1024
MAX_SCHEMA_BYTES = 2**20
_MAX_NEEDS = 32
_TOKENS_PER_MESSAGE = 4
_TOKENS_PER_ATTACHMENT = 1000
_PLAIN_NAME = re.compile(r"[\w .:-]{1,64}", re.ASCII)

Cap = Annotated[int, Meta(ge=1, le=10**9)]


class CommonFields(Struct, kw_only=True):
    model: str = "auto"
    stream: bool | None = None
    hintgate: Options | None = None


Shape = TypeVar("Shape", bound=CommonFields)


def checked(body: Json, shape: type[Shape]) -> Shape:
    """The fields that `shape` names, if they have its types. Other fields are not looked at."""
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as error:
        param = str(error).partition("- at `$.")[2].rstrip("`") or None
        raise ApiError(400, "invalid_request", f"{error}.", param=param) from None


def _code_tests(tests: str | tuple[str, ...] | CodeTests | None) -> CodeTests | None:
    if isinstance(tests, str):
        return CodeTests(visible=(tests,))
    return CodeTests(visible=tests) if isinstance(tests, tuple) else tests


class RequestView:
    def __init__(self, dialect: DialectName, body: Json, size: int) -> None:
        self._dialect, self._body, self._size = dialect, body, size
        self._messages: list[tuple[str, str]] = []
        self._tokens = self._attachments = self._tool_rounds = 0
        self._is_calling = False
        self._offered: dict[str, bytes | None] = {}
        self._providers_own: set[str] = set()
        self._callable, self._must_call = self._offered, False
        self._schemas: dict[str, bytes] = {}
        self._answer_schema: bytes | None = None
        self._is_strict = False
        self._needs: dict[str, Need] = {}
        if body.get("inference_geo") not in (None, "global"):
            self._needs["inference_geo"] = Need("inference_geo", ("messages",), server="anthropic")

    def say(self, role: str, text: str) -> None:
        """The role is `user` only for a person's own words."""
        self._messages.append((role, text))
        self._tokens += count_tokens(text) + _TOKENS_PER_MESSAGE
        self._is_calling = self._is_calling and role == "assistant"
        if role == "user":
            self._tool_rounds = 0

    def call(self, arguments: str) -> None:
        """Calls with no result between them are one round."""
        self._tokens += count_tokens(arguments)
        self._tool_rounds += not self._is_calling
        self._is_calling = True

    def attach(self) -> None:
        self._attachments += 1

    def need(self, name: str, unread: Any = None) -> None:
        """Notes what only this dialect can carry. `unread` is its JSON, which takes tokens too."""
        if unread is not None:
            self._tokens += len(msgspec.json.encode(unread)) // BYTES_PER_TOKEN
        name = name if _PLAIN_NAME.fullmatch(name) else "an unknown type"
        if len(self._needs) < _MAX_NEEDS:
            self._needs[name] = Need(name, (self._dialect,))

    def offer(self, name: str, description: str | None, schema: Any, *, is_deferred: bool = False) -> None:
        """`schema` is None for a tool that takes free text. A deferred tool is not in the prompt."""
        encoded = self._offered[name] = None if schema is None else msgspec.json.encode(schema)
        if len(self._offered) > MAX_TOOLS:
            raise invalid("tools", f"has over {MAX_TOOLS:,} tools")
        if encoded:
            self._schemas[f"tools[{name}].parameters"] = encoded
        words = name + (description or "")
        if not is_deferred:
            self._tokens += count_tokens(words) + len(encoded or b"") // BYTES_PER_TOKEN

    def offer_providers_own(self, name: str, kind: str) -> None:
        """A tool that the provider defines, and may run itself."""
        self.offer(name, None, None)
        self.need(kind)
        self._providers_own.add(name)

    def choose(self, names: list[str] | None, *, must_call: bool) -> None:
        """After every offer: the tools that `tool_choice` leaves, or None for all."""
        if names is not None:
            if not self._offered.keys() >= set(names):
                raise invalid("tool_choice", "names a tool that is not in `tools`")
            self._callable = {name: self._offered[name] for name in names}
        # A tool that the provider runs leaves no call for the caller.
        self._must_call = must_call and self._providers_own.isdisjoint(self._callable)

    def want(self, place: str, schema: Any, *, strict: bool) -> None:
        """The answer must fit this schema."""
        self._answer_schema = self._schemas[place] = msgspec.json.encode(schema)
        self._tokens += len(self._answer_schema) // BYTES_PER_TOKEN
        self._is_strict = strict

    def request(
        self,
        fields: CommonFields,
        *,
        output_cap: int | None,
        effort: str | None,
        choices: int = 1,
        begins_answer: bool = False,
    ) -> Request:
        if sum(map(len, self._schemas.values())) > MAX_SCHEMA_BYTES:
            raise ApiError(413, "schemas_too_large", "The request's schemas are over 1 MiB in all.")
        options = fields.hintgate or Options()
        return Request(
            dialect=self._dialect,
            body={name: value for name, value in self._body.items() if name != "hintgate"},
            size=self._size,
            model=fields.model,
            options=options,
            view=base.Request(
                messages=tuple(self._messages),
                schema=self._answer_schema,
                strict=self._is_strict,
                tools=self._callable,
                must_call=self._must_call,
                tests=_code_tests(options.tests),
            ),
            stream=bool(fields.stream),
            choices=choices,
            output_cap=output_cap,
            effort=effort,
            input_tokens=self._tokens + self._attachments * _TOKENS_PER_ATTACHMENT,
            has_attachments=self._attachments > 0,
            offers_tools=bool(self._offered),
            tool_rounds=self._tool_rounds,
            begins_answer=begins_answer,
            schemas=self._schemas,
            needs=tuple(self._needs.values()),
        )
