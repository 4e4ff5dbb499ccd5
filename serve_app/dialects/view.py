"""Gathering the facts of a request, as each dialect's reader comes upon them."""

import re
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from gates import base
from gates.base import CodeTests
from serve_app.core.errors import ApiError, invalid
from serve_app.core.request import DialectName, Json, Need, Options, PastTurn, Request
from serve_app.core.usage import BYTES_PER_TOKEN, count_tokens
from serve_app.dialects.authorship import MARK, unmark_calls

MAX_TOOLS = 1024
MAX_SCHEMA_BYTES = 2**20
_MAX_NEEDS = 32
_MARKED_TURNS = 4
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


def _past_turn(tokens_since: int, call_id: str | None) -> PastTurn:
    if not call_id:
        return PastTurn(tokens_since)
    return PastTurn(tokens_since, call_id, "cheap" if call_id.endswith(MARK) else "strong")


def _cache_life(body: Json) -> str | None:
    turns = body.get("messages")
    latest = (
        [turn for turn in turns[-_MARKED_TURNS:] if isinstance(turn, dict)] if isinstance(turns, list) else []
    )
    parts = [part for turn in latest if isinstance(turn.get("content"), list) for part in turn["content"]]
    for holder in (body, *latest, *parts):
        if isinstance(holder, dict) and isinstance(mark := holder.get("cache_control"), dict):
            return "1h" if mark.get("ttl") == "1h" else "5m"
    return None


class RequestView:
    def __init__(self, dialect: DialectName, body: Json, size: int) -> None:
        self._dialect, self._body, self._size = dialect, body, size
        self._messages: list[tuple[str, str]] = []
        self._tokens = self._attachments = self._tool_rounds = 0
        self._is_calling = self._is_answering = False
        self._answers: list[tuple[int, str | None]] = []
        """For each, the tokens that came before it and the id of its first call."""
        self._said_tokens = 0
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
        self._count(count_tokens(text) + _TOKENS_PER_MESSAGE, is_answer=role == "assistant")
        self._is_calling = self._is_calling and role == "assistant"
        if role == "user":
            self._tool_rounds = 0

    def _count(self, tokens: int, *, is_answer: bool) -> None:
        if is_answer and not self._is_answering:
            self._answers.append((self._said_tokens + self._attachments * _TOKENS_PER_ATTACHMENT, None))
        self._is_answering = is_answer
        self._said_tokens += tokens

    def call(self, arguments: str, call_id: object) -> None:
        """Calls with no result between them are one round."""
        self._count(count_tokens(arguments), is_answer=True)
        if not self._is_calling and isinstance(call_id, str):
            self._answers[-1] = self._answers[-1][0], call_id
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
        said_tokens = self._said_tokens + self._attachments * _TOKENS_PER_ATTACHMENT
        answers = self._answers[:-1] if self._is_answering else self._answers
        history = tuple(_past_turn(said_tokens - before, call_id) for before, call_id in answers)
        # A result may answer a call that is stored, and so is not in the history.
        if self._dialect == "responses" or any(turn.author == "cheap" for turn in history):
            unmark_calls(self._dialect, self._body)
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
            input_tokens=self._tokens + said_tokens,
            has_attachments=self._attachments > 0,
            offers_tools=bool(self._offered),
            tool_rounds=self._tool_rounds,
            begins_answer=begins_answer,
            schemas=self._schemas,
            needs=tuple(self._needs.values()),
            history=history,
            cache_life=_cache_life(self._body),
        )
