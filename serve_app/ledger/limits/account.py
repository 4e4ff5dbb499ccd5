"""One key's budget as one Router sees it, and the reservations made against it."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from serve_app.config.keys import Budget
from serve_app.ledger.limits.exchange import BudgetClaim, fitting
from serve_app.ledger.limits.peers import Peers
from serve_app.ledger.limits.spend import Spend

_NOISE_USD = 1e-12


class Reservation:
    """Money set aside for one request, until the `with` block ends. Without a budget it does nothing."""

    def __init__(self, account: "Account | None" = None) -> None:
        self._account = account
        self._usd = 0.0
        if account:
            account.reservations += 1

    def hold(self, usd: float) -> None:
        if self._account:
            self._account.reserved_usd += usd - self._usd
            self._usd = usd

    def charge(self, usd: float) -> None:
        if self._account:
            self._account.charge(usd)
            self.hold(max(self._usd - usd, 0))

    def hand_over(self) -> "Reservation":
        """Moves what is left to a new reservation, for work that outlasts the request."""
        heir = Reservation(self._account)
        heir._usd, self._usd = self._usd, 0
        return heir

    def release(self) -> None:
        self.hold(0)
        account, self._account = self._account, None
        if account:
            account.reservations -= 1
            if not account.reservations:
                account.reserved_usd = 0  # Without the float error of all those sums.
            account.let_in()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class Waiter(NamedTuple):
    usd: float
    reservation: Reservation
    admitted: asyncio.Future[bool]
    """False if the budget is spent."""

    def admit(self) -> None:
        if not self.admitted.done():
            self.reservation.hold(self.usd)
            self.admitted.set_result(True)


@dataclass(slots=True)
class Account:
    """Money moves from `reserved_usd` to `unshipped_usd`, to `unread_usd`, to `in_ledger`."""

    budget: Budget
    peers: Peers
    in_ledger: Spend
    held_elsewhere_usd: float
    reservations: int = 0
    reserved_usd: float = 0
    unshipped_usd: float = 0
    unread_usd: float = 0
    announced_usd: float = 0
    """What the other Routers believe this one to hold."""
    waiting: deque[Waiter] = field(default_factory=deque)
    _surely_spent: Spend = field(default_factory=Spend)
    _being_read_usd: float = 0
    _asked_for: list[Waiter] = field(default_factory=list)

    @property
    def idle(self) -> bool:
        return not (self.reservations or self.unshipped_usd or self.unread_usd or self.announced_usd)

    def _spent_usd(self, per: str, now: float) -> float:
        """Never too high. A charge on its way to the ledger may for a moment be in two of the sums."""
        return max(self.in_ledger.usd(per, now), self._surely_spent.usd(per, now))

    def charge(self, usd: float) -> None:
        now = time.time()
        self._surely_spent = Spend(
            now, self._spent_usd("day", now) + usd, self._spent_usd("month", now) + usd
        )
        self.unshipped_usd += usd

    def _held_usd(self) -> float:
        return self.reserved_usd + self.unshipped_usd

    def _left_usd(self, now: float) -> float:
        """Never too high, as far as this Router has heard."""
        own_usd = self._held_usd() + self.unread_usd
        elsewhere_usd = self.held_elsewhere_usd + self.peers.unheard * max(own_usd - self.announced_usd, 0)
        spent_usd = self.in_ledger.usd(self.budget.per, now)
        return self.budget.usd - spent_usd - own_usd - elsewhere_usd - _NOISE_USD

    def let_in(self) -> None:
        """Answers the waiting requests in order, as far as this Router can by itself."""
        now = time.time()
        while self.waiting:
            first = self.waiting[0]
            if first.admitted.done():
                self.waiting.popleft()
            elif self._spent_usd(self.budget.per, now) >= self.budget.usd - _NOISE_USD:
                first.admitted.set_result(False)
            elif (left_usd := self._left_usd(now)) <= 0:
                return
            elif self.peers.must_ask(self._held_usd() + first.usd - self.announced_usd, left_usd):
                self.peers.exchange_wanted.set()
                return
            else:
                first.admit()

    def claim(self) -> BudgetClaim:
        waiting = [waiter for waiter in self.waiting if not waiter.admitted.done()]
        wanted_usd = fitting((waiter.usd for waiter in waiting), self._left_usd(time.time()))
        self._asked_for, self._being_read_usd = waiting[: len(wanted_usd)], self.unread_usd
        # From now on the others may hear of the lower figure, and take the difference.
        self.announced_usd = min(self.announced_usd, self._held_usd())
        return BudgetClaim(self.budget, self._held_usd(), wanted_usd)

    def settle(self, claim: BudgetClaim, granted: int) -> None:
        self.unread_usd -= self._being_read_usd
        self.announced_usd = claim.held_usd + sum(claim.wanted_usd[:granted])
        for waiter in self._asked_for[:granted]:
            waiter.admit()
