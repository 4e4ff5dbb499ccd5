"""The ledger's totals, worked up into what a team decides on."""

import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import sqlalchemy as sql

from serve_app.cascade.policy import Policy, models_of
from serve_app.config.settings import Settings
from serve_app.core.intervals import wilson
from serve_app.core.receipt import usd
from serve_app.ledger.feedback import feedback_by_side
from serve_app.ledger.keys.changes import budgets_by_name
from serve_app.ledger.store import Store
from serve_app.ledger.totals import DAY_S, HOUR_S, KEY_REQUESTS, KEY_SPEND, SPEND, UNDER, bin_latency_s
from serve_app.reports import queries
from serve_app.reports.groups import groups_by
from serve_app.reports.quality import quality_of, side_by_side
from serve_app.reports.queries import Sums

_SPENT = ("served", "shadow", "audit", "judge")
_HOURLY_UP_TO_S = 4 * DAY_S


def _rate(hits: float, trials: float) -> dict[str, Any] | None:
    return {"rate": hits / trials, "of": int(trials), "interval": wilson(hits, trials)} if trials else None


def _counts(amounts: dict[str, float]) -> dict[str, int]:
    return {name: int(count) for name, count in sorted(amounts.items(), key=lambda item: -item[1])}


def _money(spend: dict[str, float]) -> dict[str, float]:
    cost_usd = usd(sum(spend.get(name, 0) for name in _SPENT))
    return {
        "cost_usd": cost_usd,
        **{
            f"{name}_usd": usd(spend.get(name, 0))
            for name in (*_SPENT, "baseline", "estimated", "cache_saved")
        },
        "cascade_saved_usd": usd(spend.get("baseline", 0) - spend.get("cache_saved", 0) - cost_usd),
    }


def _cache_hits(sums: Sums) -> int:
    return int(sums["outcome"].get("cached", 0))


def _percentiles(bins: dict[str, float]) -> dict[str, dict[str, float]]:
    by_outcome = defaultdict(list)
    for label, count in bins.items():
        outcome, number = label.split()
        by_outcome[outcome].append((int(number), count))
    found = {}
    for outcome, counted in by_outcome.items():
        numbers, counts = zip(*sorted(counted), strict=True)
        running = list(zip(numbers, accumulate(counts), strict=True))
        found[outcome] = {
            f"p{p}": bin_latency_s(next(n for n, so_far in running if so_far >= sum(counts) * p / 100))
            for p in (50, 95, 99)
        }
    return found


def _cascade(sums: Sums, prefix: str) -> dict[str, Any]:
    counts = defaultdict(float, sums[f"{prefix}cascade"])
    baseline_usd = counts["baseline_usd"]
    return {
        "requests": int(sum(sums[f"{prefix}outcome"].values())),
        "outcomes": _counts(sums[f"{prefix}outcome"]),
        "escalation": _rate(counts["escalated"], counts["cheap_first"]),
        "break_even_escalation_rate": 1 - counts["cheap_usd"] / baseline_usd if baseline_usd else None,
        "rescue": _rate(counts["rescued"], counts["hints"]),
        "gate_reasons": _counts(sums[f"{prefix}gate"]),
    }


def _shadow(sums: Sums, kind: dict[str, Any]) -> dict[str, Any] | None:
    if not (costs := sums["shadow_cost"]):
        return None
    shadow = _cascade(sums, "shadow_")
    saving_usd = usd(costs["baseline"] - costs["cascade"])
    escalation, break_even = shadow["escalation"], shadow["break_even_escalation_rate"]
    disagreement, most, holding_back = kind["disagreement"], kind["max_disagreement"], None
    if kind["is_unmeasured"]:
        holding_back = "it cannot be measured: the judge fails its controls"
    elif kind["is_within_limit"] is None:
        holding_back = "its loss is not yet known to be within the limit"
    elif not kind["is_within_limit"]:
        holding_back = "its loss is over the limit"
    elif saving_usd <= 0 or not escalation or break_even is None or escalation["interval"][1] >= break_even:
        holding_back = "escalates too often to be sure of a saving"
    elif disagreement and most is not None and disagreement["rate"] > most:
        holding_back = "its accepted answers disagree with the strong model's too often"
    return shadow | {
        "would_cost_usd": usd(costs["cascade"]),
        "would_save_usd": saving_usd,
        "holding_back": holding_back,
    }


