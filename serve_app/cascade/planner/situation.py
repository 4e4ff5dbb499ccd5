"""What the planner is told, and what it answers."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

from serve_app.cascade.difficulty import Difficulty
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.policy import Policy
from serve_app.core.call import HintChoice
from serve_app.core.request import Request
from serve_app.providers.model import Model

Step = Literal["bucket", "pinned", "cheap", "hint", "strong", "degrade", "fail"]
"""`bucket` asks to be told the request's difficulty, and to be asked again."""

_NO_EVIDENCE = Evidence()


@dataclass(slots=True)
class Situation:
    policy: Policy
    request: Request
    random: Random
    evidence: Evidence = field(default_factory=Evidence)
    named_model: Model | None = None
    """The model that the caller asked for by name, in place of a kind."""
    is_switched_off: bool = False
    """Whether the kill switch is thrown for this kind."""
    is_rehearsal: bool = False
    """Whether no caller gets the answer, as in a shadow or a replay."""
    gates_are_up: bool = True
    difficulty: Difficulty | None = None
    plans: list["Plan"] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    elapsed_s: float = 0

    @property
    def learned(self) -> Evidence:
        """The evidence that may steer costs. Audits count whether or not the kind learns."""
        return self.evidence if self.policy.settings.learn else _NO_EVIDENCE

    @property
    def bucket(self) -> str | None:
        return self.difficulty.bucket if self.difficulty else None

    @property
    def score(self) -> float | None:
        return self.difficulty.score if self.difficulty else None

    @property
    def seconds_left(self) -> float:
        budget_s = self.request.options.escalate_budget_s
        if budget_s is None:
            budget_s = self.policy.settings.escalate_budget_s
        return math.inf if budget_s is None else budget_s - self.elapsed_s


class Plan(NamedTuple):
    step: Step
    reason: str = ""
    model: Model | None = None
    """For `pinned` and `strong`."""
    retries: int = 0
    is_forced: bool = False
    """Whether the request is kept from the cheap model, whatever happens."""
    wants_shadow: bool = False
    """Whether the cascade is to be rehearsed on this request after the reply."""
    hint: HintChoice | None = None
    hint_tokens: int = 0
    hint_decision: str | None = None
    draft: Draft | None = None
    """For `degrade`, the answer to serve; for `fail`, the call whose error to report."""
