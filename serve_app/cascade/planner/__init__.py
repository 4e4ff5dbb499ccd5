"""Every choice of model. Pure: a `Situation` in, a `Plan` and its reason out."""

from serve_app.cascade.planner.escalation import (
    after_cheap,
    after_hint,
    after_outage,
    may_finish,
    settles_for,
)
from serve_app.cascade.planner.fallback import fallbacks
from serve_app.cascade.planner.openings import opening, streams_cheap_live
from serve_app.cascade.planner.pool import next_opinion, unasked, weigh_opinions
from serve_app.cascade.planner.reuse import is_worth_keeping, may_give_again
from serve_app.cascade.planner.sampling import is_to_be_compared
from serve_app.cascade.planner.scouting import hint_to_try, hints_that_could_pay
from serve_app.cascade.planner.situation import Plan, Situation

__all__ = [
    "Plan",
    "Situation",
    "after_cheap",
    "after_hint",
    "after_outage",
    "fallbacks",
    "hint_to_try",
    "hints_that_could_pay",
    "is_to_be_compared",
    "is_worth_keeping",
    "may_finish",
    "may_give_again",
    "next_opinion",
    "opening",
    "settles_for",
    "streams_cheap_live",
    "unasked",
    "weigh_opinions",
]
