"""The tables through which Routers share rates and budgets."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "routers",
        Column("id", Text, primary_key=True),
        Column("seen_at", Double, nullable=False),
        Column("held_usd", Text, nullable=False),
    )
    op.create_table(
        "key_activity",
        Column("key_name", Text, primary_key=True),
        Column("changed_at", Double, nullable=False, index=True),
        Column("charges", BigInteger, nullable=False),
        Column("rate_full_at", Double, nullable=False),
    )
    op.create_index("ix_totals_label", "totals", ["measure", "label", "start", "value"])
