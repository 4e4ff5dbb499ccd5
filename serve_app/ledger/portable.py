"""What SQLite and PostgreSQL spell differently."""

import time
from typing import Any, Literal

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite

_LOCKS = {"migrations": 0x68696E74, "keys": 0x6B657973}


def insert(connection: sql.Connection, table: sql.Table) -> Any:
    """An INSERT that takes `ON CONFLICT`."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def clock(connection: sql.Connection) -> float:
    """The database's time, on which Routers agree however their own clocks differ."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())


def lock(connection: sql.Connection, subject: Literal["migrations", "keys"]) -> None:
    """Inside `Store.writing`: waits for whoever holds this lock, and holds it until the commit."""
    if connection.dialect.name != "sqlite":  # It has only one writer at a time.
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_LOCKS[subject])))
