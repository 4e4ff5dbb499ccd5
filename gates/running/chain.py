"""Finding gates by name and running several in turn."""

import importlib
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from gates.base import Answer, Gate, Request, Verdict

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
    risk: float | None = None
    passed: tuple[str, ...] = ()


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
        for name, gate in self._gates_for[subject].items():
            # After a refusal, binding gates still decide whether the answer can be a last resort.
            if reason and not gate.is_binding(request):
                continue
            try:
                verdict = await gate.check(request, repaired or answer)
            except Exception as error:
                verdict = Verdict(f"the gate crashed: {type(error).__name__}")
            repaired = verdict.repaired or repaired
            risk = risk if verdict.risk is None else verdict.risk
            if verdict.reason is None:
                passed.append(name)
                continue
            if reason is None:
                refused_by, reason = name, verdict.reason
            if binding := gate.is_binding(request):
                break
        return Judgement(refused_by, reason, binding, repaired, risk, tuple(passed))