def _current(sums: Sums, policy: Policy | None) -> Sums:
    """With only those findings of shadows and audits that speak of the kind's present models and gates."""
    if policy is None or not any(UNDER in measure for measure in sums):
        return sums  # Totals of the first format do not say whose they are.
    current: Sums = defaultdict(dict)
    for measure, amounts in sums.items():
        name, _, fingerprint = measure.partition(UNDER)
        if fingerprint == policy.fingerprint or not name.startswith(("shadow_", "audit")):
            current[name] = amounts
    return current


def _kind(sums: Sums, policy: Policy | None, quality: dict[str, Any]) -> dict[str, Any]:
    audit = defaultdict(float, sums["audit"])
    has_gate = policy is not None and any(gate.checks_correctness for gate in policy.chain.gates.values())
    kind = {
        "mode": policy.settings.mode if policy else "removed",
        **quality,
        **_cascade(sums, ""),
        **_money(sums[SPEND]),
        "cache_hits": _cache_hits(sums),
        "latency_s": _percentiles(sums["latency"]),
        "disagreement": _rate(audit["disagreed"], audit["agreed"] + audit["disagreed"]),
        "max_disagreement": policy.settings.audit.max_disagreement if policy else None,
        "not_comparable": int(audit["not_comparable"]),
        "correctness_checked": has_gate or (quality["loss"] or {}).get("mean") is not None,
    }
    return kind | {"shadow": _shadow(sums, kind) if kind["mode"] != "auto" else None}


def _kinds(settings: Settings, store: Store, by_kind: dict[str, Sums], since: float) -> dict[str, Any]:
    models, kinds = models_of(settings), {}
    with store.engine.connect() as connection:
        feedback = feedback_by_side(connection, since)
        for name, sums in sorted(by_kind.items()):
            policy = Policy(name, settings.kinds[name], models) if name in settings.kinds else None
            kinds[name] = _kind(_current(sums, policy), policy, quality_of(connection, name, policy))
            kinds[name]["feedback"] = side_by_side(feedback.get(name))
    return kinds


def _over_time(store: Store, since: float) -> list[dict[str, Any]]:
    hours = queries.spend_by_hour(store, since)
    if not hours:
        return []
    first, last = hours[0][0], hours[-1][0]
    step = HOUR_S if last - first <= _HOURLY_UP_TO_S else DAY_S
    periods: dict[int, dict[str, float]] = {
        start: defaultdict(float) for start in range(first - first % step, last + 1, step)
    }
    for hour, label, amount in hours:
        periods[hour - hour % step][label] += amount
    layout = "%Y-%m-%d %H:00" if step == HOUR_S else "%Y-%m-%d"
    return [
        {"start": datetime.fromtimestamp(start, UTC).strftime(layout), **_money(spend)}
        for start, spend in periods.items()
    ]


def _keys(settings: Settings, connection: sql.Connection, since: float) -> dict[str, Any]:
    spend, requests = (queries.sums_by_key(connection, m, since) for m in (KEY_SPEND, KEY_REQUESTS))
    budgets = budgets_by_name(connection) | {
        name: key.budget and key.budget.model_dump() for name, key in settings.keys.items()
    }
    return {
        name: {"requests": int(requests.get(name, 0)), "cost_usd": usd(spent), "budget": budgets.get(name)}
        for name, spent in sorted(spend.items(), key=lambda item: -item[1])
    }


def _whole(by_kind: dict[str, Sums]) -> dict[str, Any]:
    spend: dict[str, float] = defaultdict(float)
    for sums in by_kind.values():
        for label, amount in sums[SPEND].items():
            spend[label] += amount
    return {
        "requests": int(sum(sum(sums["outcome"].values()) for sums in by_kind.values())),
        "cache_hits": sum(map(_cache_hits, by_kind.values())),
        **_money(spend),
    }


def build_report(settings: Settings, store: Store, days: int | None, by: str | None = None) -> dict[str, Any]:
    """Over the last `days` UTC days, today included, or over everything. `by` is a dimension to group on."""
    since = 0 if days is None else (time.time() // DAY_S - days + 1) * DAY_S
    with store.reading() as connection:
        by_kind, keys = queries.sums_by_kind(connection, since), _keys(settings, connection, since)
        whole = _whole(by_kind)
        grouped = {"by": by, "groups": groups_by(connection, by, since, whole)} if by else {}
    kinds = _kinds(settings, store, by_kind, since)
    ready = {
        name: kind["shadow"]["would_save_usd"]
        for name, kind in kinds.items()
        if kind["mode"] == "shadow" and kind["shadow"] and not kind["shadow"]["holding_back"]
    }
    return {
        "days": days,
        **whole,
        "kinds": kinds,
        "move_next": max(ready, key=ready.__getitem__, default=None),
        "keys": keys,
        "over_time": _over_time(store, since),
        **grouped,
    }
