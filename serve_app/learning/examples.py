"""Reducing recorded pairs to the figures that tuning works on."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gates.agreement import Sampling
from gates.base import Request
from gates.reading.features import features
from gates.running.chain import Chain, make_gate
from serve_app.cascade.difficulty import excerpt, slots_of
from serve_app.cascade.policy import Policy
from serve_app.cascade.stages import start_gates
from serve_app.dialects.chat.usage import write_usage
from serve_app.learning.grading import Grades, answer_of, grade, loss_of
from serve_app.learning.playback import reply_of, request_of
from serve_app.providers.pairs import Pair, Recorded

MIN_LEAD = 3
"""How many more rows a change of gates must help than harm."""


@dataclass(slots=True)
class Example:
    loss: int | None
    grades: Grades | None
    cheap_model: str
    slots: Sequence[int]
    cheap_usd: float
    strong_usd: float
    samples: list[Recorded]
    """Their models and usage, without their text."""
    input_tokens: int
    refused: bool
    """By the gates that the kind already has."""
    needs_unwrapping: bool
    """Whether they pass it only once the prose around its JSON is dropped."""
    refused_by: set[str]
    """Those of the optional gates that refuse it."""
    features: list[dict[str, float]]
    """With no sample, with one, and so on. Empty if the answer's text was not recorded."""

    @property
    def is_right(self) -> bool:
        return self.loss is not None and self.grades is not None and self.grades.cheap


class ExampleBuilder:
    def __init__(self, policy: Policy, max_extra_samples: int) -> None:
        self._policy = policy
        self._max_extra_samples = max_extra_samples
        self.kept = {n: gate for n, gate in policy.chain.gates.items() if not isinstance(gate, Sampling)}
        self.field = policy.sampling.field if policy.sampling else policy.settings.audit.field
        self.optional = {
            n: make_gate(n, {}) for n in ("arithmetic", "grounded", "tests") if n not in self.kept
        }
        self.rows = 0
        self.unwraps = False
        self.notes: list[str] = []
        self._chain = Chain(self.kept)
        lenient = {n: g.model_copy(update={"unwrap": True}) for n, g in self.kept.items() if n == "schema"}
        self._lenient_chain = Chain(self.kept | lenient)
        self._sandbox_tried = False

    async def _offer_tests(self, request: Request) -> None:
        if request.tests and "tests" in self.optional and not self._sandbox_tried:
            self._sandbox_tried = True
            try:
                await self.optional["tests"].start()
            except ValueError as error:
                del self.optional["tests"]
                self.notes.append(f"The pairs have tests, but the `tests` gate was not tried: {error}.")

    async def build(self, path: Path, pairs: Iterable[tuple[int, Pair]]) -> list[Example]:
        await start_gates(self._policy.kind, self.kept)
        examples = []
        for line, pair in pairs:
            self.rows += 1
            request = await request_of(pair, path, line)
            examples.append(await self._example(pair, request.view, request.input_tokens))
        self._settle_unwrapping([example for example in examples if example.needs_unwrapping])
        return examples

    def _settle_unwrapping(self, wrapped: list[Example]) -> None:
        self.unwraps = sum(1 if example.is_right else -1 for example in wrapped) >= MIN_LEAD
        for example in wrapped:
            example.refused = not self.unwraps
        if self.unwraps:
            self.notes.append(
                f"{len(wrapped):,} answers, mostly right, had prose around their JSON. "
                "The schema gate now drops it (`unwrap: true`) instead of escalating."
            )

    async def _example(self, pair: Pair, request: Request, input_tokens: int) -> Example:
        policy, samples = self._policy, pair.cheap.samples[: self._max_extra_samples]
        usages = [reply_of(policy.cheap, sample, input_tokens).usage for sample in samples]
        example = Example(
            loss_of(pair, self.field),
            grade(pair, self.field),
            pair.cheap.model,
            array("i", slots_of(excerpt(request.question))),
            reply_of(policy.cheap, pair.cheap, input_tokens).cost_usd,
            reply_of(policy.strong, pair.strong, input_tokens).cost_usd,
            [Recorded(s.model, usage=write_usage(usage)) for s, usage in zip(samples, usages, strict=True)],
            input_tokens,
            refused=False,
            needs_unwrapping=False,
            refused_by=set(),
            features=[],
        )
        if not pair.cheap.has_answer:
            return example
        judgement = await self._chain.judge(request, answer := answer_of(pair.cheap))
        if judgement.gate == "schema":
            judgement = await self._lenient_chain.judge(request, answer)
            example.needs_unwrapping = judgement.gate is None
        answer, example.refused = judgement.repaired or answer, judgement.gate is not None
        await self._offer_tests(request)
        example.refused_by = {
            n for n, gate in self.optional.items() if (await gate.check(request, answer)).reason
        }
        others = tuple(map(answer_of, samples))
        example.features = [
            features(request, replace(answer, samples=others[:count]), self.field)
            for count in range(len(others) + 1)
        ]
        return example
