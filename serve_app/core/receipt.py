"""What a request cost and why. Replies, ledger rows, spans and metrics all derive from this."""

from typing import Literal

from msgspec import Struct

from serve_app.core.call import HintChoice, Stage
from serve_app.core.usage import Usage

Outcome = Literal["small", "shepherded", "large", "pinned", "degraded", "cached", "failed", "cancelled"]
"""The last two mean that there was no answer, so no reply shows them."""
CHEAP_OUTCOMES = ("small", "shepherded", "degraded")
SWITCHED_OFF = "forced by the kill switch"
"""The one `plan` that the ledger counts."""


def usd(amount: float) -> float:
    """Without float noise: no price has a digit this small."""
    return round(amount, 12)


class Attempt(Struct, frozen=True, omit_defaults=True):
    stage: Stage
    model: str
    cost_usd: float
    usage: Usage
    duration_s: float
    estimated: bool = False
    gate: str | None = None
    reason: str | None = None
    error: str | None = None
    """Why there is no answer, or no verdict on it."""
    hint: HintChoice | None = None
    changes: tuple[str, ...] = ()
    """The names of what the request lost, or had changed, to suit the model."""
    endpoint: str | None = None
    fallback_for: str | None = None
    """The model in whose place this one was asked."""
    unavailable: bool = False
    """Whether `error` says that the model could not be had, and not that the request or its answer was bad."""


class Turn(Struct, frozen=True, omit_defaults=True):
    """A request's place in its conversation."""

    number: int
    """From 0."""
    waiting_share: float = 0
    """After a cheap turn, the share of the prompt that the strong model was last sent."""


class Receipt(Struct, frozen=True, omit_defaults=True):
    request_id: str
    trace_id: str
    kind: str
    bucket: str | None
    outcome: Outcome
    attempts: tuple[Attempt, ...]
    cost_usd: float
    baseline_usd: float
    estimated: bool
    served_by: str | None
    plan: str
    """Why the first call went where it did."""
    hint_decision: str | None = None
    risk: float | None = None
    endpoint: str | None = None
    """Where `served_by` answered."""
    turn: Turn | None = None
    cached_from: str | None = None
    """The id of the request whose answer this one got."""

    def attempt(self, stage: Stage) -> Attempt | None:
        """The last attempt of a stage."""
        return next((a for a in reversed(self.attempts) if a.stage == stage), None)

    @property
    def was_rescued(self) -> bool:
        """Whether a hint led to an answer that was accepted."""
        hinted = self.attempt("retry") or self.attempt("hint")
        return hinted is not None and not (hinted.gate or hinted.error)
