"""Refuses an answer that other cheap answers to the same request do not bear out."""

from pydantic import Field

from gates.base import PASS, Answer, Gate, Request, Verdict
from gates.comparing import agree
from gates.reading.paths import JsonPath


class Sampling(Gate):
    """A gate that needs extra cheap answers. Whoever runs it puts them in `Answer.samples`."""

    judges_strong = False
    checks_correctness = True

    samples: int = Field(0, ge=0, le=16)
    """How many answers to ask for beside the first."""
    model: str | tuple[str, ...] = ()
    """Who gives them, in turn. By default the kind's cheap model."""
    temperature: float = Field(0.7, ge=0, le=2)
    """For samples from the cheap model itself, which would otherwise repeat its answer."""
    field: JsonPath | None = None
    """A path to compare JSON answers on."""

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,) if isinstance(self.model, str) else self.model


class Agreement(Sampling):
    effort = 2

    samples: int = Field(1, ge=1, le=16)
    min_share: float = Field(1, gt=0, le=1)
    """The share of samples that must agree."""

    async def check(self, request: Request, answer: Answer) -> Verdict:
        votes = [agree(answer, sample, self.field) for sample in answer.samples]
        if not votes:
            return Verdict("no sample to compare with")
        if votes.count(True) >= self.min_share * len(votes):
            return PASS
        if False not in votes:
            return Verdict("no final answer to compare")
        return Verdict(f"samples disagree: {votes.count(True)} of {len(votes)} agree")
