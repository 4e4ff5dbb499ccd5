"""Finding requests, a page at a time, newest first."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sql

from serve_app.ledger import portable, tables
from serve_app.providers.pairs import Pair

MOST_OPENED = 20_000
"""How many rows one search may open for what the index does not hold. The next page goes on from there."""

_c = tables.requests.c
_INDEXED = {
    "kind": _c.kind,
    "outcome": _c.outcome,
    "key": _c.key_name,
    "model": _c.served_by,
    "user": _c.end_user,
    "session": _c.session,
}
FILTERS = (*_INDEXED, "tag", "gate", "error", "min_s", "min_usd")
"""`tag` is `NAME=VALUE`, or a name alone. The last two are numbers."""

Cursor = tuple[float, str]
"""The time and the id of the last row that a search has looked at."""


class Found(NamedTuple):
    rows: list[Any]
    rest: Cursor | None


def _holds(column: sql.Column[str], name: str, value: str | None, dialect: str) -> sql.ColumnElement[bool]:
    """Whether the JSON in a column has this field."""
    field = msgspec.json.encode({name: value or ""}).decode()
    return portable.contains(dialect, column, field[1:-1] if value else field[1:-2])


def _by_index(filters: Mapping[str, str], dialect: str) -> Iterator[sql.ColumnElement[bool]]:
    yield from (column == filters[name] for name, column in _INDEXED.items() if name in filters)
    if "tag" in filters:
        name, _, value = filters["tag"].partition("=")
        yield _holds(_c.tags, name.strip(), value.strip(), dialect)


def _by_row(filters: Mapping[str, str], dialect: str) -> Iterator[sql.ColumnElement[bool]]:
    yield from (
        _holds(_c.receipt, name, filters[name], dialect) for name in ("gate", "error") if name in filters
    )
    for name, column in (("min_s", _c.duration_s), ("min_usd", _c.cost_usd)):
        if name in filters:
            yield column >= float(filters[name])


def _newest(table: sql.Table, since: float, before: Cursor | None) -> sql.Select[Any, Any]:
    c = table.c
    query = sql.select(c.at, c.id).where(c.at >= since).order_by(c.at.desc(), c.id.desc())
    return query.where(sql.tuple_(c.at, c.id) < before) if before else query


def search(
    connection: sql.Connection, filters: Mapping[str, str], since: float, before: Cursor | None, count: int
) -> Found:
    dialect = connection.dialect.name
    candidates = _newest(tables.requests, since, before).where(*_by_index(filters, dialect))
    by_row = list(_by_row(filters, dialect))
    picked = candidates.limit(MOST_OPENED if by_row else count + 1).subquery()
    query = sql.select(tables.requests).join(picked, picked.c.id == _c.id).where(*by_row)
    rows = connection.execute(query.order_by(picked.c.at.desc(), picked.c.id.desc()).limit(count + 1)).all()
    if len(rows) > count:
        return Found(list(rows[:count]), (rows[count - 1].at, rows[count - 1].id))
    edge = connection.execute(candidates.offset(MOST_OPENED - 1).limit(2)).all() if by_row else []
    return Found(list(rows), (edge[0].at, edge[0].id) if len(edge) == 2 else None)


def worse_answers(
    connection: sql.Connection, kinds: Collection[str], since: float, before: Cursor | None, count: int
) -> Found:
    """Shadows and audits in which the judge preferred the strong model's answer. With no `kinds`, of all."""
    c = tables.side_runs.c
    query = (
        _newest(tables.side_runs, since, before)
        .add_columns(c.kind, c.purpose, c.outcome, c.pair)
        .where(tables.IS_WORSE)
    )
    rows = connection.execute((query.where(c.kind.in_(kinds)) if kinds else query).limit(count + 1)).all()
    return Found(list(rows[:count]), (rows[count - 1].at, rows[count - 1].id) if len(rows) > count else None)


def stored_pair(connection: sql.Connection, request_id: str) -> Pair | None:
    c = tables.side_runs.c
    line = connection.scalar(sql.select(c.pair).where(c.id == request_id))
    return msgspec.json.decode(line, type=Pair) if line else None
