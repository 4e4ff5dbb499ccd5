"""One Router's transaction with the database: say what it has taken, ask for more, and hear of the others."""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql

from serve_app.config.keys import Budget
from serve_app.ledger import portable, tables
from serve_app.ledger.limits.spend import Spend, read_spend, touch_keys
from serve_app.ledger.store import Store

MINUTE_S = 60 + 1e-3
"""A full bucket of turns. The extra keeps float error from costing the last one."""
_HEARTBEAT_S = 3
_PRESUMED_DEAD_S = 15
# A change is stamped a moment before it is committed, so each read goes back a little before the last.
_OVERLAP_S = 2


class RateClaim(NamedTuple):
    """Turns are measured in the seconds that they take to come back."""

    taken_s: float
    turn_s: float
    wanted: int


class BudgetClaim(NamedTuple):
    budget: Budget
    held_usd: float
    wanted_usd: list[float]


class News(NamedTuple):
    routers: int
    refill_s: dict[str, float]
    """For keys whose rate has changed: the time until their bucket is full."""
    spend: dict[str, Spend]
    """For keys whose spend has changed."""
    held_elsewhere_usd: dict[str, float]
    turns_granted: dict[str, int]
    reservations_granted: dict[str, int]


def fitting(amounts_usd: Iterable[float], left_usd: float) -> list[float]:
    """The first amounts, for as long as something is left. The last may be more than that."""
    taken = []
    for amount_usd in amounts_usd:
        if left_usd <= 0:
            break
        taken.append(amount_usd)
        left_usd -= amount_usd
    return taken


class Exchange:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._id = uuid.uuid4().hex
        self._read_at: float | None = None
        self._spend: dict[str, Spend] = {}
        self._charges: dict[str, int] = {}
        """Each key's count of charges when its spend was read."""
        self._held_usd: dict[str, float] = {}
        self._heartbeat_due = 0.0

    def __call__(self, rates: Mapping[str, RateClaim], budgets: Mapping[str, BudgetClaim]) -> News:
        held_usd = {name: claim.held_usd for name, claim in budgets.items() if claim.held_usd}
        asking = rates.keys() | {name for name, claim in budgets.items() if claim.wanted_usd}
        writes = asking or held_usd != self._held_usd or time.monotonic() >= self._heartbeat_due
        with self._store.writing() if writes else self._store.engine.connect() as connection:
            if asking:
                touch_keys(connection, asking, charged=False)
            now = portable.clock(connection)
            # Holds before spend: a Router lowers its hold only after shipping, so nothing falls between.
            others, held_elsewhere_usd = self._others(connection, now)
            changed = self._changed(connection, rates.keys() | budgets.keys())
            spend = self._changed_spend(connection, changed)

            refill_s = {row.key_name: row.rate_full_at - now for row in changed if row.rate_full_at > now}
            turns = self._take_turns(connection, rates, refill_s, now)
            reservations = {}
            for name, (budget, own_usd, wanted_usd) in budgets.items():
                spent_usd = (spend.get(name) or self._spend.get(name, Spend())).usd(budget.per, time.time())
                left_usd = budget.usd - spent_usd - held_elsewhere_usd.get(name, 0) - own_usd
                if granted := fitting(wanted_usd, left_usd):
                    reservations[name], held_usd[name] = len(granted), own_usd + sum(granted)
            if writes:
                self._publish(connection, held_usd, now)

        if writes:
            self._held_usd, self._heartbeat_due = held_usd, time.monotonic() + _HEARTBEAT_S
        self._read_at = now
        self._spend |= spend
        self._charges |= {row.key_name: row.charges for row in changed}
        return News(others + 1, refill_s, spend, held_elsewhere_usd, turns, reservations)

    def _others(self, connection: sql.Connection, now: float) -> tuple[int, dict[str, float]]:
        """How many other Routers are alive, and what they hold of each budget."""
        c = tables.routers.c
        query = sql.select(c.held_usd).where(c.id != self._id, c.seen_at > now - _PRESUMED_DEAD_S)
        others = connection.scalars(query).all()
        held_usd: dict[str, float] = defaultdict(float)
        for holds in others:
            for name, usd in msgspec.json.decode(holds).items():
                held_usd[name] += usd
        return len(others), held_usd

    def _changed(self, connection: sql.Connection, active: set[str]) -> list[sql.Row[Any]]:
        c, query = tables.key_activity.c, sql.select(tables.key_activity)
        if self._read_at is not None:
            recent = c.changed_at > self._read_at - _OVERLAP_S
            query = query.where(recent | c.key_name.in_(active) if active else recent)
        return list(connection.execute(query))

    def _changed_spend(self, connection: sql.Connection, changed: list[sql.Row[Any]]) -> dict[str, Spend]:
        if self._read_at is None:
            return read_spend(connection, None, time.time())
        charged = [row.key_name for row in changed if row.charges != self._charges.get(row.key_name, 0)]
        return read_spend(connection, charged, time.time()) if charged else {}

    def _take_turns(
        self,
        connection: sql.Connection,
        rates: Mapping[str, RateClaim],
        refill_s: dict[str, float],
        now: float,
    ) -> dict[str, int]:
        """Adds the turns taken and granted to `refill_s` and to the database."""
        granted = {}
        for name, (taken_s, turn_s, wanted) in rates.items():
            used_s = refill_s.get(name, 0) + taken_s
            granted[name] = min(wanted, max(int((MINUTE_S - used_s) / turn_s), 0))
            refill_s[name] = used_s + granted[name] * turn_s
        if rates:
            table = tables.key_activity
            rows = [{"name": name, "rate_full_at": now + refill_s[name]} for name in rates]
            connection.execute(table.update().where(table.c.key_name == sql.bindparam("name")), rows)
        return granted

    def _publish(self, connection: sql.Connection, held_usd: dict[str, float], now: float) -> None:
        table = tables.routers
        row = {"seen_at": now, "held_usd": msgspec.json.encode(held_usd).decode()}
        if not connection.execute(table.update().where(table.c.id == self._id), row).rowcount:
            connection.execute(table.delete().where(table.c.seen_at < now - _PRESUMED_DEAD_S))
            connection.execute(table.insert(), {"id": self._id, **row})

    def leave(self) -> None:
        with self._store.writing() as connection:
            connection.execute(tables.routers.delete().where(tables.routers.c.id == self._id))
