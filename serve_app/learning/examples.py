"""Reducing recorded pairs to the examples that a rule is fitted on, as a shadow would have."""

from array import array
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gates.agreement import Sampling
from gates.base import Answer, Request
from gates.reading.features.likeness import likeness
from gates.risk import DIFFICULTY
from gates.running.chain import Chain, make_gate, without_thinking
from serve_app.cascade.difficulty import excerpt, slots_of
from serve_app.cascade.planner import hint_rules
from serve_app.cascade.policy import Policy
from serve_app.cascade.stages import features_of, start_gates
from serve_app.core import request as served
from serve_app.core.call import Reply
from serve_app.core.rule import Opinion, seat_of
from serve_app.core.standing import Example
from serve_app.learning.grading import Grades, answer_of, grade, loss_of
from serve_app.learning.lineage import lineage
from serve_app.learning.playback import hinted_replies, recorded_hints, reply_of, request_of
from serve_app.learning.seating import Seating
from serve_app.providers.model import Model
from serve_app.providers.pairs import Pair, Recorded, RecordedHint

MIN_LEAD = 3
"""How many more rows a change of gates must help than harm."""
_WRAPPED = "schema, unless it unwraps"


@dataclass(slots=True)
class Row:
    example: Example
    """With the gates that the kind already has. Its `loss` is that of the first answer."""
    grades: Grades | None
    slots: Sequence[int]
    has_text: bool
    refused_by: dict[str, set[str]]
    """For each seat, those of the optional gates that refuse its answer."""
    answer_tokens: int
    """The strong model's, without its thinking."""

    def under(self, gates: Collection[str], difficulty: float) -> Example:
        """The example as it would be with these optional gates, and this score from the Bucketer."""

        def opinion(seat: str, own: Opinion) -> Opinion:
            if own.features is None or not self.refused_by[seat].isdisjoint(gates):
                return replace(own, features=None)
            return replace(own, features=own.features | {DIFFICULTY: difficulty})

        return replace(self.example, opinions={s: opinion(s, o) for s, o in self.example.opinions.items()})


def lead_of(gate: str, rows: Iterable[Row]) -> int:
    """How many more wrong answers an optional gate refuses than right ones."""
    return sum(
        -1 if row.example.loss is not None and row.grades and row.grades.cheap else 1
        for row in rows
        if gate in next(iter(row.refused_by.values()), ())
    )


