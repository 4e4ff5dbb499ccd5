"""Fitting the bucketer and the risk gate. Each also returns scores for rows that it did not see."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from gates.risk import DIFFICULTY, RiskWeights
from serve_app.config.weights import SLOTS, BucketerWeights

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

FOLDS = 5
_RIDGE_PENALTIES = (3, 10, 30)
_LOGISTIC_FREEDOMS = (0.01, 0.03, 0.1, 1)


def _held_out(rows: int, predict: Callable[[Any, Any], Any]) -> Floats:
    scores = np.zeros(rows)
    for train, test in KFold(FOLDS, shuffle=True, random_state=0).split(scores):
        scores[test] = predict(train, test)
    return scores


def fit_bucketer(slots: Sequence[Sequence[int]], gain: Floats) -> tuple[BucketerWeights, Floats]:
    """`gain` is 1 where only the strong model was right, and -1 where only the cheap one was."""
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


def fit_risk(
    found: Sequence[dict[str, float]], difficulty: Floats, wrong: Flags, teaches: Flags
) -> tuple[RiskWeights, Floats] | None:
    """Learns from the rows in `teaches`, and scores all. None if those hold too few of either sort."""
    if min((wrong & teaches).sum(), (~wrong & teaches).sum()) < FOLDS:
        return None
    vectorizer = DictVectorizer(sparse=False)
    raw = np.column_stack([vectorizer.fit_transform(found), difficulty])
    scaler = StandardScaler().fit(raw)
    x = scaler.transform(raw)

    def fit(freedom: float, rows: Any) -> Any:
        return LogisticRegression(C=freedom, max_iter=1000).fit(x[rows], wrong[rows])

    def held_out(freedom: float) -> Floats:
        def predict(train: Any, test: Any) -> Any:
            train = train[teaches[train]]
            one_sort = wrong[train].all() or not wrong[train].any()
            return wrong[teaches].mean() if one_sort else fit(freedom, train).predict_proba(x[test])[:, 1]

        return _held_out(len(wrong), predict)

    tried = {freedom: held_out(freedom) for freedom in _LOGISTIC_FREEDOMS}
    best = min(tried, key=lambda freedom: float(log_loss(wrong[teaches], tried[freedom][teaches])))
    model = fit(best, teaches)
    slopes = model.coef_[0] / scaler.scale_
    weights = RiskWeights(
        format=1,
        bias=model.intercept_[0] - slopes @ scaler.mean_,
        weights=dict(zip([*vectorizer.feature_names_, DIFFICULTY], slopes.tolist(), strict=True)),
        usual_difficulty=difficulty.mean(),
    )
    return weights, tried[best]
