"""Fitting a rule to examples, for `hintgate tune` and `mode: auto` alike: its seats, their order and thresholds."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from serve_app.core.catching_up import CatchingUp
from serve_app.core.loss import Loss, margin_needed
from serve_app.core.rule import Rule, Step, is_hinted, model_in, seats_of
from serve_app.core.standing import Example, Fit, Showing, Trial
from serve_app.learning.cuts import Cut, IsAllowed, Ranking, cheapest_cut
from serve_app.learning.fitting import Floats
from serve_app.learning.hint_fitting import Hinted, hinted
from serve_app.learning.risk_fitting import Risks

_PROOF_LENGTHS = (800, 2000, 3500)
"""`mode: auto` is given the cheapest rule that so many comparisons should prove, for each of these."""
_LEAST_MARGIN = 0.5
"""Of the limit. A rule that is chosen from many owes some of its looks to luck."""
_OPTIMISM_Z = 1.5
_ORDERS_KEPT = 6
_THRIFTS = (0, *np.geomspace(0.03, 10, 12).tolist())
"""The risk to bear rather than ask again, for each strong answer's price that asking would cost."""

Order = tuple[str, ...]


class Choice(NamedTuple):
    rule: Rule
    ranking: Ranking
    cut: Cut


class RuleFitter:
    def __init__(self, examples: Sequence[Example], seats: Sequence[str]) -> None:
        """`seats` are the pool's, and those of any hints that its first model took."""
        heard = [seat for seat in seats if any(seat in example.opinions for example in examples)]
        self.pool = [seat for seat in heard if not is_hinted(seat)]
        self._hints = list(filter(is_hinted, heard))
        self._taker = seats[0]
        self._examples = examples
        self._risks = Risks(examples, heard)
        self._hinted = cache(self._find_hinted)
        self._strong_usd = np.array([example.strong_usd for example in examples], dtype=float)
        self.repeats = sum(example.is_repeat for example in examples)
        self.strong_usd = float(self._strong_usd.sum())

    def _find_hinted(self, order: Order) -> Hinted:
        return hinted(self._examples, order[-1], self._risks.safest(order[:-1]), self._risks.safest(order))

    def _cost_usd(self, order: Order) -> Floats:
        """Of its last step."""
        return (self._hinted(order) if is_hinted(order[-1]) else self._risks.answers[order[-1]]).cost_usd

    def ranking(self, order: Order, thresholds: Sequence[float]) -> Ranking:
        """`thresholds` are those of every step but the last."""
        rows, measured_share = len(self._strong_usd), 1.0
        is_open, (risks, losses, asking_usd) = np.ones(rows, dtype=bool), np.zeros((3, rows))
        for count, (seat, threshold) in enumerate(zip(order, (*thresholds, -1), strict=True), 1):
            step = self._hinted(order) if is_hinted(seat) else self._risks.safest(order[:count])
            if isinstance(step, Hinted):
                measured_share -= (is_open & step.is_borrowed).sum() / (is_open.sum() + 1)
            asking_usd += is_open * self._cost_usd(order[:count])
            risks[is_open], losses[is_open] = step.risks[is_open], step.losses[is_open]
            is_open &= step.risks > threshold
        risks = np.where(is_open, risks, risks - 2)
        return Ranking(risks, losses, asking_usd, asking_usd + self._strong_usd, float(measured_share))

    def rule(self, order: Order, thresholds: Sequence[float]) -> Rule:
        steps = (
            Step(seat, self._risks.answers[seat].model, threshold, self._risks.safest(order[:count]).models)
            for count, (seat, threshold) in enumerate(zip(order, thresholds, strict=True), 1)
        )
        return Rule(tuple(steps))

    def _choices(self, order: Order, is_allowed: IsAllowed) -> Iterator[Choice]:
        """One figure sets all the early thresholds: a free one for each would be fitted to chance."""
        later_usd = (self._cost_usd(order[: count + 1]).sum() for count in range(1, len(order)))
        prices = [float(usd) / (self.strong_usd or 1) for usd in later_usd]
        for early in dict.fromkeys(tuple(min(thrift * p, 1) for p in prices) for thrift in _THRIFTS):
            ranking = self.ranking(order, early)
            cut = cheapest_cut(ranking, is_allowed, self.repeats)
            if cut and (is_hinted(order[-1]) or cut.threshold >= max(early, default=0)):
                yield Choice(self.rule(order, (*early, cut.threshold)), ranking, cut)

    def cheapest(self, is_allowed: IsAllowed, most_answers: int | None = None) -> Choice | None:
        """By held-out risks. The most promising orders grow by a seat at a time, and a tie goes to the shorter."""
        is_allowed = cache(is_allowed)
        found: dict[Order, Choice | None] = {}

        def try_all(orders: list[Order]) -> None:
            found.update({o: min(self._choices(o, is_allowed), key=_cost_usd, default=None) for o in orders})

        def most_promising(orders: Iterable[Order]) -> list[Order]:
            return sorted(orders, key=lambda order: _cost_usd(found[order]))[:_ORDERS_KEPT]

        orders: list[Order] = [()]
        for _ in self.pool[:most_answers]:
            grown = ((*order, seat) for order in orders for seat in self.pool)
            # That rules out a seat twice, and a repeat ahead of its first answer.
            try_all(orders := [o for o in grown if tuple(seats_of(list(map(model_in, o)))) == o])
            orders = most_promising(orders)
        led_by_the_taker = most_promising(order for order in found if order[0] == self._taker)
        try_all([(*order, hint) for order in led_by_the_taker for hint in self._hints])
        return min(found.values(), key=_cost_usd, default=None)


