"""What the gateway needs from a dialect: on the callers' side, and on the providers'."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from gates.base import Answer
from serve_app.core.errors import ApiError
from serve_app.core.request import DialectName, Json, Request
from serve_app.core.usage import Usage


class Said(NamedTuple):
    """What a model wrote in some events of a stream."""

    text: str
    unseen: str
    """Thinking and tool calls' arguments, which are billed like text."""
    has_call: bool
    has_more: bool
    """Whether there is content that is no text at all, such as a signature or audio."""

    @property
    def has_content(self) -> bool:
        return any(self)


class Assembler(Protocol):
    """Builds the whole reply from a provider's events."""

    usage: Json | None
    """As reported so far."""

    def add(self, event: Json) -> bool:
        """Takes an event in, mending it if clients could not read it. True if it begins the stream's ending."""
        ...

    def close(self) -> list[Json]:
        """The server marked the end of its stream. Returns any last events that it left out."""
        ...

    def whole(self) -> Json | None:
        """None unless the answer was finished."""
        ...


class StreamWriter(Protocol):
    """Frames a dialect's events for one caller."""

    def write(self, events: list[Json]) -> bytes: ...
    def finish(self, events: list[Json], reply: Json, receipt: Json) -> bytes: ...
    def fail(self, error: ApiError) -> bytes: ...
    def keep_alive(self) -> bytes: ...


@dataclass(frozen=True)
class Dialect:
    name: DialectName
    path: str
    read_request: Callable[[Json, int], Request]
    """Takes the body and its size."""
    read_answers: Callable[[Json], tuple[Answer, ...]]
    with_answers: Callable[[Json, tuple[Answer, ...]], Json]
    """A reply with edits made to it."""
    read_usage: Callable[[Json], Usage]
    write_usage: Callable[[Usage], Json]
    said_in: Callable[[list[Json]], Said]
    assembler: Callable[[str], Assembler]
    """Takes the model's name, for servers that leave it out."""
    events_of: Callable[[Json], list[Json]]
    """A whole reply as a stream."""
    stream_writer: Callable[[Request], StreamWriter]
    error_body: Callable[[ApiError], Json]


def pick(source: Json, *names: str) -> Json:
    """The named fields that are set."""
    return {name: source[name] for name in names if source.get(name) is not None}


def parts_of(content: Any) -> list[Json]:
    """A message's content as a list of parts."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content or () if part["type"] == "text")


def content_of(parts: list[Json]) -> str | list[Json]:
    """Plain text where the parts are no more than that, since every server takes it."""
    if len(parts) == 1 and parts[0].keys() == {"type", "text"}:
        return str(parts[0]["text"])
    return parts or ""


def tool_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
