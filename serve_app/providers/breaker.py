"""A circuit breaker, so that something dead stops adding its timeout to every request."""

from time import monotonic

_FAILURES_TO_OPEN = 5
_COOLDOWN_S = 5
_SHORTEST_COOLDOWN_S = 1
_LONGEST_REST_S = 600
_TIMER_SLACK_S = 0.005  # A sleep can end this much early.


class Breaker:
    """Opens after failures in a row, or when tripped. While open, it lets a probe through after each cooldown."""

    def __init__(self) -> None:
        self._failures = 0
        self._next_probe_at = 0.0
        self._rests_until = 0.0

    @property
    def is_open(self) -> bool:
        return self._failures >= _FAILURES_TO_OPEN

    @property
    def rest_s(self) -> float:
        """What is left of a `Retry-After`."""
        left_s = self._rests_until - monotonic()
        return left_s if left_s > _TIMER_SLACK_S else 0

    def allows(self, probe_s: float) -> bool:
        """A probe may take `probe_s` to report, and no other goes meanwhile."""
        if self.rest_s or (self.is_open and monotonic() < self._next_probe_at):
            return False
        self._next_probe_at = monotonic() + probe_s
        return True

    def succeeded(self) -> None:
        """A rest goes on: the call may have begun before the provider asked for it."""
        self._failures = 0

    def failed(self, retry_after_s: float | None = None) -> None:
        self._failures += 1
        rest_s = min(retry_after_s or 0, _LONGEST_REST_S)
        self._rests_until = max(self._rests_until, monotonic() + rest_s)
        self._next_probe_at = monotonic() + (max(rest_s, _SHORTEST_COOLDOWN_S) if rest_s else _COOLDOWN_S)

    def trip(self) -> None:
        self._failures = _FAILURES_TO_OPEN
        self.failed()

    def learned_nothing(self) -> None:
        """If that call was the probe, the next need not wait for it."""
        self._next_probe_at = min(self._next_probe_at, monotonic() + _COOLDOWN_S)
