"""The ledger's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, text

metadata = MetaData()

IS_WORSE = text("loss = 1")
"""Of a side run. A query uses the index of these only if it says so in the same words."""
IS_OF_A_KIND = text("measure NOT IN ('key_spend', 'key_requests')")
"""Of a total, likewise. With many keys, theirs are most of the table."""

requests = Table(
    "requests",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("key_name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("bucket", Text),
    Column("outcome", Text, nullable=False),
    Column("served_by", Text),
    Column("trace_id", Text, nullable=False),
    Column("status", Integer, nullable=False),
    Column("cost_usd", Double, nullable=False),
    Column("baseline_usd", Double, nullable=False),
    Column("estimated", Boolean, nullable=False),
    Column("duration_s", Double, nullable=False),
    Column("receipt", Text, nullable=False),
    Column("end_user", Text),  # `user` is a function in PostgreSQL.
    Column("session", Text),
    Column("tags", Text),  # A JSON object, without spaces.
    # A search scans this instead of the wide rows. It grows only at its end, so it costs the shipper
    # far less than an index for each column would.
    Index(
        "ix_requests_search",
        "at",
        "id",
        "key_name",
        "kind",
        "outcome",
        "served_by",
        "end_user",
        "session",
        "tags",
    ),
)

side_runs = Table(
    "side_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("key_name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("spent_usd", Double, nullable=False),
    Column("agreed", Boolean),
    Column("receipt", Text, nullable=False),
    Column("pair", Text),
    Column("loss", Integer),
    Column("verdicts", Text),
    Index("ix_side_runs_worse", "at", "id", "kind", sqlite_where=IS_WORSE, postgresql_where=IS_WORSE),
)

# Running sums, written in the same transaction as the rows. Reports and budgets read only these.
totals = Table(
    "totals",
    metadata,
    Column("measure", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("kind", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", Double, nullable=False),
    Index("ix_totals_label", "measure", "label", "start", "value"),
    Index(
        "ix_totals_kind",
        "measure",
        "kind",
        "label",
        "start",
        "value",
        sqlite_where=IS_OF_A_KIND,
        postgresql_where=IS_OF_A_KIND,
    ),
)

# The same sums, less those by key, for the last two hours by the minute and the last two days by the hour.
recent_totals = Table(
    "recent_totals",
    metadata,
    Column("step_s", Integer, primary_key=True, autoincrement=False),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("measure", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("label", Text, primary_key=True),
    Column("value", Double, nullable=False),
    sqlite_with_rowid=False,
)

# Sums by the day. `dimension` is `key`, `user`, `session` or `tag:NAME`.
group_totals = Table(
    "group_totals",
    metadata,
    Column("dimension", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("requests", BigInteger, nullable=False),
    Column("cost_usd", Double, nullable=False),
    Column("baseline_usd", Double, nullable=False),
    sqlite_with_rowid=False,
)

evidence = Table(
    "evidence",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("state", Text, nullable=False),
)

# The Routers that are running. `held_usd` is JSON: by key, what each has reserved or not yet shipped.
routers = Table(
    "routers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("held_usd", Text, nullable=False),
)

# Routers read only the rows that have changed, so an idle key costs them nothing.
# `charges` goes up whenever the key's spend does; `rate_full_at` is when it has a whole minute's turns again.
key_activity = Table(
    "key_activity",
    metadata,
    Column("key_name", Text, primary_key=True),
    Column("changed_at", Double, nullable=False, index=True),
    Column("charges", BigInteger, nullable=False),
    Column("rate_full_at", Double, nullable=False),
)

# `terms` is a digest of a kind's models, gates, judge, mode and limit. `standing` is JSON.
standings = Table(
    "standings",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("terms", Text, primary_key=True),
    Column("version", BigInteger, nullable=False),
    Column("fitting_until", Double, nullable=False),
    Column("standing", Text, nullable=False),
)

# A standing's loss at the end of each minute in which it was written. `loss` is JSON.
loss_history = Table(
    "loss_history",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("terms", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("loss", Text, nullable=False),
    sqlite_with_rowid=False,
)

# Comparisons without their content. `number` is null until the standing has counted one.
examples = Table(
    "examples",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("terms", Text, nullable=False),
    Column("number", BigInteger),
    Column("prompt", BigInteger, nullable=False, index=True),
    Column("session", BigInteger, index=True),
    Column("example", Text, nullable=False),
    Index("ix_examples_number", "terms", "number", "kind"),
)

state_changes = Table(
    "state_changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False, index=True),
    Column("terms", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
)

# `id` and `at` are the request's.
feedback = Table(
    "feedback",
    metadata,
    Column("id", Text, primary_key=True),
    Column("at", Double, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("good", Boolean, nullable=False),
    Column("given_by", Text, nullable=False),
    Column("given_at", Double, nullable=False),
)

# Only ever added to. Each row has the key's whole state after the change; `settings` is JSON.
key_changes = Table(
    "key_changes",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("digests", Text, nullable=False),
    Column("settings", Text, nullable=False),
    Index("ix_key_changes_name", "name", "number"),
)
