"""What a standing foretells: a rule's saving, the cost of proving it, and so how much to compare."""

import math

from serve_app.core.loss import Loss
from serve_app.core.standing import Standing, Trial
from serve_app.learning.controls import is_trusted

WORTH_SAVING = 0.1
FIRST_FIT = 100
LEAST_TESTED = 200
_USUAL_LOSS = Loss(worse=2.5, same=45, better=2.5)
"""Stands in for evidence until there is some."""
# Shadows run on every request only while they are soon done and soon repaid.
_MOST_AT_FULL_PACE = 3600
_REPAID_WITHIN_REQUESTS = 10_000
_HOPE_REPAID_WITHIN_REQUESTS = 1000
# Otherwise they add this share to the bill.
_PACED_PROVING, _TRICKLE = 0.02, 0.01
_SUSPICIOUS_ALARM = 1.5
_SUSPICIOUS_AUDIT_SHARE = 0.25
_COMPLAINED_AUDIT_SHARE = 0.1
_USUAL_CONTROL_SHARE, _AUDITS_CONTROL_SHARE = 0.03, 0.1


def saving(standing: Standing, share_saved: float, audit_share: float) -> float:
    """A share of the bill saved, less the cost of watching."""
    spend = standing.spend
    return share_saved - audit_share * (1 + spend.judge_usd / (spend.strong_usd or math.inf))


def saving_of(standing: Standing, trial: Trial, audit_share: float) -> float:
    return saving(standing, (trial.fitted + trial.tested).share_saved, audit_share)


def comparisons_needed(standing: Standing, trial: Trial, *, with_luck: bool = False) -> float:
    """Infinite if the rule looks to be over the limit. With luck, it is a standard error better than it looks."""
    like = (trial.fitted + trial.tested).loss
    like += _USUAL_LOSS if like.count < FIRST_FIT else Loss()
    if with_luck:
        shift = min(math.sqrt(like.worse + like.unknown + like.better), like.worse)
        like += Loss(worse=-shift, same=shift)
    return max(trial.tested.loss.more_needed(standing.max_loss, like), LEAST_TESTED - trial.tested.loss.count)


def still_to_prove(standing: Standing) -> dict[str, float | None]:
    """The comparisons that the nearest rule is expected to need, and their price. None where no end is in sight."""
    needed = min((comparisons_needed(standing, trial) for trial in standing.trials), default=math.inf)
    if standing.state != "proving" or math.isinf(needed):
        return {"comparisons_needed": None, "comparisons_usd": None}
    spend = standing.spend
    price_usd = needed * (spend.cheap_usd + spend.judge_usd) / spend.examples if spend.examples else None
    return {"comparisons_needed": math.ceil(needed), "comparisons_usd": price_usd}


def is_worth_full_pace(standing: Standing, audit_share: float) -> bool:
    """Whether comparing every request is soon done and soon repaid, by a first rule or by a better one."""
    spend = standing.spend
    if spend.examples < FIRST_FIT:
        return True
    if spend.examples >= _MOST_AT_FULL_PACE or not spend.strong_usd:
        return False
    calls_each = (spend.cheap_usd + spend.judge_usd) / spend.strong_usd
    already = saving_of(standing, standing.live, audit_share) if standing.live else 0
    for trial in standing.trials:
        needed = comparisons_needed(standing, trial, with_luck=True)
        # Once live, what was spent has been earned; and each audit forgoes a saving too.
        calls = needed * (calls_each + already) if standing.live else spend.examples * calls_each
        repaid = calls < (saving_of(standing, trial, audit_share) - already) * _REPAID_WITHIN_REQUESTS
        if repaid and spend.examples + needed <= 2 * _MOST_AT_FULL_PACE:
            return True
    return not standing.live and spend.examples * calls_each < standing.hope * _HOPE_REPAID_WITHIN_REQUESTS


def share_for_complaints(standing: Standing) -> float:
    return _COMPLAINED_AUDIT_SHARE * standing.has_complaints


def share_to_compare(standing: Standing, audit_share: float) -> float:
    """The share of requests to shadow or, once live, to audit."""
    if standing.is_at_full_pace:
        # With nothing on trial, only the fit can say whether more examples are of use.
        return 1 if standing.trials or standing.examples < standing.fit_after else 0
    if standing.live:
        is_suspicious = max(standing.alarms, default=0) > _SUSPICIOUS_ALARM or False in standing.controls[-1:]
        return max(audit_share, _SUSPICIOUS_AUDIT_SHARE * is_suspicious, share_for_complaints(standing))
    spend = standing.spend
    budget_usd = (_PACED_PROVING if standing.trials else _TRICKLE) * spend.strong_usd
    return min(budget_usd / ((spend.cheap_usd + spend.judge_usd) or math.inf), 0.25) or _TRICKLE


def control_share(standing: Standing | None) -> float:
    """The share of verdicts that come with a control: all, until the judge has passed a few in a row."""
    if standing is None or not is_trusted(standing.controls):
        return 1
    return _USUAL_CONTROL_SHARE if standing.is_at_full_pace else _AUDITS_CONTROL_SHARE


def most_uncounted(standing: Standing) -> float:
    """How many shadows a Router may start before it hears what they showed. Few, until a rule looks promising."""
    is_promising = any(trial.tested.loss.count >= FIRST_FIT / 2 for trial in standing.trials)
    return math.inf if is_promising else FIRST_FIT / 2