class RowReader:
    def __init__(self, policy: Policy, pool: dict[str, Model], seating: Seating) -> None:
        self._policy = policy
        self._pool = pool
        self._seating = seating
        self.kept = {n: gate for n, gate in policy.chain.gates.items() if not isinstance(gate, Sampling)}
        self.field = policy.sampling.field if policy.sampling else policy.settings.risk_field
        self.optional = {
            n: make_gate(n, {}) for n in ("arithmetic", "grounded", "tests") if n not in self.kept
        }
        self.unwraps = False
        self.notes: list[str] = []
        self._chain = Chain(self.kept)
        lenient = {n: g.model_copy(update={"unwrap": True}) for n, g in self.kept.items() if n == "schema"}
        self._lenient_chain = Chain(self.kept | lenient)
        self._sandbox_tried = False
        self._seen: set[int] = set()

    async def _offer_tests(self, request: Request) -> None:
        if request.tests and "tests" in self.optional and not self._sandbox_tried:
            self._sandbox_tried = True
            try:
                await self.optional["tests"].start()
            except ValueError as error:
                del self.optional["tests"]
                self.notes.append(f"The pairs have tests, but the `tests` gate was not tried: {error}.")

    async def read(self, path: Path, pairs: Iterable[tuple[int, Pair]]) -> list[Row]:
        await start_gates(self._policy.kind, self.kept)
        rows = [await self._row(pair, path, line) for line, pair in pairs]
        self._settle_unwrapping(rows)
        return rows

    def _settle_unwrapping(self, rows: list[Row]) -> None:
        self.unwraps = -lead_of(_WRAPPED, rows) >= MIN_LEAD
        wrapped = [
            r.example.opinions[s] for r in rows for s, gates in r.refused_by.items() if _WRAPPED in gates
        ]
        if self.unwraps:
            self.notes.append(
                f"{len(wrapped):,} answers, mostly right, had prose around their JSON. "
                "The schema gate now drops it (`unwrap: true`) instead of escalating."
            )
            return
        for opinion in wrapped:
            opinion.features = None

    async def _gated(self, request: Request, recorded: Recorded) -> tuple[Answer, bool, set[str]]:
        """The answer as it would be served, whether the kind's gates pass it, and the optional ones that do not."""
        answer, refused_by = answer_of(recorded), set()
        judgement = await self._chain.judge(request, answer)
        if judgement.gate == "schema":
            judgement = await self._lenient_chain.judge(request, answer)
            refused_by = set() if judgement.gate else {_WRAPPED}
        answer = without_thinking(judgement.repaired or answer)
        await self._offer_tests(request)
        refused_by |= {n for n, gate in self.optional.items() if (await gate.check(request, answer)).reason}
        return answer, judgement.gate is None, refused_by

    async def _opinion(
        self, pair: Pair, view: Request, recorded: Recorded, earlier: dict[str, Answer]
    ) -> tuple[Opinion, set[str], Answer | None]:
        """With the optional gates that refuse the answer, and the answer as it would be served."""
        loss = loss_of(pair, self.field, recorded)
        if not recorded.has_answer:
            return Opinion({}, loss=loss), set(), None
        answer, passes, refused_by = await self._gated(view, recorded)
        features = features_of(view, answer, self.field) if passes else None
        alike = {seat: likeness(answer, other, self.field) for seat, other in earlier.items()}
        return Opinion(features, alike, loss=loss), refused_by, answer

    def _possible_hints(
        self, pair: Pair, request: served.Request, strong: Reply
    ) -> list[RecordedHint] | None:
        """Those recorded that the kind could buy. None if the request can take no hint at all."""
        if hint_rules.obstacle(self._policy, request, strong.usage.visible_tokens):
            return None
        forms = hint_rules.forms_for(self._policy, request)
        return [
            hint for hint in recorded_hints(pair, self._policy) if hint.form in forms and 0 < hint.share < 1
        ]

    async def _row(self, pair: Pair, path: Path, line: int) -> Row:
        request = await request_of(pair, path, line)
        view, seated = request.view, self._seating.seated(pair, list(self._pool))
        opinions: dict[str, Opinion] = {}
        refused_by: dict[str, set[str]] = {}
        earlier: dict[str, Answer] = {}
        for seat, recorded in seated.items():
            opinions[seat], refused_by[seat], answer = await self._opinion(pair, view, recorded, earlier)
            opinions[seat].cost_usd = reply_of(self._pool[seat], recorded, request.input_tokens).cost_usd
            earlier |= {seat: answer} if answer else {}
        first, strong = next(iter(seated)), reply_of(self._policy.strong, pair.strong, request.input_tokens)
        hints = self._possible_hints(pair, request, strong)
        for hint in hints or ():
            seat = seat_of(hint.choice)
            replies = hinted_replies(self._policy, hint, request.input_tokens)
            opinions[seat], refused_by[seat], _ = await self._opinion(pair, view, hint.answer(), earlier)
            opinions[seat].cost_usd = sum(reply.cost_usd for reply in replies)
        example = Example(
            terms="",
            lineage=lineage(request, ""),
            opinions=opinions,
            could_take_a_hint=hints is not None,
            cheap_usd=opinions[first].cost_usd,
            strong_usd=strong.cost_usd,
            loss=opinions[first].loss,
        )
        example.note_if_repeat(self._seen)
        slots = array("i", slots_of(excerpt(view.question)))
        grades = grade(pair, self.field, seated[first])
        return Row(example, grades, slots, bool(earlier), refused_by, strong.usage.visible_tokens)
