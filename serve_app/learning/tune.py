"""Finding the cheapest policy that keeps a promise."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gates.risk import DIFFICULTY, RiskWeights
from serve_app.config.weights import BucketerWeights
from serve_app.core.loss import Loss
from serve_app.learning import curves
from serve_app.learning.examples import MIN_LEAD, Example
from serve_app.learning.fitting import FOLDS, Flags, Floats, fit_bucketer, fit_risk
from serve_app.learning.playback import reply_of
from serve_app.learning.promise import Promise
from serve_app.providers.model import Model

MIN_EXAMPLES = 100
_WORTH_SAVING = 0.03


@dataclass
class Candidate:
    """A way to rank requests, with the threshold that keeps the promise."""

    scores: Floats
    """Held out. Above 1 where a gate refuses whatever the threshold."""
    unescalated_usd: Floats
    extra_usd: Floats
    risk: RiskWeights | None = None
    """None for the policy that routes on the prompt alone."""
    added_gates: list[str] = field(default_factory=list)
    samplers: list[Model] = field(default_factory=list)
    threshold: float = 0
    keeps_promise: bool = False
    cost_usd: float = 0
    loss: Loss = field(default_factory=Loss)
    strong_share: float = 0


@dataclass
class Tuned:
    bucketer: BucketerWeights | None
    chosen: Candidate | None
    verdict: str
    """`promised`, `too_thin` or `does_not_pay`."""
    figures: dict[str, Any]


class Tuner:
    def __init__(self, examples: list[Example], promise: Promise) -> None:
        self._examples = examples
        self._promise = promise
        self._gain = np.array([1 if example.loss is None else example.loss for example in examples], float)
        self._cheap: Flags = np.array([example.is_right for example in examples], dtype=bool)
        self._strong: Flags = self._cheap + self._gain > 0
        self._cheap_usd = np.array([example.cheap_usd for example in examples])
        self._strong_usd = np.array([example.strong_usd for example in examples])

    def _curve(self, scores: Floats) -> list[curves.Point]:
        return curves.curve(map(curves.Escalation, scores.tolist(), self._gain.tolist()))

    def _set_threshold(self, candidate: Candidate) -> None:
        """Escalate the fewest requests for which the lower bound holds, and goes on holding."""
        order = np.argsort(-candidate.scores, kind="stable")
        scores, rows = candidate.scores[order], len(order)

        count, loss = rows, Loss(same=rows)
        while count and self._promise.is_kept(
            more := loss.plus(self._examples[order[count - 1]].loss) + Loss(same=-1)
        ):
            count, loss = count - 1, more
        candidate.keeps_promise = count < rows
        if count == 0:
            candidate.threshold = 1
        elif count < rows:
            # Just under the last score to escalate, so that its ties go with it.
            lower = scores[scores < scores[count - 1]]
            candidate.threshold = min(float((scores[count - 1] + (lower[0] if len(lower) else 0)) / 2), 1)
        escalates = candidate.scores > candidate.threshold
        candidate.cost_usd = float((candidate.unescalated_usd + escalates * candidate.extra_usd).sum())
        candidate.loss = Loss.of(0 if up else e.loss for up, e in zip(escalates, self._examples, strict=True))
        candidate.strong_share = float(escalates.mean())

    def _cascade(self, difficulty: Floats, samplers: list[Model], gates: list[str]) -> Candidate:
        examples = self._examples
        refused = np.array([e.refused or not e.refused_by.isdisjoint(gates) for e in examples])
        found = [e.features[min(len(samplers), len(e.features) - 1)] if e.features else {} for e in examples]
        # Where both models are wrong, escalating changes nothing.
        fitted = fit_risk(found, difficulty, ~self._cheap, ~refused & (self._cheap | self._strong))
        if fitted is None:
            odds = (1 + (~self._cheap & ~refused).sum()) / (1 + (self._cheap & ~refused).sum())
            flat = RiskWeights(format=1, bias=np.log(odds), weights={DIFFICULTY: 1}, usual_difficulty=0.5)
            fitted = flat, np.array([flat.risk({}, score) for score in difficulty])
        weights, scores = fitted
        unsampled = np.array([bool(samplers) and not e.samples for e in examples])
        samples_usd = [
            sum(reply_of(*pair, e.input_tokens).cost_usd for pair in zip(samplers, e.samples, strict=False))
            for e in examples
        ]
        scores = np.where(refused | unsampled, 2, scores)
        return Candidate(scores, self._cheap_usd + samples_usd, self._strong_usd, weights, gates, samplers)

    def _best_cascade(self, difficulty: Floats, samplers: list[Model]) -> Candidate:
        """An optional gate is kept if it mostly refuses wrong answers, and improves the ranking."""
        lead: Counter[str] = Counter()
        for example in self._examples:
            lead.update(dict.fromkeys(example.refused_by, -1 if example.is_right else 1))
        best = self._cascade(difficulty, samplers, [])
        for name in sorted((name for name in lead if lead[name] >= MIN_LEAD), reverse=True):
            tried = self._cascade(difficulty, samplers, [*best.added_gates, name])
            best = max(best, tried, key=lambda candidate: curves.mean_gain(self._curve(candidate.scores)))
        return best

    def tune(self, samplers: list[Model]) -> Tuned:
        rows = sum(example.loss is not None for example in self._examples)
        if rows < 2 * FOLDS:
            return Tuned(None, None, "too_thin", {"examples": rows})
        bucketer, difficulty = fit_bucketer([example.slots for example in self._examples], self._gain)
        if any(example.features for example in self._examples):
            candidates = [
                self._best_cascade(difficulty, samplers[:count]) for count in range(len(samplers) + 1)
            ]
        else:  # With no answers to learn from, only the prompt can decide.
            candidates = [Candidate(difficulty, self._cheap_usd, self._strong_usd - self._cheap_usd)]
        for candidate in candidates:
            self._set_threshold(candidate)

        all_strong_usd = float(self._strong_usd.sum())
        paying = [
            c for c in candidates if c.keeps_promise and c.cost_usd < (1 - _WORTH_SAVING) * all_strong_usd
        ]
        if rows >= MIN_EXAMPLES and paying:
            verdict, chosen = "promised", min(paying, key=lambda candidate: candidate.cost_usd)
        else:
            provable = rows >= MIN_EXAMPLES and any(candidate.keeps_promise for candidate in candidates)
            verdict = "does_not_pay" if provable else "too_thin"
            chosen = max(candidates, key=lambda candidate: curves.mean_gain(self._curve(candidate.scores)))
        measures = curves.measures(self._curve(chosen.scores))
        figures = {
            "examples": rows,
            "loss": chosen.loss.summary(),
            "cost_usd": chosen.cost_usd,
            "strong_share": chosen.strong_share,
            "strong_cost_usd": all_strong_usd,
            **(measures._asdict() if measures else {}),
        }
        if rows == len(self._examples):
            strong = float(self._strong.mean())
            figures |= {
                "accuracy": strong - (chosen.loss.mean or 0),
                "cheap_accuracy": float(self._cheap.mean()),
                "strong_accuracy": strong,
            }
        return Tuned(bucketer, chosen, verdict, figures)
