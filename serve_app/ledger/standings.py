"""Each kind's standing, the examples behind it, and the record of its changes."""

import time
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import sqlalchemy as sql

from serve_app.core.standing import Example, Standing
from serve_app.ledger import portable, tables
from serve_app.ledger.records import Record, SideRun
from serve_app.ledger.totals import MINUTE_S

_BATCH = 500
_EXAMPLES_KEPT = 20_000
_FIT_LEASE_S = 120


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def add_examples(connection: sql.Connection, records: Iterable[Record]) -> None:
    """They wait, unnumbered, for a Router that serves their terms to count them."""
    rows = [
        {
            "id": record.receipt.request_id,
            "at": record.at,
            "kind": record.receipt.kind,
            "terms": example.terms,
            "prompt": example.lineage[-1],
            "session": example.session,
            "example": _json(example),
        }
        for record in records
        if isinstance(record, SideRun) and (example := record.example)
    ]
    if rows:
        connection.execute(portable.insert(connection, tables.examples).on_conflict_do_nothing(), rows)


class Place(NamedTuple):
    kind: str
    terms: str

    def within(self, table: sql.Table) -> sql.ColumnElement[bool]:
        return (table.c.kind == self.kind) & (table.c.terms == self.terms)


def versions(connection: sql.Connection, places: Collection[Place]) -> dict[Place, int]:
    c = tables.standings.c
    query = sql.select(c.kind, c.terms, c.version).where(c.terms.in_({place.terms for place in places}))
    return {Place(kind, terms): version for kind, terms, version in connection.execute(query)}


def with_new_examples(connection: sql.Connection, places: Collection[Place]) -> set[Place]:
    c = tables.examples.c
    waiting = c.terms.in_({place.terms for place in places}) & c.number.is_(None)
    return {Place(*row) for row in connection.execute(sql.select(c.kind, c.terms).where(waiting).distinct())}


class StandingRow:
    """One standing. To change it, `read` it with a lock first, in the same transaction."""

    def __init__(self, connection: sql.Connection, place: Place, now: float | None = None) -> None:
        self._connection = connection
        self._now = now or time.time()
        self._place = place

    def create(self, first: Standing) -> None:
        row = {**self._place._asdict(), "version": 0, "fitting_until": 0, "standing": _json(first)}
        insert = portable.insert(self._connection, tables.standings).on_conflict_do_nothing()
        if self._connection.execute(insert.returning(tables.standings.c.kind), row).first():
            self.record_change(first.state, first.reason)

    def last_terms(self) -> str | None:
        """Those under which the kind's state last changed."""
        c = tables.state_changes.c
        latest = sql.select(c.terms).where(c.kind == self._place.kind).order_by(c.id.desc()).limit(1)
        terms: str | None = self._connection.scalar(latest)
        return terms

    def read(self, *, lock: bool = False) -> Standing | None:
        query = sql.select(tables.standings.c.standing).where(self._place.within(tables.standings))
        stored = self._connection.scalar(query.with_for_update() if lock else query)
        return msgspec.json.decode(stored, type=Standing) if stored else None

    def write(self, standing: Standing) -> None:
        table = tables.standings
        update = table.update().where(self._place.within(table))
        self._connection.execute(update.values(standing=_json(standing), version=table.c.version + 1))
        loss = {"loss": _json(standing.loss)}
        minute = {**self._place._asdict(), "start": int(self._now) // MINUTE_S * MINUTE_S}
        insert = portable.insert(self._connection, tables.loss_history)
        self._connection.execute(
            insert.on_conflict_do_update(index_elements=list(minute), set_=loss), minute | loss
        )

    def record_change(self, state: str, reason: str) -> None:
        row = {**self._place._asdict(), "at": self._now, "state": state, "reason": reason}
        self._connection.execute(tables.state_changes.insert(), row)

    def _counted(self, column: sql.Column[int], digests: set[int], after: int) -> set[int]:
        """Those of the digests that an example numbered `after` this has in this column."""
        listed, table = sorted(digests), tables.examples
        query = sql.select(column).distinct().where(self._place.within(table), table.c.number > after)
        batches = (listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH))
        return {
            found for batch in batches for found in self._connection.scalars(query.where(column.in_(batch)))
        }

    def new_examples(self, after: int) -> dict[str, Example]:
        """By request id, oldest first, each marked if its prompt or conversation is in one numbered `after` this."""
        table = tables.examples
        here = self._place.within(table)
        waiting = sql.select(table.c.id, table.c.example).where(here, table.c.number.is_(None))
        rows = self._connection.execute(waiting.order_by(table.c.at).limit(_BATCH))
        examples = {id_: msgspec.json.decode(stored, type=Example) for id_, stored in rows}
        seen = self._counted(
            table.c.prompt, {d for example in examples.values() for d in example.lineage}, after
        )
        seen |= self._counted(
            table.c.session, {e.session for e in examples.values() if e.session is not None}, after
        )
        for example in examples.values():
            example.note_if_repeat(seen)
        return examples

    def number_examples(self, counted: Sequence[tuple[str, int, Example]], dropped: Sequence[str]) -> None:
        table = tables.examples
        if counted:
            rows = [
                {"of": id_, "number": number, "example": _json(example)} for id_, number, example in counted
            ]
            self._connection.execute(table.update().where(table.c.id == sql.bindparam("of")), rows)
            old = table.c.number <= counted[-1][1] - _EXAMPLES_KEPT
            self._connection.execute(table.delete().where(self._place.within(table), old))
        if dropped:
            self._connection.execute(table.delete().where(table.c.id.in_(dropped)))

    def latest_examples(self, count: int) -> list[Example]:
        c = tables.examples.c
        query = sql.select(c.example).where(self._place.within(tables.examples), c.number > 0)
        stored = self._connection.scalars(query.order_by(c.number.desc()).limit(count))
        return [msgspec.json.decode(each, type=Example) for each in stored][::-1]

    def claim_fit(self) -> bool:
        """One Router fits at a time. If it dies, another may after a while."""
        table, now = tables.standings, portable.clock(self._connection)
        free = self._place.within(table) & (table.c.fitting_until < now)
        claim = table.update().where(free).values(fitting_until=now + _FIT_LEASE_S)
        return bool(self._connection.execute(claim).rowcount)

    def release_fit(self) -> None:
        table = tables.standings
        self._connection.execute(table.update().where(self._place.within(table)).values(fitting_until=0))
