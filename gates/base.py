"""What a gate sees and what it returns."""

from abc import abstractmethod
from typing import ClassVar

from msgspec import Struct
from pydantic import BaseModel, ConfigDict

QUICK_CHARS = 4096
"""How much text a gate may read on the event loop: a few milliseconds' worth at the most."""


class ToolCall(Struct, frozen=True):
    name: str
    arguments: str
    """JSON text, or free text for a custom tool."""


class Answer(Struct, frozen=True):
    text: str = ""
    """Without any `<think>` block, by the time that a gate sees it."""
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = "stop"
    refused: bool = False
    samples: tuple["Answer", ...] = ()
    """Other cheap answers to the same request, for gates that compare."""
    thinking: str | None = None
    """What the `<think>` block in front of the text held, if there was one."""

    @property
    def chars(self) -> int:
        return len(self.text) + sum(len(call.arguments) for call in self.tool_calls)


class Likeness(Struct, frozen=True, array_like=True):
    """Between two answers to one request."""

    same: bool | None
    """Whether they come to the same thing; None if that cannot be told."""
    words: float = 0
    numbers: float = 0
    """The shares of their words, and of their numbers, that both use."""


class CodeTests(Struct, frozen=True):
    setup: str = ""
    visible: tuple[str, ...] = ()


class Request(Struct, frozen=True):
    """The parts of a request that gates need. Schemas are JSON bytes, which makes them cache keys."""

    messages: tuple[tuple[str, str], ...] = ()
    """(role, text) pairs. Left empty unless a gate sets `reads_prompt`."""
    schema: bytes | None = None
    strict: bool = False
    tools: dict[str, bytes | None] = {}
    """Each tool that may be called, with its parameters' schema; None if it takes free text."""
    must_call: bool = False
    tests: CodeTests | None = None
    difficulty: float | None = None
    """The bucketer's score."""

    @property
    def prompt(self) -> str:
        return "\n".join(text for _, text in self.messages)

    @property
    def question(self) -> str:
        return next((text for role, text in reversed(self.messages) if role == "user"), "")


def is_prose_turn(request: Request, answer: Answer) -> bool:
    """Whether the model was free to talk instead of calling a tool, and did."""
    return bool(request.tools) and request.schema is None and not answer.tool_calls


class Verdict(Struct, frozen=True):
    reason: str | None = None
    """Why the answer is refused, as `cause` or `cause: detail`. It reaches traces and the ledger,
    so it never quotes the prompt or the answer."""
    repaired: Answer | None = None
    risk: float | None = None
    checked: bool = True
    """False if the gate had nothing to check, so that it is not shown as passed."""


PASS = Verdict()
NOT_CHECKED = Verdict(checked=False)


class Gate(BaseModel):
    """A gate's fields are its options. `gates/my_gate.py` holding `MyGate` is the gate `my_gate`."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    effort: ClassVar[int] = 0
    """Gates run in rising order of this."""
    reads_prompt: ClassVar[bool] = False
    judges_opening: ClassVar[bool] = False
    """Whether a refusal of the first words of a stream holds for the whole answer."""
    judges_strong: ClassVar[bool] = True
    """Whether it can say anything about the strong model's answer."""
    checks_correctness: ClassVar[bool] = False
    cpu_s: ClassVar[float] = 5
    """The CPU time that it is given in a helper process, beside 5 s for each MB that it reads."""

    def needs_whole_answer(self, request: Request) -> bool:
        """Whether a stream must be held back until this gate has seen all of it."""
        return True

    def is_binding(self, request: Request) -> bool:
        """Whether a program would act on a refused answer, so that it must never be served."""
        return False

    def chars_to_read(self, request: Request, answer: Answer) -> int:
        prompt = sum(len(text) for _, text in request.messages) if self.reads_prompt else 0
        return prompt + answer.chars + sum(sample.chars for sample in answer.samples)

    def is_quick(self, request: Request, answer: Answer) -> bool:
        """Whether `check` may run on the event loop. If not, it runs in a helper process."""
        return self.chars_to_read(request, answer) <= QUICK_CHARS

    async def start(self) -> None:
        """Get ready to serve, or raise ValueError saying what this machine lacks."""

    @abstractmethod
    async def check(self, request: Request, answer: Answer) -> Verdict: ...
