"""The stretch of time that a report covers."""

import time
from dataclasses import dataclass, field

from serve_app.ledger.totals import DAY_S


@dataclass(frozen=True)
class Period:
    """The last `count` UTC minutes, hours or days, this one included. With no count, all that is on record."""

    step_s: int
    count: int | None
    now: float = field(default_factory=time.time)

    @property
    def since(self) -> int:
        if self.count is None:
            return 0
        return max(int(self.now) // self.step_s - self.count + 1, 0) * self.step_s

    def in_days(self) -> "Period":
        """For what is summed only by the day: the days that this period touches."""
        if self.step_s == DAY_S:
            return self
        return Period(DAY_S, int(self.now) // DAY_S - self.since // DAY_S + 1, self.now)
