"""Running sums for each key, user, session and tag value, by the day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import sqlalchemy as sql

from serve_app.ledger import portable, tables
from serve_app.ledger.records import Record, RequestRecord
from serve_app.ledger.totals import DAY_S


def _groups_of(record: Record) -> Iterator[tuple[str, str]]:
    origin = record.origin
    yield "key", record.key_name
    if origin.user:
        yield "user", origin.user
    if origin.session:
        yield "session", origin.session
    for name, value in origin.tags.items():
        yield f"tag:{name}", value


def add_to_groups(connection: sql.Connection, records: Iterable[Record]) -> None:
    sums: dict[tuple[str, str, int], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])
    for record in records:
        day, is_request = int(record.at) // DAY_S * DAY_S, isinstance(record, RequestRecord)
        for dimension, value in _groups_of(record):
            of_group = sums[dimension, value, day]
            of_group[1] += record.spent_usd
            if is_request:
                of_group[0] += 1
                of_group[2] += record.receipt.baseline_usd
    portable.add_up(connection, tables.group_totals, sums)
