"""What each record adds to the running totals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import sqlalchemy as sql

from serve_app.core.receipt import Receipt
from serve_app.ledger import portable, tables
from serve_app.ledger.records import Record, RequestRecord, SideRun

HOUR_S, DAY_S = 3600, 86400
SPEND = "spend"
"""The one measure kept by the hour; the rest are by the day."""
KEY_SPEND, KEY_REQUESTS = "key_spend", "key_requests"
UNDER = "@"
"""Joins a measure of shadows or audits to the fingerprint of the models and gates that it speaks of."""
CAUSES_PER_GATE = 20
"""How many of a gate's reasons get a total of their own, for each kind and day."""
_CAUSE_CHARS = 200
_GATE_MEASURES = ("gate", "shadow_gate")
_BIN_RATIO = 1.04
_SHORTEST_S = 0.001

Addend = tuple[str, str, float]
"""A measure, a label within it, and an amount."""
Sums = dict[tuple[str, int, str, str], float]
"""Amounts by measure, period start, kind and label."""


def latency_bin(duration_s: float) -> int:
    return round(math.log(max(duration_s, _SHORTEST_S) / _SHORTEST_S, _BIN_RATIO))


def bin_latency_s(number: int) -> float:
    return _SHORTEST_S * _BIN_RATIO**number


def _cascade_addends(receipt: Receipt, prefix: str) -> Iterator[Addend]:
    yield f"{prefix}outcome", receipt.outcome, 1
    if receipt.outcome in ("failed", "cancelled"):
        return
    measure = f"{prefix}cascade"
    if receipt.attempt("cheap"):
        hinted = receipt.attempt("hint")
        first_round = receipt.attempts[: receipt.attempts.index(hinted)] if hinted else receipt.attempts
        yield measure, "cheap_first", 1
        yield measure, "cheap_usd", sum(a.cost_usd for a in first_round if a.stage != "strong")
        yield measure, "baseline_usd", receipt.baseline_usd
        if hinted or receipt.attempt("strong"):
            yield measure, "escalated", 1
        if hinted:
            yield measure, "hints", 1
            yield (measure, "rescued", not receipt.attempt("strong") and receipt.outcome != "degraded")
    for attempt in receipt.attempts:
        if attempt.gate and attempt.reason and attempt.stage != "strong":
            # Only the cause: the detail after the colon can differ on every request.
            cause = attempt.reason.partition(": ")[0][:_CAUSE_CHARS].replace("\0", "")
            yield f"{prefix}gate", f"{attempt.gate}: {cause}", 1


def _addends(record: Record) -> Iterator[Addend]:
    receipt = record.receipt
    if isinstance(record, RequestRecord):
        yield SPEND, "served", receipt.cost_usd
        yield SPEND, "baseline", receipt.baseline_usd
        if receipt.outcome == "cached":
            yield SPEND, "cache_saved", receipt.baseline_usd
        if receipt.estimated:
            yield SPEND, "estimated", sum(a.cost_usd for a in receipt.attempts if a.estimated)
        yield KEY_SPEND, record.key_name, receipt.cost_usd
        yield KEY_REQUESTS, record.key_name, 1
        if not record.provisional:  # Nobody saw when it ended.
            yield "latency", f"{receipt.outcome} {latency_bin(record.duration_s)}", 1
        yield from _cascade_addends(receipt, "")
        return
    yield SPEND, record.purpose, record.spent_usd - record.judge_usd
    yield SPEND, "judge", record.judge_usd
    yield SPEND, "estimated", sum(a.cost_usd for a in record.paid_attempts if a.estimated)
    yield KEY_SPEND, record.key_name, record.spent_usd
    for measure, label, amount in _findings(record):
        yield f"{measure}{UNDER}{record.fingerprint}", label, amount


def _findings(record: SideRun) -> Iterator[Addend]:
    receipt = record.receipt
    if receipt.outcome in ("small", "shepherded"):
        yield "audit", {True: "agreed", False: "disagreed", None: "not_comparable"}[record.agreed], 1
    if record.purpose == "shadow" and not record.provisional:
        yield "shadow_cost", "cascade", receipt.cost_usd
        yield "shadow_cost", "baseline", receipt.baseline_usd
        yield from _cascade_addends(receipt, "shadow_")


def _sum_up(records: Iterable[Record]) -> Sums:
    sums: Sums = defaultdict(float)
    for record in records:
        at, kind = int(record.at), record.receipt.kind
        hour, day = at - at % HOUR_S, at - at % DAY_S
        for measure, label, amount in _addends(record):
            sums[measure, hour if measure == SPEND else day, kind, label] += amount
    return sums


def _merge_rare_causes(connection: sql.Connection, sums: Sums) -> None:
    """A custom gate's reason can be any text. Past a gate's first few, causes are counted as `other`."""
    refusals = sorted(
        (key for key in sums if key[0].partition(UNDER)[0] in _GATE_MEASURES), key=lambda key: -sums[key]
    )
    if not refusals:
        return
    c = tables.totals.c
    stored = sql.select(c.measure, c.start, c.kind, c.label).where(
        c.measure.in_({key[0] for key in refusals}), c.start.in_({start for _, start, _, _ in refusals})
    )
    labels: dict[tuple[str, int, str, str], set[str]] = defaultdict(set)
    for measure, start, kind, label in connection.execute(stored):
        labels[measure, start, kind, label.partition(": ")[0]].add(label)
    for measure, start, kind, label in refusals:
        gate = label.partition(": ")[0]
        known = labels[measure, start, kind, gate]
        if label in known or len(known) < CAUSES_PER_GATE:
            known.add(label)
        else:
            count = sums.pop((measure, start, kind, label))
            sums[measure, start, kind, f"{gate}: other"] += count


def add_totals(connection: sql.Connection, records: Iterable[Record]) -> None:
    sums = _sum_up(records)
    _merge_rare_causes(connection, sums)
    portable.add_up(connection, tables.totals, {row: (amount,) for row, amount in sums.items()})
