"""What a hint would have done in each example, although only some examples tried it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from serve_app.core.standing import Example
from serve_app.learning.fitting import Flags, Floats
from serve_app.learning.risk_fitting import Safest

_FEWEST_LENDERS = 10


class Hinted(NamedTuple):
    risks: Floats
    losses: Floats
    cost_usd: Floats
    is_borrowed: Flags


def hinted(examples: Sequence[Example], seat: str, before: Safest, after: Safest) -> Hinted:
    """An example that did not try the hint borrows the result of one that did, and that was like it.

    They are alike if the pool's answer, `before` the hint, was refused by the gates in both, or passed and
    was worse in both, or was no worse in both. Hints that were tried on one sort say nothing of another, so
    with too few to borrow from, the hinted answer is taken to be served and its loss to be unknown.
    """
    was_tried = np.array([seat in example.opinions for example in examples])
    is_untried = ~was_tried & np.array([example.could_take_a_hint for example in examples])
    strong_usd = np.array([example.strong_usd for example in examples], dtype=float)
    cost_usd = np.array([e.opinions[seat].cost_usd if seat in e.opinions else 0.0 for e in examples])
    price = cost_usd.sum() / (strong_usd[was_tried].sum() or 1)
    risks, losses = np.where(is_untried, 0, after.risks), np.where(is_untried, np.nan, after.losses)
    sorts = np.where(np.isinf(before.risks), 2, ~(before.losses <= 0))
    for sort in range(3):
        lenders, borrowers = (np.flatnonzero(rows & (sorts == sort)) for rows in (was_tried, is_untried))
        if len(lenders) >= _FEWEST_LENDERS:
            lent = np.resize(lenders, len(borrowers))
            risks[borrowers], losses[borrowers] = risks[lent], losses[lent]
    return Hinted(risks, losses, np.where(is_untried, price * strong_usd, cost_usd), is_untried)
