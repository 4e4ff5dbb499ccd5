"""Whether each kind's quality is holding, in one word."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Literal

import sqlalchemy as sql

from serve_app.cascade.policy import Policy
from serve_app.learning.loop import PASSED_LIMIT
from serve_app.ledger.totals import DAY_S, UNDER
from serve_app.reports.figures import Figures, disagreement_of
from serve_app.reports.periods import Period
from serve_app.reports.sums import sums_by_kind

Verdict = Literal["over", "doubtful", "unmeasurable", "unchecked", "unsure", "within", "exempt"]
"""The worst first."""

DISAGREEMENT_DAYS = 7


def lately_disagreeing(
    connection: sql.Connection, policies: Mapping[str, Policy]
) -> dict[str, Figures | None]:
    """Over a fixed time, so that a kind's verdict is the same whatever period is on show."""
    measures = {kind: f"audit{UNDER}{policy.fingerprint}" for kind, policy in policies.items()}
    sums = sums_by_kind(connection, Period(DAY_S, DISAGREEMENT_DAYS), set(measures.values()))
    return {kind: disagreement_of(sums[kind][measure]) for kind, measure in measures.items()}


def disagrees_too_often(kind: Figures, *, surely: bool = True) -> bool:
    measured, most = kind["disagreement"], kind["max_disagreement"]
    return (
        bool(measured)
        and most is not None
        and (measured["interval"][0] if surely else measured["rate"]) > most
    )


def serves_cheap_answers(kind: Figures) -> bool:
    return bool(kind["state"] == "live" if kind["state"] else kind["mode"] == "cascade")


def step_back(kind: Figures, now: float) -> Figures | None:
    """The change by which it left `live`. Under `mode: auto`, which finds its own way on, that is news for a day."""
    if kind["state"] in (None, "live"):
        return None
    left = [
        later for earlier, later in pairwise(kind["changes"]) if earlier["state"] == "live" != later["state"]
    ]
    return left[-1] if left and (kind["mode"] == "cascade" or left[-1]["at"] > now - DAY_S) else None


def verdict_on(kind: Figures) -> Verdict:
    """Only a loss that is surely within the limit passes."""
    if kind["mode"] in ("strong", "removed"):
        return "exempt"
    if kind["is_within_limit"] is False or disagrees_too_often(kind):
        return "over"
    if (kind["reason"] or "").startswith(PASSED_LIMIT):  # Stepping back starts the count again.
        return "over"
    if kind["is_unmeasured"]:
        return "unmeasurable"
    if kind["compared_share"] is None:
        return "unchecked"
    if disagrees_too_often(kind, surely=False) or ((kind["loss"] or {}).get("mean") or 0) > kind["max_loss"]:
        return "doubtful"
    return "within" if kind["is_within_limit"] else "unsure"
