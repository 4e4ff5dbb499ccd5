"""An index from which one kind's totals are read alone, and all kinds' without sorting."""

import sqlalchemy as sql
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    of_a_kind = sql.text("measure NOT IN ('key_spend', 'key_requests')")
    columns = ["measure", "kind", "label", "start", "value"]
    op.create_index("ix_totals_kind", "totals", columns, sqlite_where=of_a_kind, postgresql_where=of_a_kind)
