"""The tables behind `mode: auto`, and callers' feedback."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("side_runs", Column("loss", Integer))
    op.add_column("side_runs", Column("verdicts", Text))
    op.create_table(
        "standings",
        Column("kind", Text, primary_key=True),
        Column("terms", Text, primary_key=True),
        Column("version", BigInteger, nullable=False),
        Column("fitting_until", Double, nullable=False),
        Column("standing", Text, nullable=False),
    )
    op.create_table(
        "examples",
        Column("id", Text, primary_key=True),
        Column("at", Double, nullable=False, index=True),
        Column("kind", Text, nullable=False),
        Column("terms", Text, nullable=False),
        Column("number", BigInteger),
        Column("prompt", BigInteger, nullable=False, index=True),
        Column("session", BigInteger, index=True),
        Column("example", Text, nullable=False),
    )
    op.create_index("ix_examples_number", "examples", ["terms", "number", "kind"])
    op.create_table(
        "state_changes",
        Column("id", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        Column("kind", Text, nullable=False, index=True),
        Column("terms", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "feedback",
        Column("id", Text, primary_key=True),
        Column("at", Double, nullable=False, index=True),
        Column("kind", Text, nullable=False),
        Column("outcome", Text, nullable=False),
        Column("good", Boolean, nullable=False),
        Column("given_by", Text, nullable=False),
        Column("given_at", Double, nullable=False),
    )
