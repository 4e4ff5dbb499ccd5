"""Adding a request's drafts up to its receipt."""

from serve_app.cascade.baseline import baseline_usd
from serve_app.cascade.conversation import turns_since
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.planner import Situation
from serve_app.core.receipt import Outcome, Receipt, Turn, usd


def _turn(situation: Situation) -> Turn | None:
    if (conversation := situation.conversation) is None:
        return None
    follows_cheap = turns_since(situation.request, "cheap") == 1
    return Turn(conversation.turn, round(conversation.held_share("strong"), 3) if follows_cheap else 0)


def receipt_of(
    situation: Situation, outcome: Outcome, served: Draft | None, request_id: str, trace_id: str
) -> Receipt:
    drafts = situation.drafts
    attempts = attempts_of(drafts)
    return Receipt(
        request_id=request_id,
        trace_id=trace_id,
        kind=situation.policy.kind,
        bucket=situation.bucket,
        outcome=outcome,
        attempts=attempts,
        cost_usd=usd(sum(attempt.cost_usd for attempt in attempts)),
        baseline_usd=usd(baseline_usd(situation, served)),
        estimated=any(attempt.estimated for attempt in attempts),
        served_by=served.model.name if served else None,
        endpoint=served.call.endpoint if served else None,
        plan=situation.plans[0].reason if situation.plans else "",
        hint_decision=next((plan.hint_decision for plan in situation.plans if plan.hint_decision), None),
        risk=situation.least_risk,
        turn=_turn(situation),
    )
