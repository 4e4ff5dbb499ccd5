"""Where to cut a ranking by risk: serve all that is under the cut, and escalate the rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from serve_app.core.loss import Loss
from serve_app.learning.fitting import Floats

IsAllowed = Callable[[Loss], bool]


class Ranking(NamedTuple):
    """Each example's lot under a rule whose last threshold is still open."""

    risks: Floats
    """Negative if it is served whatever that threshold, and infinite if it never is."""
    losses: Floats
    """If it is served. NaN where that is unknown."""
    served_usd: Floats
    escalated_usd: Floats
    measured_share: float = 1
    """Of the examples that reach a hint, those that really tried it. The evidence is worth only that share."""


class Cut(NamedTuple):
    threshold: float
    cost_usd: float
    loss: Loss


def cheapest_cut(ranking: Ranking, is_allowed: IsAllowed, repeats: int) -> Cut | None:
    """The cut that serves most, among those whose loss is allowed. `repeats` are as `Loss` counts them."""
    order = np.argsort(ranking.risks, kind="stable")
    risks, losses = np.r_[-np.inf, ranking.risks[order], np.inf], ranking.losses[order]
    # Each of these is indexed by how many are served.
    worse, better, unknown, saved_usd = (
        np.r_[0, column.cumsum()]
        for column in (
            losses == 1,
            losses == -1,
            np.isnan(losses),
            (ranking.escalated_usd - ranking.served_usd)[order],
        )
    )
    counts = np.flatnonzero((risks[:-1] < risks[1:]) & (risks[1:] >= 0))
    # Stopping is of use only where going on would serve another bad answer.
    counts = counts[np.diff((worse + unknown)[counts], append=np.inf) > 0]
    uncounted = len(order) - (len(order) - repeats) * ranking.measured_share
    for count in counts[::-1]:
        graded = int(worse[count]), int(better[count]), int(unknown[count])
        loss = Loss(graded[0], len(order) - sum(graded), *graded[1:], uncounted)
        if is_allowed(loss):
            threshold = min(float(max(risks[count], 0) + risks[count + 1]) / 2, 1)
            return Cut(threshold, float(ranking.escalated_usd.sum() - saved_usd[count]), loss)
    return None
