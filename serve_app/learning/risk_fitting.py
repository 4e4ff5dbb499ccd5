"""Fitting the risk of each cheap answer: by itself, and beside the others that have been asked for.

An answer has dozens of features, and a few hundred examples hold few bad answers. So the features are
summed up once for each seat, and each set of seats adds only a handful of weights to that.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from serve_app.core.rule import OWN, Logistic, Opinion, is_hinted, is_repeat, signs_of
from serve_app.core.standing import Example
from serve_app.learning.fitting import Flags, Floats, fit_logistic

_OWN_FREEDOMS = (0.01, 0.03, 0.1, 1)
_SIGNS_FREEDOMS = (1,)
_BETTER_WEIGHT = 4
_AS_IT_IS = Logistic(weights={OWN: 1})
_NO_ANSWER = Opinion()


def _table(rows: Sequence[Mapping[str, float]], missing: float) -> tuple[list[str], Floats]:
    names = sorted({name for row in rows for name in row})
    return names, np.array([[row.get(name, missing) for name in names] for row in rows], dtype=float)


class Answers:
    """One seat's answers, as columns, with the risk that each shows by itself."""

    def __init__(self, opinions: Sequence[Opinion], dearness: Floats) -> None:
        self.passed: Flags = np.array([opinion.features is not None for opinion in opinions])
        self.cost_usd: Floats = np.array([opinion.cost_usd for opinion in opinions], dtype=float)
        self.losses: Floats = np.array([opinion.loss for opinion in opinions], dtype=float)
        """NaN where unknown."""
        self.worse: Flags = ~(self.losses <= 0)
        # Escalating by mistake matters more where the strong answer is dear, or is the worse of the two.
        regrets: Floats = np.where(self.worse, 1, dearness + _BETTER_WEIGHT * (self.losses == -1))
        self.weights: Floats = np.where(self.passed, regrets, 0)
        self.model, self.log_odds = self._fit(*_table([opinion.features or {} for opinion in opinions], 0))

    def _fit(self, names: list[str], raw: Floats) -> tuple[Logistic, Floats]:
        centre, spread = raw.mean(axis=0), np.where(raw.std(axis=0) > 1e-9, raw.std(axis=0), 1)
        x = (raw - centre) / spread
        if names and (fitted := fit_logistic(names, x, self.worse, self.weights, _OWN_FREEDOMS)):
            slopes = np.array(list(fitted[0].weights.values())) / spread
            weights = dict(zip(names, slopes.tolist(), strict=True))
            return Logistic(float(fitted[0].bias - slopes @ centre), weights), fitted[1]
        # With too few of either sort to learn from, every risk is the same.
        odds = (1 + (self.worse & self.passed).sum()) / (1 + (~self.worse & self.passed).sum())
        return Logistic(float(np.log(odds))), np.full(len(raw), np.log(odds))


class Safest(NamedTuple):
    """In each example, the answer that a set of seats favours, by held-out risks."""

    models: dict[str, Logistic]
    risks: Floats
    """Infinite where the gates refused them all."""
    losses: Floats


class Risks:
    def __init__(self, examples: Sequence[Example], pool: Sequence[str]) -> None:
        self._examples = examples
        strong_usd = np.array([example.strong_usd for example in examples], dtype=float)
        dearness = strong_usd / strong_usd.mean() if strong_usd.any() else np.ones(len(examples))
        self.answers = {
            seat: Answers([e.opinions.get(seat, _NO_ANSWER) for e in examples], dearness) for seat in pool
        }
        self._own = [
            {seat: float(a.log_odds[row]) for seat, a in self.answers.items() if a.passed[row]}
            for row in range(len(examples))
        ]
        self._safest: dict[frozenset[str], Safest] = {}

    def _beside(self, seat: str, asked: Sequence[str]) -> tuple[Logistic, Floats]:
        answers = self.answers[seat]
        if len(asked) > 1:
            signs = [
                signs_of(seat, asked, example.opinions, own) if seat in own else {}
                for example, own in zip(self._examples, self._own, strict=True)
            ]
            names, x = _table(signs, np.nan)
            weights = answers.weights * ~np.isnan(x).any(axis=1)
            if fitted := fit_logistic(names, x, answers.worse, weights, _SIGNS_FREEDOMS):
                return fitted
        return _AS_IT_IS, answers.log_odds

    def safest(self, asked: Sequence[str]) -> Safest:
        """After a hint, only the hinted answer can be served."""
        if (key := frozenset(asked)) not in self._safest:
            servable = list(filter(is_hinted, asked)) or [seat for seat in asked if not is_repeat(seat)]
            fitted = {seat: self._beside(seat, asked) for seat in sorted(servable)}
            risks = np.array(
                [
                    np.where(self.answers[s].passed, special.expit(odds), np.inf)
                    for s, (_, odds) in fitted.items()
                ]
            )
            losses = np.choose(risks.argmin(axis=0), [self.answers[seat].losses for seat in fitted])
            models = {seat: model for seat, (model, _) in fitted.items()}
            self._safest[key] = Safest(models, risks.min(axis=0), losses)
        return self._safest[key]
