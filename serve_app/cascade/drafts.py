"""A model call while its request is still under way."""

from collections.abc import Iterable
from dataclasses import dataclass

from gates.base import Answer
from gates.running.chain import Judgement
from serve_app.core.answer import Completion
from serve_app.core.call import Call, Failure, Reply
from serve_app.core.receipt import Attempt, usd
from serve_app.core.rule import Opinion
from serve_app.providers.model import Model

UNGATED = Judgement(reason="the gates could not be reached", binding=True)


@dataclass(slots=True, eq=False)
class Draft:
    """A call, its reply and the gates' verdict. Once the request ends, it becomes an `Attempt`."""

    model: Model
    call: Call
    reply: Reply
    """Until the real one comes, what the call would cost if it were cut short now."""
    completion: Completion | None = None
    """The answer as a caller would get it: repaired, or joined to its hint."""
    judgement: Judgement | None = None
    sent: bool = False
    """Whether some of it has already reached the caller."""
    duration_s: float = 0
    failed_before: tuple[Attempt, ...] = ()
    """The same call at other endpoints, or to the models that this one stands in for."""
    earlier_failures: tuple[Failure, ...] = ()
    """Of those."""
    fallback_for: Model | None = None

    @property
    def endpoint(self) -> Model:
        return next(each for each in self.model.endpoints if each.endpoint == self.call.endpoint)

    @property
    def failure(self) -> Failure | None:
        return self.reply.failure

    @property
    def last_word(self) -> Failure | None:
        """The failure to retry by, and to report. If no place could answer, it is the one that will pass soonest."""
        if not (self.failure and self.earlier_failures and self.may_be_asked_elsewhere):
            return self.failure
        outages = [f for f in (self.failure, *self.earlier_failures) if f.fault == "unavailable"]
        if any(f.billed and not f.temporary for f in outages):  # A retry would pay for that one again.
            return outages[0]
        return min(outages, key=lambda f: (not f.temporary, f.retry_after_s or 0))

    @property
    def may_be_asked_elsewhere(self) -> bool:
        """A request that a fallback refuses may suit the model that it was written for."""
        fault = self.failure and self.failure.fault
        return not self.sent and (fault == "unavailable" or (fault == "caller" and bool(self.fallback_for)))

    @property
    def answers(self) -> tuple[Answer, ...]:
        return self.completion.answers if self.completion else ()

    @property
    def accepted(self) -> bool:
        return self.judgement is not None and self.judgement.reason is None

    @property
    def refused(self) -> bool:
        return self.judgement is not None and self.judgement.gate is not None

    def opinion(self) -> Opinion:
        """Features are only read for a rule that has weights, so a pass may come without any."""
        verdict = self.judgement or UNGATED
        features = {} if verdict.features is None and self.accepted else verdict.features
        return Opinion(features, verdict.likeness or {})

    def attempts(self) -> tuple[Attempt, ...]:
        verdict = self.judgement or Judgement()
        own = Attempt(
            self.call.stage,
            self.model.name,
            usd(self.reply.cost_usd),
            self.reply.usage,
            round(self.duration_s, 4),
            self.reply.estimated,
            verdict.gate,
            verdict.reason,
            self.failure.code if self.failure else "ungated" if verdict is UNGATED else None,
            self.call.hint,
            self.reply.changes,
            endpoint=self.call.endpoint,
            fallback_for=self.fallback_for.name if self.fallback_for else None,
            unavailable=self.failure is not None and self.failure.is_outage,
        )
        return (*self.failed_before, own)


def attempts_of(drafts: Iterable[Draft]) -> tuple[Attempt, ...]:
    return tuple(attempt for draft in drafts for attempt in draft.attempts())
