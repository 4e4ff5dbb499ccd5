"""Finding the cheapest policy that keeps a promise: its bucketer, its gates and its rule."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from serve_app.config.weights import BucketerWeights
from serve_app.core.loss import Loss
from serve_app.core.rule import Rule, is_hinted
from serve_app.learning import curves
from serve_app.learning.cuts import Cut, Ranking, cheapest_cut
from serve_app.learning.examples import MIN_LEAD, Row, lead_of
from serve_app.learning.fitting import FOLDS, Floats, fit_bucketer
from serve_app.learning.promise import Promise
from serve_app.learning.rule_fitting import Choice, RuleFitter

MIN_EXAMPLES = 100
_WORTH_SAVING = 0.03


@dataclass
class Tuned:
    verdict: str
    """`promised`, `too_thin` or `does_not_pay`."""
    figures: dict[str, Any]
    bucketer: BucketerWeights | None = None
    strong_above: float | None = None
    rule: Rule = field(default_factory=Rule)
    added_gates: list[str] = field(default_factory=list)
    rescue_rate: float | None = None
    """Of the rule's hint, if it buys one."""


def _curve(ranking: Ranking) -> list[curves.Point]:
    gains = np.nan_to_num(ranking.losses, nan=1)
    return curves.curve(map(curves.Escalation, ranking.risks.tolist(), gains.tolist()))


def _merit(ranking: Ranking) -> float:
    """How far the loss stays under zero, over all shares escalated."""
    points = _curve(ranking)
    return curves.mean_gain(points) - points[-1].gain


class Tuner:
    def __init__(self, rows: list[Row], pool: list[str], promise: Promise, most_answers: int) -> None:
        self._rows = rows
        self._pool = pool
        self._promise = promise
        self._most_answers = most_answers
        self._losses = np.array([row.example.loss for row in rows], dtype=float)
        self._strong_usd = np.array([row.example.strong_usd for row in rows])
        self._graded = int(np.isfinite(self._losses).sum())
        self._escalating_all = Cut(0, float(self._strong_usd.sum()), Loss(same=len(rows)))

    def _fitter(self, difficulty: Floats, gates: list[str], pool: list[str]) -> RuleFitter:
        scores = difficulty.tolist()
        return RuleFitter([row.under(gates, s) for row, s in zip(self._rows, scores, strict=True)], pool)

    def _gates_to_add(self, difficulty: Floats, optional: list[str]) -> list[str]:
        """A gate is added if it mostly refuses wrong answers, and improves the ranking with every opinion in."""

        def merit(gates: list[str]) -> float:
            order = tuple(self._pool[: self._most_answers])
            return _merit(self._fitter(difficulty, gates, list(order)).ranking(order, [0] * (len(order) - 1)))

        added: list[str] = []
        for name in sorted(optional, reverse=True):
            if lead_of(name, self._rows) >= MIN_LEAD:
                added = max(added, [*added, name], key=merit)
        return added

    def _verdict(self, cut: Cut | None) -> str:
        if cut is None or self._graded < MIN_EXAMPLES:
            return "too_thin"
        pays = cut.cost_usd < (1 - _WORTH_SAVING) * self._escalating_all.cost_usd
        return "promised" if pays else "does_not_pay"

    def _best_ranking(self, fitter: RuleFitter) -> Choice:
        """With no promise to make, the rule that is of most use to `replay`. It escalates everything."""
        orders = [tuple(fitter.pool[:count]) for count in range(1, self._most_answers + 1)]
        rankings = {order: fitter.ranking(order, [0] * (len(order) - 1)) for order in orders}
        order = max(rankings, key=lambda order: _merit(rankings[order]))
        return Choice(fitter.rule(order, [0] * len(order)), rankings[order], self._escalating_all)

    def _figures(self, ranking: Ranking, cut: Cut) -> dict[str, Any]:
        measures = curves.measures(_curve(ranking))
        figures = {
            "examples": self._graded,
            "loss": cut.loss.summary(),
            "cost_usd": cut.cost_usd,
            "strong_share": float((ranking.risks > cut.threshold).mean()),
            "strong_cost_usd": self._escalating_all.cost_usd,
            **(measures._asdict() if measures else {}),
        }
        grades = [row.grades for row in self._rows if row.grades and row.example.loss is not None]
        if len(grades) == len(self._rows) and cut.loss.mean is not None:
            cheap, strong = np.mean([(each.cheap, each.strong) for each in grades], axis=0).tolist()
            figures |= {
                "accuracy": strong - cut.loss.mean,
                "cheap_accuracy": cheap,
                "strong_accuracy": strong,
            }
        return figures

    def _by_prompt(self, bucketer: BucketerWeights, difficulty: Floats) -> Tuned:
        examples = [row.example for row in self._rows]
        cheap_usd = np.array([example.cheap_usd for example in examples])
        ranking = Ranking(difficulty, self._losses, cheap_usd, self._strong_usd)
        found = cheapest_cut(ranking, self._promise.is_kept, sum(example.is_repeat for example in examples))
        cut = found or self._escalating_all
        return Tuned(self._verdict(found), self._figures(ranking, cut), bucketer, cut.threshold)

    def tune(self, optional_gates: list[str]) -> Tuned:
        if self._graded < 2 * FOLDS:
            return Tuned("too_thin", {"examples": self._graded})
        gains = np.nan_to_num(self._losses, nan=1)
        bucketer, difficulty = fit_bucketer([row.slots for row in self._rows], gains)
        if not any(row.has_text for row in self._rows):  # With no answers, only the prompt can decide.
            return self._by_prompt(bucketer, difficulty)
        gates = self._gates_to_add(difficulty, optional_gates)
        hints = sorted({seat for row in self._rows for seat in row.example.opinions if is_hinted(seat)})
        fitter = self._fitter(difficulty, gates, self._pool + hints)
        choice = fitter.cheapest(self._promise.is_kept, self._most_answers)
        verdict = self._verdict(choice.cut if choice else None)
        rule, ranking, cut = choice if choice and verdict == "promised" else self._best_ranking(fitter)
        hinted_risks = ranking.risks[ranking.risks >= 0]
        rescue_rate = float((hinted_risks <= cut.threshold).mean()) if rule.hint else None
        return Tuned(verdict, self._figures(ranking, cut), bucketer, None, rule, gates, rescue_rate)
