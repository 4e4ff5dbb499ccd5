"""Fitting a rule to examples: a risk model, and the threshold that saves most for the loss it may cause."""

from collections.abc import Sequence

import numpy as np

from gates.risk import DIFFICULTY
from serve_app.core.loss import Loss
from serve_app.core.standing import Example, Fit, Rule, Showing, Trial
from serve_app.learning.fitting import Flags, Floats, fit_risk

_AIM = 0.5
"""The share of the limit to aim at. What is left is the margin that a test needs."""
_OPTIMISM_Z = 1.5


def _risks(examples: Sequence[Example], servable: Flags, worse: Flags) -> tuple[Rule, Floats]:
    """A model and its held-out risks. With too few of either sort to learn from, every risk is the same."""
    found = [dict(example.features or {}) for example in examples]
    difficulty = np.array([features.pop(DIFFICULTY, 0.5) for features in found])
    if fitted := fit_risk(found, difficulty, worse, servable):
        return Rule(fitted[0].bias, fitted[0].weights), fitted[1]
    return Rule(), np.full(len(examples), 0.5)


def fit_rule(examples: Sequence[Example], max_loss: float) -> Fit:
    servable = np.array([example.features is not None for example in examples])
    losses = np.array([1 if example.loss is None else example.loss for example in examples]) * servable
    strong_usd = np.array([example.strong_usd for example in examples])
    cheap_usd = sum(example.cheap_usd for example in examples)
    model, risks = _risks(examples, servable, losses == 1)

    # Serving the safest answer, then the two safest, and so on.
    order = np.flatnonzero(servable)[np.argsort(risks[servable], kind="stable")]
    lost, spread = losses[order].cumsum(), np.sqrt(np.abs(losses[order]).cumsum())
    saved_usd = strong_usd[order].cumsum() - cheap_usd
    can_cut = np.diff(risks[order], append=2) > 0
    allowed = max_loss * len(examples)

    hopeful = saved_usd[lost - _OPTIMISM_Z * spread <= allowed]
    hope = float(hopeful.max(initial=0) / (strong_usd.sum() or 1))
    if not len(cuts := np.flatnonzero(can_cut & (lost <= _AIM * allowed))):
        return Fit(None, hope)
    served = order[: cuts[-1] + 1]
    rule = Rule() if len(served) == len(order) else Rule(model.bias, model.weights, float(risks[served[-1]]))
    loss = Loss.of(losses[served].tolist()) + Loss(same=len(examples) - len(served))
    all_strong_usd = float(strong_usd.sum())
    return Fit(Trial(rule, Showing(loss, all_strong_usd - float(saved_usd[cuts[-1]]), all_strong_usd)), hope)
