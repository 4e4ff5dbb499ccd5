"""What the planner is told, and what it answers."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple

from serve_app.cascade.conversation import Conversation
from serve_app.cascade.difficulty import Difficulty
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.policy import Policy
from serve_app.core.call import HintChoice
from serve_app.core.request import Request
from serve_app.core.rule import Opinion, Rule
from serve_app.core.standing import Standing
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
    standing: Standing | None = None
    """None if the kind is not watched, or is replayed as if it were live."""
    named_model: Model | None = None
    """The model that the caller asked for by name, in place of a kind."""
    allowed_models: tuple[str, ...] | None = None
    """If the caller's key is held to some, which are then its only fallbacks."""
    is_switched_off: bool = False
    """Whether the kill switch is thrown for this kind."""
    is_rehearsal: bool = False
    """Whether no caller gets the answer, as in a shadow or a replay."""
    can_wait: bool = False
    """Whether its calls may go at a slower, cheaper tier."""
    gates_are_up: bool = True
    is_bucket_sampled: bool = True
    """Whether its bucket is found for the evidence, even if no choice hangs on it."""
    difficulty: Difficulty | None = None
    plans: list["Plan"] = field(default_factory=list)
    drafts: list[Draft] = field(default_factory=list)
    asked: dict[str, Draft] = field(default_factory=dict)
    """The drafts of the pool's own answers, and of a hinted one that followed them, by seat."""
    samples: list[Draft] = field(default_factory=list)
    """Those that the gates compare each of them with."""
    elapsed_s: float = 0
    at: float = 0
    """When the request came, by the clock that all Routers share."""
    conversation: Conversation | None = field(init=False)

    def __post_init__(self) -> None:
        self.conversation = Conversation.of(self.request)

    @property
    def learned(self) -> Evidence:
        """The evidence that may steer costs. Audits count whether or not the kind learns."""
        evidence = self.evidence.conversations if self.conversation else self.evidence
        return evidence if evidence and self.policy.settings.learn else _NO_EVIDENCE

    @property
    def rule(self) -> Rule:
        """What `mode: auto` has proven, or else what `tune` wrote."""
        live = self.standing.live if self.standing and not self.is_rehearsal else None
        return live.rule if live else self.policy.rule

    @property
    def opinions(self) -> dict[str, Opinion]:
        return {seat: draft.opinion() for seat, draft in self.asked.items() if draft.completion}

    @property
    def least_risk(self) -> float | None:
        judgements = (draft.judgement for draft in self.asked.values())
        return min((j.risk for j in judgements if j and j.risk is not None), default=None)

    @property
    def is_auto(self) -> bool:
        return self.standing is not None and self.policy.settings.mode == "auto"

    @property
    def wants_features(self) -> bool:
        """A shadow's answers are examples, whether or not there is a rule yet."""
        return bool(self.rule.steps) or (self.is_auto and self.is_rehearsal)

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
    """Whether it is forced only until the cheap model has been measured."""
    seats: tuple[str, ...] = ()
    """The cheap models to ask now, together."""
    hint: HintChoice | None = None
    hint_tokens: int = 0
    hint_decision: str | None = None
    draft: Draft | None = None
    """For `degrade`, the answer to serve; for `fail`, the call whose error to report."""
