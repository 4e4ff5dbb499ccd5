"""Which of a kind's cheap models is asked next, and whose answer is served."""

import math

from msgspec.structs import replace

from gates.running.chain import Judgement
from serve_app.cascade.drafts import UNGATED, Draft
from serve_app.cascade.planner.escalation import out_of_time
from serve_app.cascade.planner.situation import Plan, Situation
from serve_app.core.rule import Ruling, is_hinted


def unasked(situation: Situation, seats: list[str]) -> list[str]:
    """A model that lacks what the request needs is skipped."""
    pool, request = situation.policy.pool, situation.request
    return [seat for seat in seats if seat not in situation.asked and not pool[seat].lacks(request)]


def _ruling(situation: Situation) -> tuple[Ruling, list[str]]:
    """What the rule makes of the opinions so far, and the seats that it could still ask."""
    order = situation.rule.order(situation.policy.pool)
    left = unasked(situation, order)
    so_far = order[: order.index(left[0])] if left else order
    is_at_its_end = situation.rule.steps and any(map(is_hinted, situation.asked))
    return situation.rule.follow(situation.opinions, None if is_at_its_end else so_far), left


def _can_take_turns(situation: Situation, seats: list[str]) -> bool:
    """Whether asking them one at a time would leave some of the time budget."""
    if situation.seconds_left == math.inf:
        return True
    waits_s = [draft.duration_s for draft in situation.asked.values()]
    wait_s = max([situation.evidence.mean("cheap seconds") or 0, *waits_s])
    return wait_s * len(seats) < situation.seconds_left


def next_opinion(situation: Situation) -> Plan | None:
    """None once an answer is to be served, or no further opinion can change the outcome."""
    ruling, left = _ruling(situation)
    is_final = any(draft.sent or draft.judgement is UNGATED for draft in situation.asked.values())
    if ruling.served or not left or is_final or out_of_time(situation):
        return None
    return Plan("cheap", seats=tuple(left[:1] if _can_take_turns(situation, left) else left))


def weigh_opinions(situation: Situation) -> Draft | None:
    """The cheap answer to serve, if any. Each draft is told its risk, and refused if that is too high."""
    ruling, _ = _ruling(situation)
    for seat, risk in ruling.risks.items():
        draft = situation.asked[seat]
        draft.judgement = replace(draft.judgement or Judgement(), risk=risk)
        if risk > situation.rule.steps[len(ruling.asked) - 1].threshold:
            draft.judgement = replace(draft.judgement, gate="risk", reason=f"too risky: {risk:.3f}")
    return situation.asked[ruling.served] if ruling.served else None
