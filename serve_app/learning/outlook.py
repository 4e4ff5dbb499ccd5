"""What a standing foretells: a rule's saving, the cost of proving it, and so how much to compare."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

from msgspec.structs import asdict

from serve_app.core.loss import Loss, margin_needed
from serve_app.core.rule import hint_in
from serve_app.core.standing import Standing, Trial
from serve_app.learning.controls import is_trusted

WORTH_SAVING = 0.1
FIRST_FIT = 100
LEAST_TESTED = 200
_USUAL_LOSS = Loss(worse=2.5, same=45, better=2.5)
"""Stands in for evidence until there is some."""
_USUAL_MEAN, _USUAL_SPREAD = 0.005, 0.02
"""Of a rule's true loss. A cheap model is seldom much the better one, so a lucky start is not believed."""
# Shadows run on every request only while they are soon done and soon repaid.
_MOST_AT_FULL_PACE = 3800
_EARNED_BY_A_REQUEST = 0.1
"""Of a comparison at full pace. So a kind that keeps stepping back cannot double its bill for ever."""
_REPAID_WITHIN_REQUESTS = 200_000
_CALLS_FOR_A_WHOLE_HOPE = 9000
_STALE_SHARE = 0.1
# Otherwise they add this share to the bill.
_PACED_PROVING, _TRICKLE = 0.02, 0.01
_REINVESTED = 0.25
"""The share of a live rule's saving that may then go on proving a better one."""
_CALLS_FOR_FITTING, _GRADED_IN_FULL = 2400, 0.15
"""Once verdicts have cost as much as so many strong answers, only this share of examples is graded in full."""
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


def _seen(trial: Trial) -> Loss:
    seen = trial.fitted.loss + trial.tested.loss
    return seen + _USUAL_LOSS if seen.count < FIRST_FIT else seen


def comparisons_needed(standing: Standing, trial: Trial, like: Loss | None = None) -> float:
    """If they come out `like` this, or else as they have. Infinite if that is over the limit."""
    tested = trial.tested.loss
    return max(tested.more_needed(standing.max_loss, like or _seen(trial)), LEAST_TESTED - tested.count)


class _Prospect(NamedTuple):
    chance: float
    """That a rule is proven within some number of comparisons."""
    comparisons: float
    """How many that should take, if it is."""


def _prospect(standing: Standing, trial: Trial, comparisons: int) -> _Prospect:
    seen, tested = _seen(trial), trial.tested.loss
    if not (fresh_share := 1 - seen.repeats / seen.count):
        return _Prospect(0, comparisons)
    untied = min((seen.untied + 1) / seen.count, 1)
    # The examples that a rule was chosen on flatter it, so they count for half.
    evidence, prior = (seen.count + tested.count) / 2 * fresh_share, untied / _USUAL_SPREAD**2
    mean = ((seen.excess + tested.excess) / 2 * fresh_share + prior * _USUAL_MEAN) / (evidence + prior)
    doubt = math.sqrt(untied / (evidence + prior))

    total = tested.count + comparisons
    most_excess = total * (standing.max_loss - margin_needed(untied, total * fresh_share))
    spread = math.hypot(comparisons * doubt, math.sqrt(comparisons * untied / fresh_share))
    chance = NormalDist(tested.excess + comparisons * mean, spread).cdf(most_excess)
    worse = min(max((untied + mean - doubt) / 2, 0), untied)
    lucky = Loss(worse, 1 - untied, untied - worse, repeats=1 - fresh_share)
    return _Prospect(chance, min(comparisons_needed(standing, trial, lucky), comparisons))


def _live_saving(standing: Standing, audit_share: float) -> float:
    return saving_of(standing, standing.live, audit_share) if standing.live else 0


def _gain(standing: Standing, saving: float, audit_share: float) -> float:
    """Of a saving, the part beyond the live rule's, or beyond the least that is worth going live for."""
    return max(saving - max(_live_saving(standing, audit_share), WORTH_SAVING), 0)


def _gain_of(standing: Standing, trial: Trial, audit_share: float) -> float:
    return _gain(standing, saving_of(standing, trial, audit_share), audit_share)


