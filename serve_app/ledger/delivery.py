"""Putting a spool's lines in the database, so that one bad line holds up no other."""

from collections.abc import Iterable
from itertools import islice

from sqlalchemy.exc import OperationalError

from serve_app.ledger.records import Record, RequestRecord, SideRun, cut_off, decode, new_request_id
from serve_app.ledger.store import Store

_BATCH_RECORDS = 1000
_LIMIT_EXCEEDED = "54"
"""PostgreSQL's class of errors for a value that is too large, which its driver counts as operational."""


def deliver(store: Store, lines: Iterable[bytes]) -> list[bytes]:
    """Returns the lines that can never go in. Raises if the fault is the database's."""
    lines, refused = iter(lines), []
    while batch := list(islice(lines, _BATCH_RECORDS)):
        if not _went_in(store, batch):
            refused += _refused_among(store, batch)
    return refused


def _plain_records() -> list[Record]:
    receipt = cut_off(new_request_id(), "", "default", ())
    return [RequestRecord(0, "", "", receipt, 500, 0), SideRun(0, "", "", receipt, "audit", 0)]


def _went_in(store: Store, lines: list[bytes]) -> bool:
    try:
        store.add(list(map(decode, lines)))
    except Exception as error:
        state = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
        if isinstance(error, OperationalError) and not state.startswith(_LIMIT_EXCEEDED):
            raise
        # The lines are to blame only if plain records can go in.
        store.rehearse(_plain_records())
        return False
    return True


def _refused_among(store: Store, lines: list[bytes]) -> list[bytes]:
    """Of lines that failed together, found by halves."""
    if len(lines) == 1:
        return [] if _went_in(store, lines) else lines
    halves = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    return [line for half in halves if not _went_in(store, half) for line in _refused_among(store, half)]
