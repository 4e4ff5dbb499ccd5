"""What a model wrote: whole, or so far."""

from collections.abc import Awaitable, Callable
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from gates.base import Answer
from serve_app.core.request import DialectName, Json
from serve_app.core.usage import Usage


class Completion(Struct, frozen=True):
    dialect: DialectName
    body: Json
    """The provider's own, translated if the caller's dialect is another. Only dialects look inside."""
    answers: tuple[Answer, ...]
    """Each choice as gates read it, and as the caller is to get it."""
    id: str | None = None
    model: str | None = None
    service_tier: str | None = None
    is_edited: bool = False
    """Whether `answers` differ from `body`, after a repair or the joining of a hint."""
    events: list[Json] | None = None
    """If it came as a stream, the events that the caller has yet to get."""
    vectors: bytes | None = None
    """For embeddings, the provider's whole reply as it came. `body` then holds only the usage."""

    def edited(self, answers: tuple[Answer, ...]) -> Self:
        return replace(self, answers=answers, is_edited=True)


class Progress(Struct, frozen=True):
    """The latest stretch of a live stream."""

    events: list[Json]
    """In the caller's dialect. Only dialects look inside."""
    text: str
    """The part of the answer's text that they hold."""
    has_content: bool
    """Whether they hold anything that a model wrote, thinking included."""
    has_tool_call: bool
    written_tokens: int
    """An estimate, for the whole stream so far."""
    usage: Usage | None
    """What the provider has reported so far."""
    place: str = ""
    """The model and endpoint that wrote it."""


OnProgress = Callable[[Progress], Awaitable[None]]
