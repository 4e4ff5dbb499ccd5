"""Telling an endpoint that hangs from one that is slow, long before any call times out.

A call is no sign of trouble once the endpoint has answered a later one: it is merely long.
The others count against it by how rarely its calls have taken that long before.
"""

import math
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from time import monotonic

_CALLS_REMEMBERED = 100
_CALLS_WEIGHED = 20
_SHORTEST_SILENCE_S = 0.3
_SLOWDOWN_ALLOWED = 1.5
_TOO_UNLIKELY = 1e-5


@dataclass(slots=True, eq=False)
class Waiting:
    """A call's wait for the first thing that its model writes."""

    since: float
    is_live: bool
    """A live stream's first token comes far sooner than a whole answer, so their waits are kept apart."""
    took_s: float | None = math.inf
    """Infinite while it lasts, and None if it was given up."""


class Silence:
    def __init__(self) -> None:
        self._unanswered: OrderedDict[Waiting, None] = OrderedDict()
        """Those begun after the latest call that was answered, oldest first."""
        self._past = {is_live: deque[Waiting](maxlen=_CALLS_REMEMBERED) for is_live in (False, True)}
        self._answered_up_to = -math.inf

    def begin(self, *, is_live: bool) -> Waiting:
        self._unanswered[waiting := Waiting(monotonic(), is_live)] = None
        return waiting

    def answered(self, waiting: Waiting) -> None:
        waiting.took_s = monotonic() - waiting.since
        self._answered_up_to = max(self._answered_up_to, waiting.since)
        while waiting in self._unanswered:
            oldest, _ = self._unanswered.popitem(last=False)
            self._past[oldest.is_live].append(oldest)

    def forget(self, waiting: Waiting) -> None:
        waiting.took_s = None
        self._unanswered.pop(waiting, None)

    def _usual_waits_s(self, is_live: bool, others: Sequence["Silence"]) -> list[float]:
        """Until it has answered once, it is expected to be like the others."""
        past = self._past[is_live] or [waiting for other in others for waiting in other._past[is_live]]
        return sorted(waiting.took_s for waiting in past if waiting.took_s is not None)

    def is_suspicious(self, others: Sequence["Silence"]) -> bool:
        """Only calls that another endpoint has overtaken count, or a run of long answers would condemn all."""
        now = monotonic()
        before = min(max(other._answered_up_to for other in others), now - _SHORTEST_SILENCE_S)
        overtaken = [each for each in islice(self._unanswered, _CALLS_WEIGHED) if each.since < before]
        usual = {live: self._usual_waits_s(live, others) for live in {each.is_live for each in overtaken}}
        odds = 1.0
        for waiting in overtaken:
            waits_s = usual[waiting.is_live]
            odds *= 1 - bisect_right(waits_s, (now - waiting.since) / _SLOWDOWN_ALLOWED) / (len(waits_s) + 1)
        return odds < _TOO_UNLIKELY
