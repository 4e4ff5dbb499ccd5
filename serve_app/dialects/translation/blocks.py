"""A model's turn in no dialect: what it said, thought and called, in the order that it did so."""

import base64
from typing import Literal, Protocol

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from serve_app.core.request import DialectName, Json
from serve_app.core.usage import Usage

SEAL = "hintgate:"
"""Begins a signature that we made, to carry one dialect's reasoning state in another."""

FinishReason = Literal["stop", "length", "content_filter"]
_CUT_SHORT: dict[str | None, FinishReason] = {"length": "length", "content_filter": "content_filter"}


def finish_reason_of(chat_reason: str | None) -> FinishReason:
    """A reply that ended in an error is never translated, and calls are told by their blocks."""
    return _CUT_SHORT.get(chat_reason, "stop")


class Text(Struct):
    text: str
    is_commentary: bool = False
    """Said on the way to the answer, and no part of it."""
    is_refusal: bool = False
    cache_control: Json | None = None


class ToolCall(Struct):
    id: str
    name: str
    text: str
    """Its arguments as JSON, or the input of a tool that takes free text."""
    is_free_text: bool = False
    namespace: str | None = None
    cache_control: Json | None = None


class Thought(Struct):
    """Reasoning state that a provider wants back on the next turn, in its own dialect's fields."""

    dialect: DialectName
    state: Json

    def sealed(self) -> str:
        return SEAL + base64.b64encode(msgspec.json.encode(self)).decode()


def is_sealed(signature: object) -> bool:
    return isinstance(signature, str) and signature.startswith(SEAL)


def unsealed(signature: str) -> list[Thought]:
    """Nothing if it was damaged, since any model can go on without a thought."""
    try:
        return [msgspec.json.decode(base64.b64decode(signature.removeprefix(SEAL)), type=Thought)]
    except ValueError:
        return []


Block = Text | ToolCall | Thought
Step = Block | str
"""A piece of a stream: a block that begins, or more of the latest block's text."""


def joined(steps: list[Step]) -> list[Block]:
    runs: list[tuple[Block, list[str]]] = []
    for step in steps:
        if isinstance(step, str):
            runs[-1][1].append(step)
        else:
            runs.append((step, []))
    return [
        block if isinstance(block, Thought) else replace(block, text=block.text + "".join(more))
        for block, more in runs
    ]


class Envelope(Struct):
    """All of a reply but its blocks."""

    id: str
    model: str
    usage: Usage = Usage()
    finish_reason: FinishReason = "stop"
    stop_sequence: str | None = None
    service_tier: str | None = None
    created: int = 0


class StreamReader(Protocol):
    envelope: Envelope | None
    """Once an event has told of it."""

    def read(self, event: Json) -> list[Step]: ...
    def flush(self) -> list[Step]: ...


class StreamWriter(Protocol):
    def start(self, envelope: Envelope) -> list[Json]: ...
    def write(self, step: Step) -> list[Json]: ...
    def finish(self, envelope: Envelope) -> list[Json]: ...
