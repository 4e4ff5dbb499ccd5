"""Which answers the response cache may keep, and when it may give one again."""

from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner.openings import is_kept_from_cheap_answers
from serve_app.cascade.planner.situation import Situation
from serve_app.core.receipt import Outcome
from serve_app.core.rule import Rule


def is_worth_keeping(outcome: Outcome, served: Draft) -> bool:
    """Only what passed its gates as it stands. A fallback's answer must not outlast the outage."""
    lacks_its_repair = served.sent and served.judgement is not None and served.judgement.repaired is not None
    is_gated = outcome in ("small", "shepherded", "large") and served.accepted
    return is_gated and not lacks_its_repair and served.fallback_for is None


def may_give_again(situation: Situation, outcome: Outcome, accepted_by: Rule) -> bool:
    """A cheap answer only while the kind serves cheap answers, and by the rule that accepted it."""
    return outcome == "large" or (not is_kept_from_cheap_answers(situation) and situation.rule == accepted_by)
