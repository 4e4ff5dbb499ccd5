"""A circuit breaker, so that something dead stops adding its timeout to every request."""

import time


class Breaker:
    def __init__(self, failures_to_open: int, cooldown_s: float) -> None:
        self._failures_to_open = failures_to_open
        self._cooldown_s = cooldown_s
        self._failures = 0
        self._next_probe_at = 0.0

    def allows(self, probe_s: float) -> bool:
        """While open, lets one call through after each cooldown. It may take `probe_s` to report."""
        if self._failures < self._failures_to_open:
            return True
        if (now := time.monotonic()) < self._next_probe_at:
            return False
        self._next_probe_at = now + probe_s
        return True

    def record(self, *, alive: bool) -> None:
        self._failures = 0 if alive else self._failures + 1
        self._next_probe_at = time.monotonic() + self._cooldown_s
