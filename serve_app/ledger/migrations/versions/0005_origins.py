"""Each request's user, session and tags, and the sums by them."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Text

revision = "0005"
down_revision = "0004"

_SEARCHED = ["at", "id", "key_name", "kind", "outcome", "served_by", "end_user", "session", "tags"]
_SUM_UP_KEYS = """
INSERT INTO group_totals (dimension, value, start, requests, cost_usd, baseline_usd)
SELECT 'key', key_name, start, sum(requests), sum(cost_usd), sum(baseline_usd) FROM (
    SELECT key_name, {day} AS start, 1 AS requests, cost_usd, baseline_usd FROM requests
    UNION ALL SELECT key_name, {day}, 0, spent_usd, 0 FROM side_runs
) AS spent GROUP BY key_name, start
"""


def upgrade() -> None:
    for name in ("end_user", "session", "tags"):
        op.add_column("requests", Column(name, Text))
    op.create_index("ix_requests_search", "requests", _SEARCHED)
    op.create_table(
        "group_totals",
        Column("dimension", Text, primary_key=True),
        Column("value", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("requests", BigInteger, nullable=False),
        Column("cost_usd", Double, nullable=False),
        Column("baseline_usd", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    # SQLite's cast rounds down and it may lack `floor`; PostgreSQL's cast rounds to the nearest.
    seconds = "at" if op.get_bind().dialect.name == "sqlite" else "floor(at)"
    op.execute(_SUM_UP_KEYS.format(day=f"CAST({seconds} AS BIGINT) / 86400 * 86400"))