def expected_gain(standing: Standing, trial: Trial, audit_share: float) -> float:
    comparisons = max(_MOST_AT_FULL_PACE - standing.spend.examples, _MOST_AT_FULL_PACE // 4)
    return _prospect(standing, trial, comparisons).chance * _gain_of(standing, trial, audit_share)


def still_to_prove(standing: Standing) -> dict[str, float | None]:
    """The comparisons that the nearest rule is expected to need, and their price. None where no end is in sight."""
    needed = min((comparisons_needed(standing, trial) for trial in standing.trials), default=math.inf)
    if standing.state != "proving" or math.isinf(needed):
        return {"comparisons_needed": None, "comparisons_usd": None}
    spend = standing.spend
    price_usd = needed * (spend.cheap_usd + spend.judge_usd) / spend.examples if spend.examples else None
    return {"comparisons_needed": math.ceil(needed), "comparisons_usd": price_usd}


def hints_tried(standing: Standing) -> list[dict[str, Any]]:
    """As reports show them. The loss is that of the hinted answers that passed the gates."""
    return [
        {
            **asdict(hint_in(seat)),
            "tried": record.tried,
            "rescue_rate": record.rescued.count / record.tried,
            "loss": record.rescued.summary(),
            "is_served": bool(standing.live and standing.live.rule.hint == hint_in(seat)),
        }
        for seat, record in standing.hints.items()
    ]


def _calls_each(standing: Standing, audit_share: float) -> float:
    """A comparison's price, in strong answers. An audit also forgoes what its request would have saved."""
    spend = standing.spend
    return (spend.cheap_usd + spend.judge_usd) / (spend.strong_usd or 1) + _live_saving(standing, audit_share)


def _is_a_trial_repaid(standing: Standing, audit_share: float, most_comparisons: int) -> bool:
    """Whether what is left to spend on one is less than it stands to save. What is spent already is gone."""
    calls_each = _calls_each(standing, audit_share)
    for trial in standing.trials:
        chance, comparisons = _prospect(standing, trial, most_comparisons)
        gain = chance * _gain_of(standing, trial, audit_share)
        if comparisons * calls_each < gain * _REPAID_WITHIN_REQUESTS:
            return True
    return False


def hurried_after_an_example(standing: Standing) -> float:
    if standing.is_at_full_pace:
        return standing.hurried + 1
    requests = 1 / (standing.share or 1)
    return max(standing.hurried - requests * _EARNED_BY_A_REQUEST, 0)


def _left_at_full_pace(standing: Standing) -> int:
    return _MOST_AT_FULL_PACE - round(standing.hurried)


def is_worth_full_pace(standing: Standing, audit_share: float) -> bool:
    """Whether comparing every request is soon done and soon repaid, by a first rule or by a better one."""
    spend = standing.spend
    if spend.examples < FIRST_FIT:
        return True
    if (left := _left_at_full_pace(standing)) <= 0 or not spend.strong_usd:
        return False
    if _is_a_trial_repaid(standing, audit_share, left):
        return True
    # Later fits are better. A large hope is worth more, and is also likelier to come true in part.
    hope = _gain(standing, standing.hope, audit_share)
    return spend.examples * _calls_each(standing, audit_share) < hope**2 * _CALLS_FOR_A_WHOLE_HOPE


def has_a_stale_fit(standing: Standing) -> bool:
    """Whether a new one would know enough more to matter, with time left to prove what it finds."""
    stale_after = max(FIRST_FIT, standing.spend.examples * _STALE_SHARE)
    return _left_at_full_pace(standing) > 0 and standing.examples - standing.fitted_at >= stale_after


def share_for_complaints(standing: Standing) -> float:
    return _COMPLAINED_AUDIT_SHARE * standing.has_complaints


def share_to_compare(standing: Standing, audit_share: float) -> float:
    """The share of requests to shadow or, once live, to audit."""
    if standing.is_at_full_pace:
        # With nothing on trial, only the fit can say whether more examples are of use.
        if standing.trials or standing.examples < standing.fit_after:
            return 1
        return audit_share if standing.live else 0
    if standing.live:
        doubts_the_judge = standing.missing_verdicts or False in standing.controls[-1:]
        is_suspicious = max(standing.alarms, default=0) > _SUSPICIOUS_ALARM or bool(doubts_the_judge)
        for_a_better_rule = 0.0
        if _is_a_trial_repaid(standing, audit_share, _MOST_AT_FULL_PACE):
            budget = _REINVESTED * _live_saving(standing, audit_share)
            for_a_better_rule = budget / _calls_each(standing, audit_share)
        for_suspicion = _SUSPICIOUS_AUDIT_SHARE * is_suspicious
        return max(audit_share, for_suspicion, share_for_complaints(standing), for_a_better_rule)
    spend = standing.spend
    budget_usd = (_PACED_PROVING if standing.trials else _TRICKLE) * spend.strong_usd
    return min(budget_usd / ((spend.cheap_usd + spend.judge_usd) or math.inf), 0.25) or _TRICKLE


def share_graded_in_full(standing: Standing) -> float:
    """A fit needs a verdict on every answer of a pool, and a test only on the one that its rule would serve."""
    spend = standing.spend
    has_enough = spend.judge_usd * spend.examples > _CALLS_FOR_FITTING * spend.strong_usd
    return _GRADED_IN_FULL if has_enough and standing.trials else 1


def control_share(standing: Standing | None) -> float:
    """The share of verdicts that come with a control: all, until the judge has passed a few in a row."""
    if standing is None or not is_trusted(standing.controls):
        return 1
    return _USUAL_CONTROL_SHARE if standing.is_at_full_pace else _AUDITS_CONTROL_SHARE


def most_uncounted(standing: Standing) -> float:
    """How many shadows a Router may start before it hears what they showed. Few, until a rule looks promising."""
    is_promising = any(trial.tested.loss.count >= FIRST_FIT / 2 for trial in standing.trials)
    return math.inf if is_promising else FIRST_FIT / 2
