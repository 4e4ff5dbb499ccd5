"""Which hint a shadow or an audit of `mode: auto` tries, so that a rule can be fitted with it and tested."""

from serve_app.cascade.planner.alternatives import SHARES, Alternatives
from serve_app.cascade.planner.situation import Plan, Situation
from serve_app.core.call import HintChoice
from serve_app.core.rule import Rule, is_hinted, seat_of
from serve_app.core.standing import HintRecord, Standing

_DEAREST = 0.8
"""Of the strong model's answer. A dearer hint would have to rescue nearly always, to save next to nothing."""
_FIRST_TRIES, _MOST_TRIES = 20, 100
_EXAMPLES_A_FURTHER_TRY = 200
"""No hint is given up for good."""


def hints_that_could_pay(situation: Situation) -> list[Plan]:
    """The one that the kind's rules buy. Until there is one: the configured hint, a longer one, and a plan."""
    first = situation.asked.get(situation.policy.cheap.name)
    if not (situation.is_auto and situation.standing and first and first.completion):
        return []
    options, share = Alternatives(situation, first), situation.policy.settings.hint.share
    forms, costs = options.forms, options.costs
    longer = max(min(2 * share, SHARES[-1]), share)
    hints = [HintChoice(form, size) for form in forms[:1] for size in (share, longer)]
    hints = [proven] if (proven := situation.standing.hint) else [*hints, HintChoice("plan", share)]
    return [
        options.plan("hint", hint, None)
        for hint in dict.fromkeys(hints)
        if hint.form in forms and costs.hinted_usd(hint) < _DEAREST * costs.strong_usd
    ]


def _is_worth_another_try(standing: Standing, hint: HintChoice | None) -> bool:
    if hint is None or standing.hint:
        return hint is not None
    record = standing.hints.get(seat_of(hint)) or HintRecord()
    is_promising = record.spared_usd - record.harmed_usd > record.cost_usd
    tries = _MOST_TRIES if is_promising else _FIRST_TRIES
    return record.tried < tries + standing.spend.examples // _EXAMPLES_A_FURTHER_TRY


def hint_to_try(situation: Situation, could_pay: list[Plan]) -> Plan | None:
    """Only on answers that one of the kind's rules would refuse. A request buys at most one hint."""
    if not could_pay or (standing := situation.standing) is None or any(map(is_hinted, situation.asked)):
        return None
    rules = [rule for rule in standing.rules if rule.hint == standing.hint] or [Rule()]
    opinions = situation.opinions
    if all(rule.follow(opinions).served for rule in rules):
        return None
    return next((plan for plan in could_pay if _is_worth_another_try(standing, plan.hint)), None)
