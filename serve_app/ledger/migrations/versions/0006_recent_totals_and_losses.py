"""Totals by the minute and the hour, each kind's loss over time, and an index of worse answers."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text, text

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "recent_totals",
        Column("step_s", Integer, primary_key=True, autoincrement=False),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("measure", Text, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("label", Text, primary_key=True),
        Column("value", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "loss_history",
        Column("kind", Text, primary_key=True),
        Column("terms", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("loss", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    is_worse = text("loss = 1")
    op.create_index(
        "ix_side_runs_worse",
        "side_runs",
        ["at", "id", "kind"],
        sqlite_where=is_worse,
        postgresql_where=is_worse,
    )
