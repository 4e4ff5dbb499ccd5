"""OpenAI's embeddings. A reply's vectors are never parsed: they travel as the provider's own bytes."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Raw, Struct

from gates import base
from serve_app.core.errors import invalid
from serve_app.core.request import Json, Options, Request
from serve_app.core.usage import count_tokens
from serve_app.dialects.view import CommonFields, checked

PATH = "/embeddings"
MAX_INPUTS = 2048
_USUAL_DIMENSIONS = 1536
_BYTES_PER_NUMBER = {"float": 22, "base64": 6}


class _Shape(CommonFields, kw_only=True):
    model: str
    input: str | list[str | int | list[int]]
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: Annotated[int, Meta(ge=1, le=10**6)] | None = None


class Envelope(Struct):
    """What is read of a reply."""

    data: list[Raw] | None = None
    model: str | None = None
    usage: Any = None
    error: Any = None


def _token_counts(given: str | list[Any]) -> list[int]:
    """One for each input."""
    if not given:
        raise invalid("input", "must not be empty")
    if isinstance(given, str):
        return [count_tokens(given)]
    if len(set(map(type, given))) > 1:
        raise invalid("input", "must be a string, or a list of only strings, only tokens or only token lists")
    if isinstance(given[0], int):
        return [len(given)]
    if len(given) > MAX_INPUTS:
        raise invalid("input", f"must hold at most {MAX_INPUTS:,} inputs")
    return list(map(count_tokens if isinstance(given[0], str) else len, given))


def read_request(body: Json, size: int) -> Request:
    shape = checked(body, _Shape)
    if shape.stream:
        raise invalid("stream", "does not go with embeddings")
    counts = _token_counts(shape.input)
    numbers = len(counts) * (shape.dimensions or _USUAL_DIMENSIONS)
    return Request(
        dialect="chat",
        body={name: value for name, value in body.items() if name != "hintgate"},
        size=size,
        model=shape.model,
        options=shape.hintgate or Options(),
        view=base.Request(),
        stream=False,
        choices=1,
        output_cap=None,
        effort=None,
        input_tokens=sum(counts),
        has_attachments=False,
        offers_tools=False,
        tool_rounds=0,
        begins_answer=False,
        schemas={},
        embeds=True,
        reply_size=numbers * _BYTES_PER_NUMBER[shape.encoding_format or "float"],
    )


def read_envelope(reply: bytes) -> Envelope:
    """Raises ValueError unless the whole reply is a JSON object."""
    return msgspec.json.decode(reply, type=Envelope)


def with_receipt(reply: bytes, receipt: Json) -> bytes:
    """`reply` is a JSON object with at least one field."""
    opening = memoryview(reply)[: reply.rindex(b"}")]
    return b"".join((opening, b',"hintgate":', msgspec.json.encode(receipt), b"}"))
