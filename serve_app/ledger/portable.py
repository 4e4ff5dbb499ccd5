"""The two things that SQLite and PostgreSQL spell differently."""

import time
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite


def insert(connection: sql.Connection, table: sql.Table) -> Any:
    """An INSERT that takes `ON CONFLICT`."""
    return (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)


def clock(connection: sql.Connection) -> float:
    """The database's time, on which Routers agree however their own clocks differ."""
    if connection.dialect.name == "sqlite":
        return time.time()
    return float(connection.exec_driver_sql("SELECT extract(epoch FROM clock_timestamp())").scalar_one())
