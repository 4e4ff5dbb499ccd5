"""A page of the keys, users, sessions or tag values that spent most, worked out in the database."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sql

from serve_app.config.settings import Settings
from serve_app.ledger import portable, tables
from serve_app.ledger.keys.changes import IS_LATEST
from serve_app.ledger.limits.spend import period_of, read_spend
from serve_app.ledger.totals import DAY_S, KEY_SPEND
from serve_app.reports.sums import Steps

ORDERS = ("cost", "saved", "requests", "name")
NEARLY_SPENT = 0.9
"""Of a budget."""

_c = tables.group_totals.c


class Spender(NamedTuple):
    name: str
    requests: int
    cost_usd: float
    baseline_usd: float


def _sums(rows: Any) -> list[sql.Label[Any]]:
    count = sql.cast(sql.func.sum(rows.requests), sql.BigInteger).label("requests")
    return [count, *(sql.func.sum(rows[name]).label(name) for name in ("cost_usd", "baseline_usd"))]


def _spenders(dimension: str, since: float) -> sql.Select[Any]:
    query = sql.select(_c.value.label("name"), *_sums(_c)).where(_c.dimension == dimension, _c.start >= since)
    return query.group_by(_c.value)


def _page(
    connection: sql.Connection, spenders: sql.Select[Any], word: str, order: str, rows: range
) -> list[Spender]:
    c = spenders.selected_columns
    first = {
        "cost": -c.cost_usd,
        "saved": c.cost_usd - c.baseline_usd,
        "requests": -c.requests,
        "name": c.name,
    }
    if word:
        spenders = spenders.where(c.name.icontains(word, autoescape=True))
    query = spenders.order_by(first[order], c.name).offset(rows.start).limit(len(rows))
    return list(map(Spender._make, connection.execute(query)))


def top_groups(
    connection: sql.Connection, dimension: str, since: float, word: str, order: str, rows: range
) -> list[Spender]:
    """Those whose name holds `word`."""
    return _page(connection, _spenders(dimension, since), word, order, rows)


def top_keys(
    connection: sql.Connection,
    in_config: Iterable[str],
    only: list[str] | None,
    since: float,
    word: str,
    order: str,
    rows: range,
) -> list[Spender]:
    """Likewise, with the keys that spent nothing. `only` narrows them to some names."""
    made, nothing = tables.key_changes.c, [sql.literal_column("0", sql.Integer)] * 3
    parts = [_spenders("key", since), sql.select(made.name, *nothing).where(made.action == "created")]
    if names := [(name,) for name in in_config]:
        listed = sql.values(sql.column("name", sql.Text)).data(names).cte("in_config")
        parts.append(sql.select(listed.c.name, *nothing))
    both = sql.union_all(*parts).subquery().c
    keys = sql.select(both.name, *_sums(both)).group_by(both.name)
    return _page(connection, keys if only is None else keys.where(both.name.in_(only)), word, order, rows)


def all_groups(connection: sql.Connection, dimension: str, since: float) -> Spender:
    """The requests that have any value in this dimension."""
    sums = connection.execute(
        sql.select(*_sums(_c)).where(_c.dimension == dimension, _c.start >= since)
    ).one()
    return Spender(dimension, *(amount or 0 for amount in sums))


def days_of(
    connection: sql.Connection, dimension: str, name: str, since: int, now: float
) -> tuple[Steps, list[Spender]]:
    """One spender over time."""
    own = (_c.dimension == dimension, _c.value == name, _c.start >= since)
    first = connection.scalar(sql.select(sql.func.min(_c.start)).where(*own)) or int(now)
    steps = Steps.of_days(max(since, min(first, int(now) - 6 * DAY_S)), now)
    start = steps.start_of(_c.start)
    found = {
        at: sums
        for at, *sums in connection.execute(sql.select(start, *_sums(_c)).where(*own).group_by(start))
    }
    return steps, [Spender(name, *found.get(at, (0, 0, 0))) for at in steps.starts]


def spend_by_kind(connection: sql.Connection, key_name: str, since: float) -> dict[str, float]:
    c = tables.totals.c
    query = sql.select(c.kind, sql.func.sum(c.value)).where(
        c.measure == KEY_SPEND, c.label == key_name, c.start >= since
    )
    return dict(connection.execute(query.group_by(c.kind)).all())


def keys_near_their_budget(connection: sql.Connection, settings: Settings, now: float) -> list[str]:
    """Those that have used nearly all of their present day's or month's budget."""
    made, totals, activity = tables.key_changes.c, tables.totals.c, tables.key_activity.c
    per, usd = (
        portable.json_text(connection.dialect.name, made.settings, "budget", name) for name in ("per", "usd")
    )
    this_month = period_of("month", now)[0]
    start = sql.case((per == "day", period_of("day", now)[0]), else_=this_month)
    spent = sql.select(sql.func.sum(totals.value)).where(
        totals.measure == KEY_SPEND,
        totals.label == made.name,
        totals.start >= sql.cast(start, sql.BigInteger),
    )
    is_active = made.name.in_(sql.select(activity.key_name).where(activity.changed_at >= this_month))
    is_near = spent.scalar_subquery() >= sql.cast(usd, sql.Double) * NEARLY_SPENT
    names = connection.scalars(
        sql.select(made.name).where(is_active, IS_LATEST, made.action != "revoked", is_near)
    )
    budgets = {name: key.budget for name, key in settings.keys.items() if key.budget}
    in_config = (
        name
        for name, spend in read_spend(connection, budgets, now).items()
        if spend.usd(budgets[name].per, now) >= budgets[name].usd * NEARLY_SPENT
    )
    return sorted({*in_config, *(name for name in names if name not in settings.keys)})
