"""The four stages that the cascade calls, and the two that need no provider."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct

from gates.base import Answer, Gate, Request
from gates.running.chain import Judgement, Subject
from serve_app.cascade.difficulty import Difficulty, shipped_weights
from serve_app.config.settings import KindSettings
from serve_app.core.call import Call, OnProgress, Reply
from serve_app.core.errors import UserError


class Question(Struct, frozen=True):
    kind: str
    text: str


class Case(Struct, frozen=True):
    kind: str
    request: Request
    answers: tuple[Answer, ...]
    """One for each choice."""
    subject: Subject = "answer"


class StageLostError(Exception):
    """The stage has no replica, or lost the one that had the work."""

    def __init__(self, *, begun: bool) -> None:
        self.begun = begun


class BucketStage(Protocol):
    async def __call__(self, question: Question, /) -> Difficulty: ...


class ModelStage(Protocol):
    async def __call__(self, call: Call, on_progress: OnProgress | None, /) -> Reply: ...


class GateStage(Protocol):
    async def __call__(self, case: Case, /) -> list[Judgement]: ...


class Stages(NamedTuple):
    bucketer: BucketStage
    cheap: ModelStage
    gates: GateStage
    strong: ModelStage


class LocalBucketer:
    def __init__(self, kinds: Mapping[str, KindSettings]) -> None:
        self._shipped = shipped_weights()
        self._tuned = {name: kind.bucketer.weights for name, kind in kinds.items()}

    async def __call__(self, question: Question) -> Difficulty:
        return (self._tuned.get(question.kind) or self._shipped).judge(question.text)


async def start_gates(kind: str, gates: Mapping[str, Gate]) -> None:
    for name, gate in gates.items():
        try:
            await gate.start()
        except ValueError as error:
            raise UserError(f"kinds.{kind}.gates.{name}: {error}") from None


class LocalGates:
    def __init__(self, kinds: Mapping[str, KindSettings]) -> None:
        self._chains = {name: kind.chain() for name, kind in kinds.items()}

    async def start(self) -> None:
        for kind, chain in self._chains.items():
            await start_gates(kind, chain.gates)

    async def __call__(self, case: Case) -> list[Judgement]:
        chain = self._chains[case.kind]
        return [await chain.judge(case.request, answer, case.subject) for answer in case.answers]
