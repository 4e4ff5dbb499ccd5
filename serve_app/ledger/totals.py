"""What each record adds to the running totals."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

import sqlalchemy as sql

from serve_app.core.call import place_of
from serve_app.core.receipt import SWITCHED_OFF, Attempt, Receipt
from serve_app.ledger import portable, tables
from serve_app.ledger.records import Record, RequestRecord, SideRun

MINUTE_S, HOUR_S, DAY_S = 60, 3600, 86400
KEPT_S = {MINUTE_S: 2 * HOUR_S, HOUR_S: 2 * DAY_S}
"""How long `recent_totals` keeps the sums of each step."""
SPEND = "spend"
"""The one measure that `totals` keeps by the hour; the rest are by the day."""
KEY_SPEND, KEY_REQUESTS = "key_spend", "key_requests"
UNDER = "@"
"""Joins a measure of shadows or audits to the fingerprint of the models and gates that it speaks of."""
CAUSES_PER_GATE = 20
"""How many of a gate's reasons, or of a model's errors, get a total of their own, for each kind and day."""
_CAUSE_CHARS = 200
_CAUSE_MEASURES = ("gate", "shadow_gate", "outages")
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
            yield measure, "rescued", receipt.was_rescued
    for attempt in receipt.attempts:
        if attempt.gate and attempt.reason and attempt.stage != "strong":
            # Only the cause: the detail after the colon can differ on every request.
            cause = attempt.reason.partition(": ")[0][:_CAUSE_CHARS].replace("\0", "")
            yield f"{prefix}gate", f"{attempt.gate}: {cause}", 1


def _call_addends(attempts: Iterable[Attempt]) -> Iterator[Addend]:
    for attempt in attempts:
        place = place_of(attempt.model, attempt.endpoint)
        yield "calls", place, 1
        yield "call_usd", place, attempt.cost_usd
        if attempt.unavailable:
            yield "outages", f"{place}: {attempt.error}", 1


def _use_addends(receipt: Receipt) -> Iterator[Addend]:
    """What the money for each call bought."""
    for attempt in receipt.attempts:
        use: str = attempt.stage
        if use in ("hint", "retry"):
            use = "hints"
        elif use in ("cheap", "sample"):
            use = "cheap" if receipt.outcome in ("small", "degraded") else "refused"
        elif use == "strong" and receipt.attempts[0].stage != "strong":
            use = "escalated"
        yield "use", use, attempt.cost_usd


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
        if receipt.plan == SWITCHED_OFF:
            yield "switched_off", "requests", 1
        yield from _cascade_addends(receipt, "")
        yield from _call_addends(receipt.attempts)
        yield from _use_addends(receipt)
        return
    yield SPEND, record.purpose, record.spent_usd - record.judge_usd
    yield SPEND, "judge", record.judge_usd
    yield SPEND, "estimated", sum(a.cost_usd for a in record.paid_attempts if a.estimated)
    yield KEY_SPEND, record.key_name, record.spent_usd
    yield from _call_addends(record.paid_attempts)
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


def _by_minute(records: Iterable[Record]) -> Sums:
    sums: Sums = defaultdict(float)
    for record in records:
        minute, kind = int(record.at) // MINUTE_S * MINUTE_S, record.receipt.kind
        for measure, label, amount in _addends(record):
            sums[measure, minute, kind, label] += amount
    return sums


def _merge_rare_causes(connection: sql.Connection, sums: Sums) -> None:
    """A custom gate's reason can be any text. Past a gate's first few of a day, causes are counted as `other`."""
    refusals = sorted(
        (key for key in sums if key[0].partition(UNDER)[0] in _CAUSE_MEASURES), key=lambda key: -sums[key]
    )
    if not refusals:
        return
    c = tables.totals.c
    days = {start - start % DAY_S for _, start, _, _ in refusals}
    stored = sql.select(c.measure, c.start, c.kind, c.label).where(
        c.measure.in_({key[0] for key in refusals}), c.start.in_(days)
    )
    labels: dict[tuple[str, int, str, str], set[str]] = defaultdict(set)
    for measure, start, kind, label in connection.execute(stored):
        labels[measure, start, kind, label.partition(": ")[0]].add(label)
    for measure, start, kind, label in refusals:
        gate = label.partition(": ")[0]
        known = labels[measure, start - start % DAY_S, kind, gate]
        if label in known or len(known) < CAUSES_PER_GATE:
            known.add(label)
        else:
            count = sums.pop((measure, start, kind, label))
            sums[measure, start, kind, f"{gate}: other"] += count


def _add_lasting(connection: sql.Connection, by_minute: Sums) -> None:
    sums: dict[tuple[str, int, str, str], list[float]] = defaultdict(lambda: [0])
    for (measure, minute, kind, label), amount in by_minute.items():
        sums[measure, minute - minute % (HOUR_S if measure == SPEND else DAY_S), kind, label][0] += amount
    portable.add_up(connection, tables.totals, sums)


def _add_recent(connection: sql.Connection, by_minute: Sums) -> None:
    c, now = tables.recent_totals.c, int(time.time())
    sums: dict[tuple[int, int, str, str, str], list[float]] = defaultdict(lambda: [0])
    for step_s, kept_s in KEPT_S.items():
        oldest = now - now % step_s - kept_s
        connection.execute(tables.recent_totals.delete().where(c.step_s == step_s, c.start < oldest))
        for (measure, minute, kind, label), amount in by_minute.items():
            if amount and minute >= oldest and measure not in (KEY_SPEND, KEY_REQUESTS):
                sums[step_s, minute - minute % step_s, measure, kind, label][0] += amount
    if sums:
        portable.add_up(connection, tables.recent_totals, sums)


def add_totals(connection: sql.Connection, records: Iterable[Record]) -> None:
    by_minute = _by_minute(records)
    _merge_rare_causes(connection, by_minute)
    _add_lasting(connection, by_minute)
    _add_recent(connection, by_minute)
