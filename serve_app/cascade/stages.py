"""The four stages that the cascade calls, and the two that need no provider."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from gates.base import Answer, Gate, Request
from gates.reading.features import features
from gates.reading.features.likeness import likeness
from gates.risk import DIFFICULTY
from gates.running.chain import Judgement, Subject, without_thinking
from serve_app.cascade.difficulty import Difficulty, score, shipped_weights
from serve_app.config.kinds import KindSettings
from serve_app.core.answer import OnProgress
from serve_app.core.call import Call, Reply
from serve_app.core.errors import UserError


class Question(Struct, frozen=True):
    kind: str
    text: str

    @property
    def size(self) -> int:
        return len(self.text)


class Case(Struct, frozen=True):
    kind: str
    request: Request
    answers: tuple[Answer, ...]
    """One for each choice."""
    subject: Subject = "answer"
    earlier: dict[str, Answer] | None = None
    """The cheap answers before this one, by seat. Given only where a rule's features are wanted."""

    @property
    def size(self) -> int:
        answers = (*self.answers, *(self.earlier or {}).values())
        texts = [text for _, text in self.request.messages] + [answer.text for answer in answers]
        return sum(map(len, texts)) + sum(len(schema or b"") for schema in self.request.tools.values())


class StageLostError(Exception):
    """The stage has no replica, or lost the one that had the work."""

    def __init__(self, *, begun: bool) -> None:
        self.begun = begun


class BucketStage(Protocol):
    async def __call__(self, question: Question, /) -> Difficulty: ...


class ModelStage(Protocol):
    async def __call__(
        self, call: Call, on_progress: OnProgress | None, on_sent: Callable[[], None], /
    ) -> Reply:
        """`on_sent` is told once the call has left, after which it is billed even if cancelled."""
        ...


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
        return score(self._tuned.get(question.kind) or self._shipped, question.text)


async def start_gates(kind: str, gates: Mapping[str, Gate]) -> None:
    for name, gate in gates.items():
        try:
            await gate.start()
        except ValueError as error:
            raise UserError(f"kinds.{kind}.gates.{name}: {error}") from None


def features_of(request: Request, answer: Answer, field: str | None) -> dict[str, float]:
    """As a rule reads them, and as the ledger keeps them."""
    difficulty = 0.5 if request.difficulty is None else request.difficulty
    found = features(request, answer, field) | {DIFFICULTY: difficulty}
    return {name: round(float(value), 4) for name, value in found.items() if value}


class LocalGates:
    def __init__(self, kinds: Mapping[str, KindSettings]) -> None:
        self._chains = {name: kind.chain() for name, kind in kinds.items()}
        self._fields = {name: kind.risk_field for name, kind in kinds.items()}

    async def start(self) -> None:
        for kind, chain in self._chains.items():
            await start_gates(kind, chain.gates)

    async def __call__(self, case: Case) -> list[Judgement]:
        chain = self._chains[case.kind]
        judgements = [await chain.judge(case.request, answer, case.subject) for answer in case.answers]
        if case.earlier is None:
            return judgements
        return [self._with_features(case, *each) for each in zip(case.answers, judgements, strict=True)]

    def _with_features(self, case: Case, answer: Answer, judgement: Judgement) -> Judgement:
        answer, field = without_thinking(judgement.repaired or answer), self._fields[case.kind]
        earlier = (case.earlier or {}).items()
        return replace(
            judgement,
            features=None if judgement.reason else features_of(case.request, answer, field),
            likeness={seat: likeness(answer, without_thinking(other), field) for seat, other in earlier},
        )
