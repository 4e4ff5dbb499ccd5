"""The planner's evidence: one row for each kind under each set of models and gates."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec
import sqlalchemy as sql

from serve_app.cascade.evidence import Evidence
from serve_app.ledger import portable, tables
from serve_app.ledger.records import Record, RequestRecord, SideRun


def _decoded(state: str) -> Evidence:
    try:
        return msgspec.json.decode(state, type=Evidence)
    except msgspec.DecodeError:
        return Evidence()  # It is soon learned again, and must not keep a kind's rows out of the ledger.


def add_evidence(connection: sql.Connection, records: Iterable[Record]) -> None:
    table = tables.evidence
    groups = defaultdict(list)
    for record in records:
        groups[record.receipt.kind, record.fingerprint].append(record)
    # Sorted, so that two shippers lock rows in the same order.
    for (kind, fingerprint), group in sorted(groups.items()):
        row = {"kind": kind, "fingerprint": fingerprint, "state": "{}"}
        connection.execute(portable.insert(connection, table).on_conflict_do_nothing(), row)
        this = (table.c.kind == kind) & (table.c.fingerprint == fingerprint)
        state = connection.execute(sql.select(table.c.state).where(this).with_for_update()).scalar_one()
        evidence = _decoded(state)
        for record in group:
            if isinstance(record, RequestRecord) or record.purpose == "shadow":
                evidence.observe(record.receipt, record.at)
            if isinstance(record, SideRun) and record.agreed is not None:
                evidence.observe_audit(record.receipt.outcome, record.agreed, record.at)
        connection.execute(table.update().where(this).values(state=msgspec.json.encode(evidence).decode()))


def read_evidence(engine: sql.Engine, fingerprints: Mapping[str, str]) -> dict[str, Evidence]:
    """Each kind's evidence under its present models and gates."""
    query = sql.select(tables.evidence).where(tables.evidence.c.fingerprint.in_(set(fingerprints.values())))
    with engine.connect() as connection:
        return {
            row.kind: _decoded(row.state)
            for row in connection.execute(query)
            if fingerprints.get(row.kind) == row.fingerprint
        }
