"""What SQLite and PostgreSQL spell differently."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

_LOCKS = {"migrations": 0x68696E74, "keys": 0x6B657973}


def insert(connection: sql.Connection, table: sql.Table) -> Any:
    """An INSERT that takes `ON CONFLICT`."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def add_up(connection: sql.Connection, table: sql.Table, sums: Mapping[Any, Sequence[float]]) -> None:
    """Adds to a table of running sums. `sums` has, by primary key, an amount for each other column."""
    key, amounts = table.primary_key.columns.keys(), [c.name for c in table.c if not c.primary_key]
    marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(table.c))
    additions = ", ".join(f"{name} = {table.name}.{name} + excluded.{name}" for name in amounts)
    # Given straight to the driver, since SQLAlchemy's work on each row would cost more than the database's.
    connection.exec_driver_sql(
        f"INSERT INTO {table.name} ({', '.join([*key, *amounts])}) VALUES ({marks}) "
        f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {additions}",
        # Sorted, so that two shippers lock rows in the same order.
        [(*row, *sums[row]) for row in sorted(sums)],
    )


def contains(dialect: str, column: sql.Column[str], text: str) -> sql.ColumnElement[bool]:
    """Letter for letter, where SQLite's LIKE would ignore case."""
    return (sql.func.instr if dialect == "sqlite" else sql.func.strpos)(column, text) > 0


def json_text(dialect: str, column: sql.Column[str], *path: str) -> sql.ColumnElement[str]:
    """A value in a column of JSON text."""
    document = sql.type_coerce(column, sql.JSON) if dialect == "sqlite" else sql.cast(column, sql.JSON)
    value: sql.ColumnElement[str] = document[path].as_string()
    return value


def clock(connection: sql.Connection) -> float:
    """The database's time, on which Routers agree however their own clocks differ."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())


def lock(connection: sql.Connection, subject: Literal["migrations", "keys"]) -> None:
    """Inside `Store.writing`: waits for whoever holds this lock, and holds it until the commit."""
    if connection.dialect.name != "sqlite":  # It has only one writer at a time.
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_LOCKS[subject])))
