"""What each key has spent in the present day and month, by the ledger's totals."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sql

from serve_app.ledger import portable, tables
from serve_app.ledger.totals import DAY_S, KEY_SPEND


def period_of(per: str, now: float) -> tuple[float, float]:
    """The start and end of the UTC day or month that holds `now`."""
    day = now // DAY_S * DAY_S
    return (day, day + DAY_S) if per == "day" else _month_of(day)


@lru_cache(maxsize=2)
def _month_of(day: float) -> tuple[float, float]:
    start = datetime.fromtimestamp(day, UTC).replace(day=1)
    return start.timestamp(), (start + timedelta(days=32)).replace(day=1).timestamp()


class Spend(NamedTuple):
    at: float = 0
    day_usd: float = 0
    month_usd: float = 0

    def usd(self, per: str, now: float) -> float:
        """Nothing, once the period in which it was read is over."""
        if self.at < period_of(per, now)[0]:
            return 0
        return self.day_usd if per == "day" else self.month_usd


def read_spend(connection: sql.Connection, key_names: Collection[str] | None, now: float) -> dict[str, Spend]:
    """Of the keys named, or of all."""
    c = tables.totals.c
    today = sql.case((c.start >= period_of("day", now)[0], c.value), else_=0.0)
    query = sql.select(c.label, sql.func.sum(today), sql.func.sum(c.value)).group_by(c.label)
    query = query.where(c.measure == KEY_SPEND, c.start >= period_of("month", now)[0])
    if key_names is not None:
        query = query.where(c.label.in_(key_names))
    return {name: Spend(now, day_usd, month_usd) for name, day_usd, month_usd in connection.execute(query)}


def has_ever_spent(connection: sql.Connection, key_name: str) -> bool:
    c = tables.totals.c
    return bool(
        connection.scalar(sql.select(sql.exists().where(c.measure == KEY_SPEND, c.label == key_name)))
    )


def touch_keys(connection: sql.Connection, key_names: Iterable[str], *, charged: bool) -> None:
    """Mark keys as changed, so that every Router reads them again, and lock them until the commit."""
    table, now = tables.key_activity, portable.clock(connection)
    insert = portable.insert(connection, table)
    changes = {"changed_at": now, "charges": table.c.charges + int(charged)}
    # Sorted, so that two Routers lock rows in the same order.
    rows = [
        {"key_name": name, "changed_at": now, "charges": int(charged), "rate_full_at": 0}
        for name in sorted(key_names)
    ]
    connection.execute(insert.on_conflict_do_update(index_elements=["key_name"], set_=changes), rows)
