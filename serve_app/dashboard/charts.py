"""What each chart shows. static/charts.js draws it, in the colours that static/theme.css gives each name."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal, get_args

from serve_app.core.loss import Loss
from serve_app.core.receipt import Outcome
from serve_app.ledger.totals import DAY_S, HOUR_S, MINUTE_S, SPEND
from serve_app.reports.calls import calls_by_place
from serve_app.reports.figures import cascade_of, money
from serve_app.reports.spenders import Spender
from serve_app.reports.sums import Steps, Sums

Chart = dict[str, Any]
Shape = Literal["bar", "line", "dashed", "floor", "band"]
"""Bars are stacked. A band reaches down to the floor before it."""

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
_STEP_NAMES = {MINUTE_S: "minute", HOUR_S: "hour", DAY_S: "day"}

_interval = lru_cache(maxsize=4096)(Loss.interval)


def _series(name: str, colour: str, shape: Shape, values: Iterable[float | None]) -> dict[str, Any]:
    """None is a gap."""
    return {"name": name, "colour": colour, "shape": shape, "values": list(values)}


def _chart(steps: Steps, unit: Literal["usd", "count", "share"], *series: dict[str, Any]) -> Chart:
    starts = [datetime.fromtimestamp(start, UTC) for start in steps.starts]
    is_daily = steps.step_s >= DAY_S
    return {
        "unit": unit,
        "step": _STEP_NAMES.get(steps.step_s, f"{steps.step_s // DAY_S} days"),
        "labels": [f"{at:%b} {at.day}" if is_daily else f"{at:%H:%M}" for at in starts],
        "titles": [
            f"{at:%a, %b} {at.day}{f', {at:%Y}' if is_daily else f', {at:%H:%M} UTC'}" for at in starts
        ],
        "series": series,
        "is_empty": unit != "share" and not any(any(each["values"]) for each in series),
    }


def spend(steps: Steps, sums: list[Sums]) -> Chart:
    each = [money(of_step[SPEND]) for of_step in sums]
    return _chart(
        steps,
        "usd",
        _series("Answers", "accent", "bar", (m["served_usd"] for m in each)),
        _series("Checking quality", "checking", "bar", (m["cost_usd"] - m["served_usd"] for m in each)),
        _series("Strong model alone", "baseline", "dashed", (m["baseline_usd"] for m in each)),
    )


def spender(steps: Steps, days: list[Spender]) -> Chart:
    return _chart(
        steps,
        "usd",
        _series("Spent", "accent", "bar", (day.cost_usd for day in days)),
        _series("Strong model alone", "baseline", "dashed", (day.baseline_usd for day in days)),
    )


def outcomes(steps: Steps, sums: list[Sums]) -> Chart:
    series = (
        _series(name, name, "bar", (of_step["outcome"].get(name, 0) for of_step in sums)) for name in OUTCOMES
    )
    return _chart(steps, "count", *(each for each in series if any(each["values"])))


def escalations(steps: Steps, sums: list[Sums], break_even: float | None) -> Chart:
    rates = ((cascade_of(of_step)["escalation"] or {}).get("rate") for of_step in sums)
    series = [_series("Escalated", "large", "line", rates)]
    if break_even is not None:
        series.append(_series("Break-even", "failed", "dashed", [max(break_even, 0)] * len(sums)))
    return _chart(steps, "share", *series) | {"range": [0, 1]}


def loss(steps: Steps, losses: list[Loss | None], max_loss: float) -> Chart:
    known = [each if each and each.count else None for each in losses]
    means = [each.mean if each else None for each in known]
    intervals = [_interval(each) if each else (None, None) for each in known]
    chart = _chart(
        steps,
        "share",
        _series("Loss", "accent", "line", means),
        _series("At least", "accent", "floor", (ends[0] for ends in intervals)),
        _series("At most", "accent", "band", (ends[1] for ends in intervals)),
        _series("Limit", "failed", "dashed", [max_loss] * len(known)),
    )
    # The first few comparisons leave a band so wide that it would flatten everything else.
    drawn = [mean for mean in means if mean is not None]
    return chart | {
        "range": [max(min([-max_loss / 2, *drawn]), -1), min(max([2 * max_loss, *drawn]) * 1.2, 1)]
    }


def outages(steps: Steps, sums: list[Sums], places: list[str]) -> Chart:
    each = [calls_by_place(of_step) for of_step in sums]
    colours = ("failed", "degraded", "large", "shepherded", "cached")
    series = (
        _series(
            place, colour, "line", (c.failed / c.total if (c := calls.get(place)) else None for calls in each)
        )
        for place, colour in zip(places, colours, strict=False)
    )
    return _chart(steps, "share", *series)
