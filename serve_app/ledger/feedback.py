"""What callers say of the answers that they got."""

import time
from collections import defaultdict
from typing import Any, NamedTuple

import sqlalchemy as sql

from serve_app.core.receipt import CHEAP_OUTCOMES
from serve_app.ledger import portable, tables

_SIDES = {**dict.fromkeys(CHEAP_OUTCOMES, "cheap"), "large": "strong"}


class Feedback(NamedTuple):
    """On one side's answers."""

    answers: int = 0
    good: int = 0
    bad: int = 0


def request_row(connection: sql.Connection, request_id: str) -> sql.Row[*tuple[Any, ...]] | None:
    c = tables.requests.c
    return connection.execute(
        sql.select(c.id, c.at, c.key_name, c.kind, c.outcome).where(c.id == request_id)
    ).first()


def put_feedback(
    connection: sql.Connection, request: sql.Row[*tuple[Any, ...]], key_name: str, good: bool
) -> None:
    """The latest word on a request stands. It is dated with the request, so that shares are of the same answers."""
    said = {"good": good, "given_by": key_name, "given_at": time.time()}
    row = {"id": request.id, "at": request.at, "kind": request.kind, "outcome": request.outcome, **said}
    insert = portable.insert(connection, tables.feedback)
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=said), row)


def feedback_by_side(connection: sql.Connection, since: float) -> dict[str, dict[str, Feedback]]:
    """For each kind that has any, on its `cheap` and its `strong` answers. `since` is the start of a day."""
    f, t = tables.feedback.c, tables.totals.c
    said = sql.select(f.kind, f.outcome, f.good, sql.func.count()).where(f.at >= since, f.outcome.in_(_SIDES))
    counts: dict[tuple[str, str, str], int] = defaultdict(int)
    for kind, outcome, good, count in connection.execute(said.group_by(f.kind, f.outcome, f.good)):
        counts[kind, _SIDES[outcome], "good" if good else "bad"] += count
    if not (kinds := {kind for kind, _, _ in counts}):
        return {}
    served = sql.select(t.kind, t.label, t.value).where(
        t.measure == "outcome", t.label.in_(_SIDES), t.start >= since
    )
    for kind, outcome, count in connection.execute(served):
        counts[kind, _SIDES[outcome], "answers"] += int(count)
    return {
        kind: {
            side: Feedback(*(counts[kind, side, name] for name in Feedback._fields))
            for side in ("cheap", "strong")
        }
        for kind in kinds
    }
