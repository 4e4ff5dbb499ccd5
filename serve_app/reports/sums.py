"""Reading the ledger's running totals."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import sqlalchemy as sql

from serve_app.ledger import tables
from serve_app.ledger.totals import DAY_S, HOUR_S, KEPT_S, KEY_REQUESTS, KEY_SPEND, MINUTE_S, SPEND
from serve_app.reports.periods import Period

Sums = dict[str, dict[str, float]]
"""Amounts by measure and label."""

_MOST_STEPS = 120
_FEWEST_MINUTES = 30


def no_sums() -> Sums:
    return defaultdict(dict)


def distinct(connection: sql.Connection, column: sql.Column[str]) -> Iterator[str]:
    """Of the first column of an index. It hops from each value to the next, where `DISTINCT` would read every row."""
    value = ""
    while (
        value := connection.scalar(sql.select(column).where(column > value).order_by(column).limit(1)) or ""
    ):
        yield value


def measures_by_kind(connection: sql.Connection) -> set[str]:
    return set(distinct(connection, tables.totals.c.measure)) - {KEY_SPEND, KEY_REQUESTS}


def _rows(
    step_s: int, since: int, measures: Collection[str], kind: str | None
) -> tuple[sql.Table, sql.ColumnElement[bool]]:
    """The table that has sums of this step, and which of its rows are wanted."""
    table = tables.totals if step_s >= DAY_S else tables.recent_totals
    own = tables.IS_OF_A_KIND if table is tables.totals else table.c.step_s == step_s
    wanted = sql.and_(own, table.c.start >= since, table.c.measure.in_(measures))
    return table, wanted if kind is None else wanted & (table.c.kind == kind)


def sums_by_kind(
    connection: sql.Connection, period: Period, measures: Collection[str], kind: str | None = None
) -> dict[str, Sums]:
    table, wanted = _rows(period.step_s, period.since, measures, kind)
    groups = (table.c.measure, table.c.kind, table.c.label)
    sums: dict[str, Sums] = defaultdict(no_sums)
    for measure, name, label, value in connection.execute(
        sql.select(*groups, sql.func.sum(table.c.value)).where(wanted).group_by(*groups)
    ):
        sums[name][measure][label] = value
    return sums


def added_up(many: Collection[Sums]) -> Sums:
    whole = no_sums()
    for sums in many:
        for measure, amounts in sums.items():
            for label, amount in amounts.items():
                whole[measure][label] = whole[measure].get(label, 0) + amount
    return whole


def sums_by_key(connection: sql.Connection, measure: str, since: float) -> dict[str, float]:
    """Over all kinds, which an index gives without sorting, however many keys there are."""
    c = tables.totals.c
    query = sql.select(c.label, sql.func.sum(c.value)).where(c.measure == measure, c.start >= since)
    return dict(connection.execute(query.group_by(c.label)).all())


def first_hour(connection: sql.Connection, since: int = 0) -> int | None:
    """The start of the first in which anything was recorded."""
    c = tables.totals.c
    first: int | None = connection.scalar(
        sql.select(c.start).where(c.measure == SPEND, c.start >= since).order_by(c.start).limit(1)
    )
    return first


def lacks_requests(connection: sql.Connection, period: Period) -> bool:
    """Whether the period has requests from before sums of its step were kept, as it does after an upgrade."""
    if period.step_s == DAY_S:
        return False
    c, at = tables.recent_totals.c, tables.requests.c.at
    first = connection.scalar(sql.select(c.start).where(c.step_s == period.step_s).order_by(c.start).limit(1))
    return bool(
        connection.scalar(sql.select(sql.exists().where(at >= period.since, at < (first or period.now + 1))))
    )


class Steps(NamedTuple):
    """A period, cut up for a chart."""

    step_s: int
    starts: range

    @classmethod
    def between(cls, first: int, now: float, step_s: int) -> "Steps":
        return cls(step_s, range(first - first % step_s, int(now) + 1, step_s))

    @classmethod
    def of_days(cls, first: int, now: float) -> "Steps":
        first -= first % DAY_S
        step_s = DAY_S * (max(int(now) - first, 0) // DAY_S // _MOST_STEPS + 1)
        return cls(step_s, range(first, int(now) + 1, step_s))

    def start_of(self, column: sql.Column[int]) -> sql.ColumnElement[int]:
        first, step_s = (
            sql.literal_column(str(int(n)), sql.BigInteger) for n in (self.starts.start, self.step_s)
        )
        return column - (column - first) % step_s


def steps_of(connection: sql.Connection, period: Period) -> Steps:
    """The finest that cover the period's traffic, so that a new gateway's chart is more than one bar."""
    now = period.now
    if period.step_s != DAY_S:
        return Steps.between(period.since, now, period.step_s)
    first = first_hour(connection, period.since) or int(now)
    for step_s in (MINUTE_S, HOUR_S):
        finer = Period(step_s, (int(now) - first) // step_s + 1, now)
        if now - first <= KEPT_S[step_s] and not lacks_requests(connection, finer):
            return Steps.between(
                max(min(first, int(now) - _FEWEST_MINUTES * MINUTE_S), period.since), now, step_s
            )
    return Steps.of_days(first, now)


def sums_by_step(
    connection: sql.Connection, steps: Steps, measures: Collection[str], kind: str | None = None
) -> list[Sums]:
    table, wanted = _rows(steps.step_s, steps.starts.start, measures, kind)
    groups = (table.c.measure, table.c.label, steps.start_of(table.c.start))
    sums: dict[int, Sums] = defaultdict(no_sums)
    for measure, label, start, value in connection.execute(
        sql.select(*groups, sql.func.sum(table.c.value)).where(wanted).group_by(*groups)
    ):
        sums[start][measure][label] = value
    return [sums[start] for start in steps.starts]


def spend_by_hour(connection: sql.Connection, since: float) -> list[tuple[int, str, float]]:
    c = tables.totals.c
    query = sql.select(c.start, c.label, sql.func.sum(c.value)).group_by(c.start, c.label)
    rows = connection.execute(query.where(c.measure == SPEND, c.start >= since).order_by(c.start))
    return [(start, label, value) for start, label, value in rows]
