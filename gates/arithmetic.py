"""Refuses an answer with an equation that does not hold."""

from gates.base import PASS, Answer, Gate, Request, Verdict
from gates.reading.equations import equations


class Arithmetic(Gate):
    effort = 1
    checks_correctness = True

    async def check(self, request: Request, answer: Answer) -> Verdict:
        for number, holds in enumerate(equations(answer.text), 1):
            if not holds:
                return Verdict(f"an equation does not hold: number {number}")
        return PASS
