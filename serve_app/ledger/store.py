"""The ledger's database: opening it, and adding records to it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sql

from serve_app.core.errors import UserError
from serve_app.ledger import portable, tables
from serve_app.ledger.evidence import add_evidence
from serve_app.ledger.groups import add_to_groups
from serve_app.ledger.limits.spend import touch_keys
from serve_app.ledger.location import is_sqlite
from serve_app.ledger.records import Record, RequestRecord, SideRun
from serve_app.ledger.standings import add_examples
from serve_app.ledger.totals import add_totals

_MIGRATIONS = Path(__file__).with_name("migrations")
_PRUNE_BATCH = 5000
# Each count of rows is a statement of its own, which the driver compiles and keeps with its values.
_ROWS_PER_INSERT = 32
_POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}


def _row(record: Record) -> dict[str, Any]:
    receipt = record.receipt
    row = {
        "id": receipt.request_id,
        "at": record.at,
        "key_name": record.key_name,
        "kind": receipt.kind,
        "outcome": receipt.outcome,
        "receipt": msgspec.json.encode(receipt).decode(),
    }
    if isinstance(record, SideRun):
        row |= {name: getattr(record, name) for name in ("purpose", "spent_usd", "agreed", "pair")}
        verdicts = msgspec.json.encode(record.verdicts).decode() if record.verdicts else None
        return row | {"loss": record.example and record.example.loss, "verdicts": verdicts}
    from_receipt = ("bucket", "served_by", "trace_id", "cost_usd", "baseline_usd", "estimated")
    row |= {name: getattr(receipt, name) for name in from_receipt}
    origin = record.origin
    tags = msgspec.json.encode(origin.tags).decode() if origin.tags else None
    row |= {"end_user": origin.user, "session": origin.session, "tags": tags}
    return row | {"status": record.status, "duration_s": record.duration_s}


def _add_rows(connection: sql.Connection, records: Sequence[Record]) -> list[Record]:
    """Returns the records that were not there before."""
    new: list[Record] = []
    for table, record_type in ((tables.requests, RequestRecord), (tables.side_runs, SideRun)):
        by_id = {r.receipt.request_id: r for r in records if isinstance(r, record_type)}
        insert = portable.insert(connection, table).on_conflict_do_nothing().returning(table.c.id)
        rows, stored = map(_row, by_id.values()), set[str]()
        while page := list(islice(rows, _ROWS_PER_INSERT)):
            stored.update(connection.scalars(insert, page))
        new += [record for id_, record in by_id.items() if id_ in stored]
    return new


def _add(connection: sql.Connection, records: Sequence[Record]) -> None:
    """Whatever derives from the rows is written in their transaction, and so also only once."""
    if new := _add_rows(connection, records):
        add_totals(connection, new)
        add_to_groups(connection, new)
        add_evidence(connection, new)
        add_examples(connection, new)
        # Last, since requests may be waiting for these locks.
        touch_keys(connection, {record.key_name for record in new}, charged=True)


def _use_write_ahead_log(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")


class Store:
    def __init__(self, url: str) -> None:
        self._is_sqlite = is_sqlite(url)
        # No implicit transactions in SQLite: `writing` starts them with the lock it needs.
        options = {"timeout": 10, "isolation_level": None} if self._is_sqlite else _POSTGRES_OPTIONS
        self.engine = sql.create_engine(url, connect_args=options, pool_pre_ping=True, hide_parameters=True)
        self._migrated = False
        if self._is_sqlite:
            sql.event.listen(self.engine, "connect", _use_write_ahead_log)

    @contextmanager
    def writing(self) -> Iterator[sql.Connection]:
        with self.engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def reading(self) -> Iterator[sql.Connection]:
        """Every query on it sees the ledger as it was at one moment."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self._is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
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

        with self.writing() as connection:
            portable.lock(connection, "migrations")
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, "head")

    def add(self, records: Sequence[Record]) -> None:
        """Store records once, however often they are offered."""
        with self.writing() as connection:
            _add(connection, records)

    def rehearse(self, records: Sequence[Record]) -> None:
        """Raises whatever `add` would, and stores nothing."""
        with self.writing() as connection:
            _add(connection, records)
            connection.rollback()

    def prune(self, before: float) -> bool:
        """Delete a batch of old rows, and say whether there may be more. Totals are kept."""
        deleted = 0
        with self.writing() as connection:
            for table in (tables.requests, tables.side_runs, tables.feedback):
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