def _cost_usd(choice: Choice | None) -> float:
    return choice.cut.cost_usd if choice else math.inf


def fit_rule(examples: Sequence[Example], seats: Sequence[str], max_loss: float) -> Fit:
    """Rules for `mode: auto` to put on trial, from a cautious one that is soon proven to a bold one."""
    examples = [example for example in examples if not example.is_partial]
    fitter = RuleFitter(examples, seats)
    is_alone = all(map(is_hinted, seats[1:]))

    def provable(comparisons: int) -> IsAllowed:
        def is_allowed(loss: Loss) -> bool:
            margin = margin_needed((loss.untied + 1) / loss.count, comparisons)
            return loss.excess / loss.count <= max_loss - max(margin, _LEAST_MARGIN * max_loss)

        return is_allowed

    def is_within_with_luck(loss: Loss) -> bool:
        """With most verdicts not ties, even a level rule could not be proven soon, so luck is no help."""
        if margin_needed(loss.untied / loss.count, _PROOF_LENGTHS[-1]) > max_loss:
            return provable(_PROOF_LENGTHS[-1])(loss)
        return loss.excess - _OPTIMISM_Z * math.sqrt(loss.untied) <= max_loss * loss.count

    def trial(choice: Choice) -> Trial:
        lots = zip(examples, choice.ranking.risks <= choice.cut.threshold, strict=True)
        catching_up = sum((e.catching_up(is_served=served) for e, served in lots if e.turn), CatchingUp())
        loss = replace(choice.cut.loss, repeats=fitter.repeats)  # On trial, every hint is really tried.
        only_trusts_the_gates = is_alone and not choice.rule.hint and choice.cut.threshold == 1
        showing = Showing(loss, choice.cut.cost_usd, fitter.strong_usd, catching_up)
        return Trial(Rule() if only_trusts_the_gates else choice.rule, showing)

    lucky = fitter.cheapest(is_within_with_luck)
    choices = (fitter.cheapest(provable(comparisons)) for comparisons in _PROOF_LENGTHS)
    return Fit(
        list(map(trial, filter(None, choices))), max(trial(lucky).fitted.share_saved, 0) if lucky else 0
    )
