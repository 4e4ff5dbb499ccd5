"""Fitting the bucketer and logistic models. Each also returns scores for rows that it did not see."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold

from serve_app.config.weights import SLOTS, BucketerWeights
from serve_app.core.rule import Logistic

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

FOLDS = 5
_RIDGE_PENALTIES = (3, 10, 30)


def _held_out(rows: int, predict: Callable[[Any, Any], Any]) -> Floats:
    scores = np.zeros(rows)
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(scores):
        scores[test] = predict(train, test)
    return scores


def fit_bucketer(slots: Sequence[Sequence[int]], gain: Floats) -> tuple[BucketerWeights, Floats]:
    """`gain` is the cheap answer's loss."""
    sizes = np.array([len(row) for row in slots])
    values = np.repeat(np.maximum(sizes, 1) ** -0.5, sizes)
    x = sparse.csr_matrix((values, np.concatenate(slots), np.r_[0, sizes.cumsum()]), (len(slots), SLOTS))

    def held_out(penalty: float) -> Floats:
        return _held_out(
            len(gain), lambda train, test: Ridge(penalty).fit(x[train], gain[train]).predict(x[test])
        )

    tried = {penalty: held_out(penalty) for penalty in _RIDGE_PENALTIES}
    best = min(tried, key=lambda penalty: float(((tried[penalty] - gain) ** 2).sum()))
    model = Ridge(best).fit(x, gain)
    centre, spread = tried[best].mean(), max(tried[best].std(), 1e-6)
    scores = special.expit((tried[best] - centre) / spread)
    low, high = np.quantile(scores, [1 / 3, 2 / 3])
    weights = BucketerWeights(
        format=1,
        bias=(model.intercept_ - centre) / spread,
        thousandths=np.rint(model.coef_ / spread * 1000).astype(int).tolist(),
        cuts=(low, high),
    )
    return weights, scores


def fit_logistic(
    names: Sequence[str], x: Floats, worse: Flags, weights: Floats, freedoms: Sequence[float]
) -> tuple[Logistic, Floats] | None:
    """Learns from the rows that have weight, with the freedom that predicts best, and gives every row's log odds.

    None if they hold too few of either sort. What is missing from `x` is taken as `Logistic.at_worst` takes it.
    """
    teaches = weights > 0
    if min((worse & teaches).sum(), (~worse & teaches).sum()) < FOLDS:
        return None

    def fit(freedom: float, rows: Any) -> Any:
        return LogisticRegression(C=freedom, solver="newton-cholesky").fit(
            x[rows], worse[rows], weights[rows]
        )

    def held_out(freedom: float) -> Floats:
        def predict(train: Any, test: Any) -> Any:
            train = train[teaches[train]]
            if worse[train].all() or not worse[train].any():
                return special.logit(worse[teaches].mean())
            model = fit(freedom, train)
            slopes = model.coef_[0]
            return np.where(np.isnan(x[test]), slopes > 0, x[test]) @ slopes + model.intercept_[0]

        return _held_out(len(worse), predict)

    tried = {freedom: held_out(freedom) for freedom in freedoms}
    best = min(tried, key=lambda f: float(np.logaddexp(0, np.where(worse, -1, 1) * tried[f]) @ weights))
    model = fit(best, teaches)
    slopes = dict(zip(names, model.coef_[0].tolist(), strict=True))
    return Logistic(float(model.intercept_[0]), slopes), tried[best]
