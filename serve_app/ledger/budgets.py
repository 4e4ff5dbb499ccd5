"""Holding each key to its budget across Routers that hear of each other only through the ledger."""

import asyncio
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from serve_app.config.settings import Budget, KeySettings
from serve_app.core.errors import ApiError

UNSHARED_FRACTION = 0.1
"""How much of a budget one Router may commit before the others know of it."""
_STALE_S = 5
_LONGEST_WAIT_S = 30
_POLL_S = 0.05
_MEAN_WEIGHT = 0.1


def period_of(per: str, now: float) -> tuple[float, float]:
    """The start and end of the UTC day or month that holds `now`."""
    start = datetime.fromtimestamp(now, UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    if per == "day":
        return start.timestamp(), (start + timedelta(days=1)).timestamp()
    start = start.replace(day=1)
    return start.timestamp(), (start + timedelta(days=32)).replace(day=1).timestamp()


@dataclass(slots=True)
class _Account:
    budget: Budget
    in_ledger: dict[int, float] = field(default_factory=dict)
    """Every Router's spend by day, as last read."""
    charged_usd: float = 0
    """All that this Router has ever charged."""
    shipped_usd: float = 0
    """The part of that which `in_ledger` is known to hold."""
    reserved_usd: float = 0
    mean_usd: float | None = None


class Budgets:
    def __init__(self, keys: Mapping[str, KeySettings], routers: Callable[[], int]) -> None:
        self._accounts = {name: _Account(key.budget) for name, key in keys.items() if key.budget}
        self._routers = routers
        self._settled_at = time.monotonic()
        self.in_use = bool(self._accounts)

    async def reserve(self, key_name: str, guess_usd: Callable[[], float]) -> float:
        """Hold a typical request's cost until `charge`. Raises ApiError past the budget."""
        if (account := self._accounts.get(key_name)) is None:
            return 0
        give_up_at = time.monotonic() + _LONGEST_WAIT_S
        while not self._has_room(account):
            if time.monotonic() > give_up_at:
                message = "Requests in flight hold what is left of this key's budget."
                raise ApiError(429, "budget_in_use", message, retry_after_s=1)
            await asyncio.sleep(_POLL_S)
        held_usd = guess_usd() if account.mean_usd is None else account.mean_usd
        account.reserved_usd += held_usd
        return held_usd

    def _has_room(self, account: _Account) -> bool:
        budget, now = account.budget, time.time()
        start, end = period_of(budget.per, now)
        unshipped_usd = account.charged_usd - account.shipped_usd
        spent_usd = unshipped_usd + sum(usd for day, usd in account.in_ledger.items() if day >= start)
        if spent_usd >= budget.usd - 1e-12:
            resets = datetime.fromtimestamp(end, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            message = (
                f"This key has spent its budget of ${budget.usd:g} a {budget.per}. It resets at {resets}."
            )
            raise ApiError(429, "budget_exceeded", message, retry_after_s=end - now, final=True)
        # With the database down, waiting for it would stop the key; each Router then counts alone.
        shared = self._routers() > 1 and time.monotonic() - self._settled_at < _STALE_S
        if shared and unshipped_usd + account.reserved_usd >= UNSHARED_FRACTION * budget.usd:
            return False
        return spent_usd + account.reserved_usd < budget.usd

    def charge(self, key_name: str, cost_usd: float, held_usd: float | None = None) -> None:
        """`held_usd` is what `reserve` returned, if this ends a request."""
        if (account := self._accounts.get(key_name)) is None:
            return
        account.charged_usd += cost_usd
        if held_usd is not None:
            account.reserved_usd = max(account.reserved_usd - held_usd, 0)
            if cost_usd:
                mean_usd = cost_usd if account.mean_usd is None else account.mean_usd
                account.mean_usd = mean_usd + _MEAN_WEIGHT * (cost_usd - mean_usd)

    def charged_so_far(self) -> dict[str, float]:
        return {name: account.charged_usd for name, account in self._accounts.items()}

    def settle(self, spend: Mapping[str, dict[int, float]], charged: Mapping[str, float]) -> None:
        """Take in the ledger's figures, read after shipping everything in `charged`."""
        self._settled_at = time.monotonic()
        for name, account in self._accounts.items():
            account.in_ledger, account.shipped_usd = spend.get(name, {}), charged[name]
