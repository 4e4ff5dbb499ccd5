"""Each key's budget. A request reserves the most that it may cost, and gives back what it does not use."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime

from serve_app.config.keys import Budget
from serve_app.core.errors import ApiError
from serve_app.ledger.limits.account import Account, Reservation, Waiter
from serve_app.ledger.limits.exchange import BudgetClaim, News
from serve_app.ledger.limits.peers import Peers
from serve_app.ledger.limits.spend import Spend, period_of

LONGEST_WAIT_S = 30


class Budgets:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._in_ledger: dict[str, Spend] = {}
        self._held_elsewhere_usd: Mapping[str, float] = {}
        self._accounts: dict[str, Account] = {}
        """Only of keys that are in use here."""

    async def reserve(self, key_name: str, budget: Budget, usd: float) -> Reservation:
        """Waits while other requests hold all that is left. Raises ApiError past the budget."""
        if (account := self._accounts.get(key_name)) is None:
            account = self._accounts[key_name] = Account(
                budget,
                self._peers,
                self._in_ledger.get(key_name, Spend()),
                self._held_elsewhere_usd.get(key_name, 0),
            )
        account.budget = budget
        reservation = Reservation(account)
        admitted = asyncio.get_running_loop().create_future()
        account.waiting.append(Waiter(usd, reservation, admitted))
        account.let_in()
        try:
            if not admitted.done():
                await asyncio.wait([admitted], timeout=LONGEST_WAIT_S)
            if not admitted.done():
                message = "Requests in flight hold what is left of this key's budget."
                raise ApiError(429, "budget_in_use", message, retry_after_s=1)
            if not admitted.result():
                raise _exceeded(budget)
        except BaseException:
            admitted.cancel()
            reservation.release()
            raise
        return reservation

    @contextmanager
    def shipping(self) -> Iterator[None]:
        """Around shipping the spool: if that succeeds, the ledger has all that was charged before it."""
        charged = [(account, account.unshipped_usd) for account in self._accounts.values()]
        yield
        for account, usd in charged:
            account.unshipped_usd -= usd
            account.unread_usd += usd

    def claims(self) -> dict[str, BudgetClaim]:
        return {name: account.claim() for name, account in self._accounts.items()}

    def settle(self, claims: Mapping[str, BudgetClaim], news: News) -> None:
        self._in_ledger |= news.spend
        self._held_elsewhere_usd = news.held_elsewhere_usd
        for name, account in self._accounts.items():
            account.in_ledger = self._in_ledger.get(name, Spend())
            account.held_elsewhere_usd = news.held_elsewhere_usd.get(name, 0)
            if name in claims:
                account.settle(claims[name], news.reservations_granted.get(name, 0))
        self.wake()
        self._accounts = {name: account for name, account in self._accounts.items() if not account.idle}

    def wake(self) -> None:
        for account in self._accounts.values():
            account.let_in()


def _exceeded(budget: Budget) -> ApiError:
    now = time.time()
    _, end = period_of(budget.per, now)
    resets = datetime.fromtimestamp(end, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    message = f"This key has spent its budget of ${budget.usd:g} a {budget.per}. It resets at {resets}."
    return ApiError(429, "budget_exceeded", message, retry_after_s=end - now, final=True)
