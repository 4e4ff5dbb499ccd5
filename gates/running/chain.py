"""Finding gates by name and running several in turn."""

import importlib
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from gates.base import Answer, Gate, Likeness, Request
from gates.reading import thinking
from gates.running.offloading import verdict_of

Subject = Literal["answer", "opening", "strong"]
"""What is judged: a whole cheap answer, the first words of one, or the strong model's."""


def gate_class(name: str) -> type[Gate]:
    try:
        found = getattr(importlib.import_module(f"gates.{name}"), name.title().replace("_", ""))
    except (ModuleNotFoundError, AttributeError):
        found = None
    if isinstance(found, type) and issubclass(found, Gate):
        return found
    raise ValueError("no such gate; name a built-in one, or your own as `module:function`")


def make_gate(name: str, options: Mapping[str, Any]) -> Gate:
    if ":" in name:
        return gate_class("custom").model_validate({"path": name, **options})
    return gate_class(name).model_validate(options)


class Judgement(Struct, frozen=True):
    gate: str | None = None
    """The first gate that refused, or None if the answer is accepted."""
    reason: str | None = None
    binding: bool = False
    """Whether a gate refused that forbids serving the answer even as a last resort."""
    repaired: Answer | None = None
    """The answer to serve instead. Where its text had to be JSON, any thinking is in `thinking`."""
    risk: float | None = None
    passed: tuple[str, ...] = ()
    features: dict[str, float] | None = None
    """Of an answer that passed, if they were asked for."""
    likeness: dict[str, Likeness] | None = None
    """To each earlier cheap answer, if features were asked for."""


def without_thinking(answer: Answer) -> Answer:
    if answer.samples:
        answer = replace(answer, samples=tuple(map(without_thinking, answer.samples)))
    parts = thinking.split(answer.text)
    return replace(answer, thinking=parts[0], text=parts[1]) if parts else answer


class Chain:
    def __init__(self, gates: Mapping[str, Gate]) -> None:
        self.gates = dict(sorted(gates.items(), key=lambda named: named[1].effort))
        self.reads_prompt = any(gate.reads_prompt for gate in gates.values())
        self._gates_for = {
            "answer": self.gates,
            "opening": {name: gate for name, gate in self.gates.items() if gate.judges_opening},
            "strong": {name: gate for name, gate in self.gates.items() if gate.judges_strong},
        }

    def needs_whole_answer(self, request: Request) -> bool:
        return any(gate.needs_whole_answer(request) for gate in self.gates.values())

    def must_hold_back(self, request: Request) -> bool:
        """Whether sending an answer before its end could send one that must never be served."""
        return any(
            gate.needs_whole_answer(request) and gate.is_binding(request) for gate in self.gates.values()
        )

    async def judge(self, request: Request, answer: Answer, subject: Subject = "answer") -> Judgement:
        refused_by = reason = repaired = risk = None
        binding = False
        passed = []
        seen = without_thinking(answer)
        for name, gate in self._gates_for[subject].items():
            # After a refusal, binding gates still decide whether the answer can be a last resort.
            if reason and not gate.is_binding(request):
                continue
            verdict = await verdict_of(gate, request, repaired or seen)
            repaired = verdict.repaired or repaired
            risk = risk if verdict.risk is None else verdict.risk
            if verdict.reason is None:
                if verdict.checked:
                    passed.append(name)
                continue
            if reason is None:
                refused_by, reason = name, verdict.reason
            if binding := gate.is_binding(request):
                break
        if repaired and repaired.tool_calls:
            repaired = replace(answer, tool_calls=repaired.tool_calls)
        return Judgement(refused_by, reason, binding, repaired, risk, tuple(passed))
