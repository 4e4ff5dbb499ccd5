"""Refuses an answer that a small learned model finds likely to be wrong. It reads weights of `format: 1`."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from gates.agreement import Sampling
from gates.base import Answer, Request, Verdict
from gates.reading.features import features

DIFFICULTY = "prompt_difficulty"


class RiskWeights(BaseModel):
    """A logistic model over `gates.reading.features` and the bucketer's score."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    format: Literal[1]
    bias: float
    weights: dict[str, float]
    sampled_from: tuple[str, ...] = ()
    """The recorded models whose samples it was fitted on."""
    usual_difficulty: float
    """Stands in when the bucketer could not be asked."""

    def risk(self, found: dict[str, float], difficulty: float | None) -> float:
        found = {**found, DIFFICULTY: self.usual_difficulty if difficulty is None else difficulty}
        total = self.bias + sum(self.weights.get(name, 0) * value for name, value in found.items())
        return 0.5 + math.tanh(total / 2) / 2


class Risk(Sampling):
    effort = 5  # Last: it is fitted on the answers that the others pass.
    reads_prompt = True

    weights: RiskWeights
    threshold: float = Field(ge=0, le=1)
    """Answers at or under this risk pass."""

    async def check(self, request: Request, answer: Answer) -> Verdict:
        if len(answer.samples) < min(self.samples, 1):
            return Verdict("no sample to compare with")
        risk = self.weights.risk(features(request, answer, self.field), request.difficulty)
        return Verdict(f"too risky: {risk:.3f}" if risk > self.threshold else None, risk=risk)
