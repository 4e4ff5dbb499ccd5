"""What a script reads and what it answers, in no dialect."""

import json
from dataclasses import dataclass, field

from tests.support.provider import GOOD


@dataclass
class Tool:
    name: str
    schema: dict | None
    """None for a tool that takes free text."""
    namespace: str | None = None


@dataclass
class Prompt:
    model: str
    tools: list[Tool]
    texts: list[str]
    """Instructions and messages, as far as the model reads them."""
    results: list[str]
    """Of tool calls, oldest first."""


@dataclass
class Call:
    name: str
    arguments: dict | str
    """A string goes to a tool that takes free text."""
    namespace: str | None = None

    @property
    def is_free_text(self):
        return isinstance(self.arguments, str)

    @property
    def text(self):
        return self.arguments if self.is_free_text else json.dumps(self.arguments)


@dataclass
class Turn:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thinking: str = "Let me work out what is wanted here, and which step comes next."
    """Sent and billed only if the model thinks."""
    pause_s: float = 0
    """Before each event of a stream."""


def plain_answer(prompt):
    return Turn(GOOD)


def parts_of(content, kind="text"):
    """Content as a list, which every API lets a string stand for."""
    return [{"type": kind, "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "".join(part.get("text", "") for part in parts_of(content))
