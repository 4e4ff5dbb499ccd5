"""The one measure of quality: how much more often a served answer is worse than the strong model's than better.

Its bounds come from betting (Waudby-Smith and Ramdas, 2023). A gambler stakes a fixed share of their wealth
on each request's loss being under some level. If the true mean is not under it, the chance that they ever
multiply their wealth by 20 is at most one in 20, however often we look.
"""

import math
from collections.abc import Iterable
from operator import add
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import astuple

_STAKES = (0.9, 0.6, 0.4, 0.25, 0.15, 0.08, 0.04, 0.02)
_SURE = math.log(20)
# Wealth is split among the stakes, and only about a third of them suit any one kind of traffic.
_COST_OF_SPLITTING = math.log(3)
_PROOF = _SURE + _COST_OF_SPLITTING
_MOST_UNKNOWN = 0.05
_BISECTIONS = 20


def _log_gains(worse: float, same: float, better: float, level: float) -> list[float]:
    odds = 1 - level
    return [
        worse * math.log1p(-stake)
        + same * math.log1p(stake * level / odds)
        + better * math.log1p(stake * (1 + level) / odds)
        for stake in _STAKES
    ]


def margin_needed(untied_share: float, requests: float) -> float:
    """About how far under a limit the mean of so many requests must be, to show that the limit holds."""
    return max(math.sqrt(2 * _PROOF * untied_share / requests), _PROOF / requests)


class Loss(Struct, frozen=True, omit_defaults=True):
    """Counts of requests, by how the served answer compared."""

    worse: float = 0
    same: float = 0
    better: float = 0
    unknown: float = 0
    """Answers that could not be graded. Each bound takes them at their worst."""
    repeats: float = 0
    """Those of all the above that share a prompt or a conversation with an earlier one."""

    @classmethod
    def of(cls, losses: Iterable[int | None]) -> Self:
        listed = list(losses)
        return cls(*map(listed.count, (1, 0, -1, None)))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))

    def plus(self, loss: int | None, *, is_repeat: bool = False) -> Self:
        return self + type(self)(*map(int, (loss == 1, loss == 0, loss == -1, loss is None, is_repeat)))

    @property
    def count(self) -> float:
        return self.worse + self.same + self.better + self.unknown

    @property
    def mean(self) -> float | None:
        """None if too many went ungraded. The rest would flatter, since equal answers need no judge."""
        if not self.count or self.unknown > _MOST_UNKNOWN * self.count:
            return None
        return (self.worse - self.better) / (self.count - self.unknown)

    def _mirrored(self) -> Self:
        return type(self)(self.better, self.same, self.worse, self.unknown, self.repeats)

    def _gains(self, level: float) -> list[float]:
        # Repeats weigh in the shares, as they do in the traffic, but are no further evidence.
        weight = 1 - self.repeats / self.count if self.count else 0
        return _log_gains(
            (self.worse + self.unknown) * weight, self.same * weight, self.better * weight, level
        )

    def _log_wealth(self, level: float) -> float:
        best = max(gains := self._gains(level))
        return best + math.log(sum(math.exp(gain - best) for gain in gains) / len(gains))

    def is_surely_within(self, limit: float) -> bool:
        # No stake wins where the mean itself is over the limit, and that is far quicker to see.
        return limit >= 1 or (self.excess < limit * self.count and self._log_wealth(limit) >= _SURE)

    def is_surely_over(self, limit: float) -> bool:
        return self._mirrored().is_surely_within(-limit)

    def _upper_bound(self) -> float:
        low, high = -1.0, 1.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if self.is_surely_within(middle) else (middle, high)
        return high

    def interval(self) -> tuple[float, float]:
        """Each end holds with 95% confidence."""
        return -self._mirrored()._upper_bound(), self._upper_bound()

    def more_needed(self, limit: float, like: Self) -> float:
        """How many more requests would show the limit to hold, if they came in the shares of `like`."""
        if self.is_surely_within(limit):
            return 0
        return min(
            (
                max(_PROOF - so_far, 0) * like.count / gain
                for so_far, gain in zip(self._gains(limit), like._gains(limit), strict=True)
                if gain > 0
            ),
            default=math.inf,
        )

    @property
    def excess(self) -> float:
        """How many more were worse than better, with the ungraded as worse."""
        return self.worse + self.unknown - self.better

    @property
    def untied(self) -> float:
        return self.count - self.same

    def summary(self) -> dict[str, Any] | None:
        """As reports show it. None if nothing was compared."""
        counts = {name: int(getattr(self, name)) for name in ("worse", "better", "unknown")}
        return (
            {"mean": self.mean, "interval": self.interval(), "of": int(self.count), **counts}
            if self.count
            else None
        )
