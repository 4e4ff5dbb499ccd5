"""One kind's sums, worked up into what a team decides on."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import sqlalchemy as sql

from serve_app.cascade.policy import Policy
from serve_app.core.intervals import wilson
from serve_app.core.receipt import usd
from serve_app.ledger.feedback import feedback_by_side
from serve_app.ledger.totals import SPEND, UNDER, bin_latency_s
from serve_app.reports.periods import Period
from serve_app.reports.quality import quality_of, side_by_side
from serve_app.reports.sums import Sums, no_sums

Figures = dict[str, Any]

_SPENT = ("served", "shadow", "audit", "judge")


def rate_of(hits: float, trials: float) -> Figures | None:
    return {"rate": hits / trials, "of": int(trials), "interval": wilson(hits, trials)} if trials else None


def disagreement_of(audits: dict[str, float]) -> Figures | None:
    disagreed = audits.get("disagreed", 0)
    return rate_of(disagreed, disagreed + audits.get("agreed", 0))


def _counts(amounts: dict[str, float]) -> dict[str, int]:
    return {name: int(count) for name, count in sorted(amounts.items(), key=lambda item: -item[1])}


def money(spend: dict[str, float]) -> dict[str, float]:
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


def cascade_of(sums: Sums, prefix: str = "") -> Figures:
    counts = defaultdict(float, sums[f"{prefix}cascade"])
    baseline_usd = counts["baseline_usd"]
    return {
        "requests": int(sum(sums[f"{prefix}outcome"].values())),
        "outcomes": _counts(sums[f"{prefix}outcome"]),
        "escalation": rate_of(counts["escalated"], counts["cheap_first"]),
        "break_even_escalation_rate": 1 - counts["cheap_usd"] / baseline_usd if baseline_usd else None,
        "rescue": rate_of(counts["rescued"], counts["hints"]),
        "gate_reasons": _counts(sums[f"{prefix}gate"]),
    }


def _shadow(sums: Sums, kind: Figures) -> Figures | None:
    if not (costs := defaultdict(float, sums["shadow_cost"])):
        return None
    shadow = cascade_of(sums, "shadow_")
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
        holding_back = "it escalates too often to be sure of a saving"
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
    current = no_sums()
    for measure, amounts in sums.items():
        name, _, fingerprint = measure.partition(UNDER)
        if fingerprint == policy.fingerprint or not name.startswith(("shadow_", "audit")):
            current[name] = amounts
    return current


def _kind(sums: Sums, policy: Policy | None, quality: Figures) -> Figures:
    has_gate = policy is not None and any(gate.checks_correctness for gate in policy.chain.gates.values())
    kind = {
        "mode": policy.settings.mode if policy else "removed",
        **cascade_of(sums),
        **money(sums[SPEND]),
        "cache_hits": _cache_hits(sums),
        "latency_s": _percentiles(sums["latency"]),
        "disagreement": disagreement_of(sums["audit"]),
        "max_disagreement": policy.settings.audit.max_disagreement if policy else None,
        "not_comparable": int(sums["audit"].get("not_comparable", 0)),
        "correctness_checked": has_gate or (quality["loss"] or {}).get("mean") is not None,
        **quality,
    }
    return kind | {"shadow": _shadow(sums, kind) if kind["mode"] != "auto" else None}


def kinds_of(
    connection: sql.Connection,
    policies: Mapping[str, Policy],
    by_kind: dict[str, Sums],
    period: Period,
    disagreements: Mapping[str, Figures | None] = {},
) -> dict[str, Figures]:
    """Feedback is counted over whole days. `disagreements` take the place of the period's own."""
    feedback, kinds = feedback_by_side(connection, period.in_days().since), {}
    for name, sums in sorted(by_kind.items()):
        policy = policies.get(name)
        quality = quality_of(connection, name, policy)
        quality |= {"disagreement": disagreements[name]} if name in disagreements else {}
        kinds[name] = _kind(_current(sums, policy), policy, quality)
        kinds[name]["feedback"] = side_by_side(feedback.get(name))
    return kinds


def overall(sums: Sums) -> Figures:
    return {
        "requests": int(sum(sums["outcome"].values())),
        "cache_hits": _cache_hits(sums),
        **money(sums[SPEND]),
    }


def next_to_move(kinds: dict[str, Figures]) -> str | None:
    """Of the kinds in shadow that nothing holds back, the one that would save most."""
    ready = {
        name: kind["shadow"]["would_save_usd"]
        for name, kind in kinds.items()
        if kind["mode"] == "shadow" and kind["shadow"] and not kind["shadow"]["holding_back"]
    }
    return max(ready, key=ready.__getitem__, default=None)
