"""Keys that are made while the gateway runs."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "key_changes",
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("at", Double, nullable=False),
        Column("name", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("made_by", Text, nullable=False),
        Column("digests", Text, nullable=False),
        Column("settings", Text, nullable=False),
    )
    op.create_index("ix_key_changes_name", "key_changes", ["name", "number"])
