"""Reading the ledger's rows for people."""

from collections.abc import Iterator
from typing import Any

import msgspec
import sqlalchemy as sql

from serve_app.ledger import tables
from serve_app.ledger.store import Store


def _rows(store: Store, query: sql.Select[Any]) -> list[dict[str, Any]]:
    with store.engine.connect() as connection:
        rows = [dict(row) for row in connection.execute(query).mappings()]
    for row in rows:
        row["receipt"] = msgspec.json.decode(row["receipt"])
        if "tags" in row:
            row |= {"user": row.pop("end_user"), "tags": msgspec.json.decode(row["tags"] or "{}")}
    return rows


def recent_requests(store: Store, count: int) -> list[dict[str, Any]]:
    return _rows(store, sql.select(tables.requests).order_by(tables.requests.c.at.desc()).limit(count))


def find_request(store: Store, request_id: str) -> dict[str, Any] | None:
    """A request's row, with its shadow or audit under `side_run`."""
    if not request_id.isprintable():
        return None
    side = tables.side_runs
    side_runs = _rows(
        store, sql.select(*(c for c in side.c if c.name != "pair")).where(side.c.id == request_id)
    )
    for side_run in side_runs:
        side_run["verdicts"] = msgspec.json.decode(side_run["verdicts"] or "[]")
    for row in _rows(store, sql.select(tables.requests).where(tables.requests.c.id == request_id)):
        with store.engine.connect() as connection:
            good = connection.scalar(
                sql.select(tables.feedback.c.good).where(tables.feedback.c.id == request_id)
            )
        return {**row, "side_run": side_runs[0] if side_runs else None, "good": good}
    return None


def _labelled(line: str, outcome: str, good: bool) -> str:
    """Feedback speaks of the answer that the caller got."""
    pair = msgspec.json.decode(line)
    hints = outcome != "small" and pair.get("hints")  # An audit may try a hint that nobody was served.
    served = [pair["strong"]] if outcome == "large" else hints or [pair["cheap"]]
    served[0]["correct"] = good
    return msgspec.json.encode(pair).decode()


def stored_pairs(store: Store, kind: str) -> Iterator[str]:
    c, said = tables.side_runs.c, tables.feedback.c
    query = sql.select(c.pair, said.outcome, said.good).outerjoin(tables.feedback, said.id == c.id)
    query = query.where(c.kind == kind, c.pair.is_not(None)).order_by(c.at)
    with store.engine.connect() as connection:
        for line, outcome, good in connection.execution_options(yield_per=500).execute(query):
            yield line if good is None else _labelled(line, outcome, good)
