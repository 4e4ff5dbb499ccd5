"""Writing to the ledger's database, and reading back what Routers need from it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

from serve_app.cascade.evidence import Evidence
from serve_app.core.errors import UserError
from serve_app.ledger import tables
from serve_app.ledger.location import is_sqlite
from serve_app.ledger.records import Record, RequestRecord, SideRun
from serve_app.ledger.totals import KEY_SPEND, sum_up

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x68696E74
_PRUNE_BATCH = 5000
# Each count of rows is a statement of its own, which the driver compiles and keeps with its values.
_ROWS_PER_INSERT = 32
_POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _row(record: Record) -> dict[str, Any]:
    receipt = record.receipt
    row = {
        "id": receipt.request_id,
        "at": record.at,
        "key_name": record.key_name,
        "kind": receipt.kind,
        "outcome": receipt.outcome,
        "receipt": _json(receipt),
    }
    if isinstance(record, SideRun):
        return row | {name: getattr(record, name) for name in ("purpose", "spent_usd", "agreed", "pair")}
    from_receipt = ("bucket", "served_by", "trace_id", "cost_usd", "baseline_usd", "estimated")
    row |= {name: getattr(receipt, name) for name in from_receipt}
    return row | {"status": record.status, "duration_s": record.duration_s}


def _use_write_ahead_log(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")


class Store:
    def __init__(self, url: str) -> None:
        self._is_sqlite = is_sqlite(url)
        # No implicit transactions in SQLite: `_writing` starts them with the lock it needs.
        options = {"timeout": 10, "isolation_level": None} if self._is_sqlite else _POSTGRES_OPTIONS
        self.engine = sql.create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)
        self._insert: Any = sqlite.insert if self._is_sqlite else postgresql.insert
        self._migrated = False
        if self._is_sqlite:
            sql.event.listen(self.engine, "connect", _use_write_ahead_log)

    @contextmanager
    def _writing(self) -> Iterator[sql.Connection]:
        with self.engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def open(self) -> None:
        """Reach the database, and bring its tables up to this release's."""
        with self.engine.connect() as connection:
            if self._migrated:
                return
            exists = sql.inspect(connection).has_table("alembic_version")
            found = connection.scalar(sql.text("SELECT version_num FROM alembic_version")) if exists else None
        # Migrations only add, so a release that is rolled back can use its successor's tables.
        if (found or "") < max(path.name[:4] for path in _MIGRATIONS.glob("versions/*.py")):
            self._migrate()
        self._migrated = True

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        with self._writing() as connection:
            if not self._is_sqlite:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def add(self, records: Sequence[Record]) -> None:
        """Store records once, however often they are offered."""
        with self._writing() as connection:
            new: list[Record] = []
            for table, record_type in ((tables.requests, RequestRecord), (tables.side_runs, SideRun)):
                by_id = {r.receipt.request_id: r for r in records if isinstance(r, record_type)}
                insert = self._insert(table).on_conflict_do_nothing().returning(table.c.id)
                rows, stored = map(_row, by_id.values()), set[str]()
                while page := list(islice(rows, _ROWS_PER_INSERT)):
                    stored.update(connection.scalars(insert, page))
                new += [record for id_, record in by_id.items() if id_ in stored]
            if new:
                self._add_totals(connection, new)
                self._add_evidence(connection, new)

    def _add_totals(self, connection: sql.Connection, records: Iterable[Record]) -> None:
        totals = tables.totals
        insert = self._insert(totals)
        upsert = insert.on_conflict_do_update(
            index_elements=list(totals.primary_key), set_={"value": totals.c.value + insert.excluded.value}
        )
        # Sorted, here and below, so that two shippers lock rows in the same order.
        rows = [
            {
                "measure": measure,
                "start": start,
                "kind": kind,
                "label": label.replace("\0", ""),
                "value": value,
            }
            for (measure, start, kind, label), value in sorted(sum_up(records).items())
        ]
        connection.execute(upsert, rows)

    def _add_evidence(self, connection: sql.Connection, records: list[Record]) -> None:
        table = tables.evidence
        groups = defaultdict(list)
        for record in records:
            groups[record.receipt.kind, record.fingerprint].append(record)
        for (kind, fingerprint), group in sorted(groups.items()):
            row = {"kind": kind, "fingerprint": fingerprint, "state": "{}"}
            connection.execute(self._insert(table).on_conflict_do_nothing(), row)
            this = (table.c.kind == kind) & (table.c.fingerprint == fingerprint)
            state = connection.execute(sql.select(table.c.state).where(this).with_for_update()).scalar_one()
            evidence = msgspec.json.decode(state, type=Evidence)
            for record in group:
                if isinstance(record, RequestRecord) or record.purpose == "shadow":
                    evidence.observe(record.receipt, record.at)
                if isinstance(record, SideRun) and record.agreed is not None:
                    evidence.observe_audit(record.receipt.outcome, record.agreed, record.at)
            connection.execute(table.update().where(this).values(state=_json(evidence)))

    def evidence(self, fingerprints: Mapping[str, str]) -> dict[str, Evidence]:
        """Each kind's evidence under its present models and gates."""
        query = sql.select(tables.evidence).where(
            tables.evidence.c.fingerprint.in_(set(fingerprints.values()))
        )
        with self.engine.connect() as connection:
            return {
                row.kind: msgspec.json.decode(row.state, type=Evidence)
                for row in connection.execute(query)
                if fingerprints.get(row.kind) == row.fingerprint
            }

    def spend_by_day(self, since: float) -> dict[str, dict[int, float]]:
        """For each key, what it spent on each day."""
        c = tables.totals.c
        query = sql.select(c.label, c.start, sql.func.sum(c.value)).group_by(c.label, c.start)
        spend: dict[str, dict[int, float]] = defaultdict(dict)
        with self.engine.connect() as connection:
            for key_name, day, usd in connection.execute(
                query.where(c.measure == KEY_SPEND, c.start >= since)
            ):
                spend[key_name][day] = usd
        return spend

    def prune(self, before: float) -> bool:
        """Delete a batch of old rows, and say whether there may be more. Totals are kept."""
        deleted = 0
        with self._writing() as connection:
            for table in (tables.requests, tables.side_runs):
                old = sql.select(table.c.id).where(table.c.at < before).limit(_PRUNE_BATCH)
                deleted += connection.execute(table.delete().where(table.c.id.in_(old))).rowcount
        return deleted >= _PRUNE_BATCH


@contextmanager
def explained() -> Iterator[None]:
    """Turns a database's errors into a message for a person."""
    try:
        yield
    except sql.exc.DBAPIError as error:
        raise UserError(f"the ledger cannot be used: {str(error.orig).splitlines()[0]}") from None
