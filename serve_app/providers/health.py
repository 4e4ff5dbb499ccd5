"""What the calls to one endpoint show of its health."""

from collections.abc import Sequence

from serve_app.core.call import Call, Failure
from serve_app.providers import failures
from serve_app.providers.breaker import Breaker
from serve_app.providers.silence import Silence, Waiting

_LONGEST_PROBE_S = 30


class Health:
    def __init__(self) -> None:
        self.breaker = Breaker()
        self.silence = Silence()
        self.hangs = False
        """Whether a call to it would probably wait out its whole timeout."""

    def allows(self, timeout_s: float, others: Sequence["Health"]) -> bool:
        """`others` are the model's other endpoints."""
        if others and not self.breaker.is_open and self.silence.is_suspicious([o.silence for o in others]):
            self.breaker.trip()
            self.hangs = True
        return self.breaker.allows(min(timeout_s, _LONGEST_PROBE_S))


class Watch:
    """Follows one call, and tells its endpoint's health."""

    def __init__(self, health: Health, call: Call, *, has_a_stand_in: bool) -> None:
        """With no other endpoint or fallback to stand in for it, only an outage counts against it."""
        self._health = health
        self._call = call
        self._has_a_stand_in = has_a_stand_in
        self._waiting: Waiting | None = None
        self.was_sent = False

    def sent(self) -> None:
        self.was_sent = True
        if self._has_a_stand_in and not self._call.can_wait:  # A cheaper tier is slow on purpose.
            self._waiting = self._health.silence.begin(is_live=self._call.live)

    def heard(self) -> None:
        """The model has written something. A long stream need not end before its endpoint is trusted."""
        if self._waiting:
            self._health.silence.answered(self._waiting)
            self._waiting = None
            if self._health.hangs:
                self._health.hangs = False
                self._health.breaker.succeeded()

    def abandoned(self) -> None:
        """It ended for a reason that is not the provider's."""
        self._stop_waiting()
        self._health.breaker.learned_nothing()

    def ended(self, failure: Failure | None) -> None:
        # A caller's mistake may have been found before anything reached the provider.
        if not self.was_sent or (failure and failure.fault == "caller"):
            self.abandoned()
            return
        if failure is None:
            self.heard()
        self._stop_waiting()
        self._health.hangs = failure == failures.TIMED_OUT
        if failure and failure.fault == "unavailable" and self._has_a_stand_in:
            self._health.breaker.failed(failure.retry_after_s)
        elif failure and failures.suggests_outage(failure):
            self._health.breaker.failed()
        else:
            self._health.breaker.succeeded()

    def _stop_waiting(self) -> None:
        if self._waiting:
            self._health.silence.forget(self._waiting)
