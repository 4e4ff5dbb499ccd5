"""What the gateway needs from a dialect: on the callers' side, and on the providers'."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any, Protocol

from serve_app.core.errors import ApiError, unsupported
from serve_app.core.request import DialectName, Json


class StreamWriter(Protocol):
    """Turns chat chunks into a dialect's events."""

    def write(self, chunks: list[Json]) -> bytes: ...
    def finish(self, completion: Json, receipt: Json) -> bytes: ...
    def fail(self, error: ApiError) -> bytes: ...


class StreamReader(Protocol):
    """Turns one of a dialect's events into a chat chunk, or into nothing."""

    def __call__(self, event: Json, /) -> Json | None: ...


@dataclass(frozen=True)
class Dialect:
    name: DialectName
    path: str
    request_to_chat: Callable[[Json], Json]
    request_from_chat: Callable[[Json], Json]
    reply_to_chat: Callable[[Json], Json]
    reply_from_chat: Callable[[Json, Json], Json]
    """Takes the completion and the caller's own request."""
    stream_reader: Callable[[], StreamReader]
    stream_writer: Callable[[Json], StreamWriter]
    error_body: Callable[[ApiError], Json]
    schemas_are_strict: bool = False


def pick(source: Json, *names: str) -> Json:
    """The named fields that are set."""
    return {name: source[name] for name in names if source.get(name) is not None}


def refuse_others(source: Json, known: Container[str], prefix: str = "") -> None:
    for name, value in source.items():
        if name not in known and value is not None:
            raise unsupported(prefix + name)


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


def tool_result(call_id: str, parts: list[Json]) -> tuple[Json, list[Json]]:
    """A chat tool message, and the images and files that only a user turn can carry."""
    text = [part for part in parts if part["type"] == "text"]
    message = {"role": "tool", "tool_call_id": call_id, "content": content_of(text)}
    return message, [part for part in parts if part["type"] != "text"]
