"""Choosing the plan of least expected cost. Pure: costs and rates in, a plan and its reason out.

Two decisions make the four plans: `opening` (cheap, a hint or strong first), and `rescue` (after
a cheap failure, a hint or strong).
"""

from dataclasses import dataclass
from random import Random
from typing import Literal, NamedTuple

from serve_app.cascade.costs import Costs
from serve_app.cascade.difficulty import BUCKETS
from serve_app.cascade.evidence import Evidence, Rate, hint_first_name, rescue_name
from serve_app.config.settings import KindSettings
from serve_app.core.call import Form, HintChoice
from serve_app.core.intervals import wilson

_SHARES = (0.1, 0.2, 0.4, 0.6)
_REQUESTS_TO_TRUST = 20
_PASS_PRIOR = 0.8
_PRIOR_WEIGHT = 4
_EXPLORATION_BUDGET = 0.01
"""The share of the best plan's cost spent on trying plans that look worse."""
_MOST_EXPLORED = 0.15
_OPTIMISM_Z = 1.0
_FEW_TRIALS = 20

Step = Literal["cheap", "hint", "strong"]


class Plan(NamedTuple):
    step: Step
    reason: str
    hint: HintChoice | None = None


class _Option(NamedTuple):
    """Pay `upfront_usd`; if that does not work, pay `fallback_usd` too."""

    step: Step
    upfront_usd: float
    fallback_usd: float = 0
    success: Rate = Rate(1, 0)
    hint: HintChoice | None = None

    @property
    def expected_usd(self) -> float:
        return self.upfront_usd + (1 - self.success.mean) * self.fallback_usd

    @property
    def hopeful_usd(self) -> float:
        if self.success.trials < 1 or (self.success.just_worked and self.success.trials < _FEW_TRIALS):
            return self.upfront_usd
        _, at_best = wilson(self.success.mean * self.success.trials, self.success.trials, _OPTIMISM_Z)
        return self.upfront_usd + (1 - at_best) * self.fallback_usd


def _expected_usd(option: _Option) -> float:
    return option.expected_usd


def _audits_forbid(kind: KindSettings, evidence: Evidence, outcome: str) -> bool:
    return wilson(*evidence.disagreement(outcome))[0] > kind.audit.max_disagreement


@dataclass(slots=True)
class Planner:
    kind: KindSettings
    evidence: Evidence
    costs: Costs
    bucket: str | None
    forms: tuple[Form, ...]
    """The forms of hint that this request can take, best first."""
    random: Random

    @property
    def trusts_cheap(self) -> bool:
        return not _audits_forbid(self.kind, self.evidence, "small")

    def opening(self) -> Plan:
        if self.kind.hint.when == "proactive" and self._hints():
            return Plan("hint", "the kind buys its hints first", self._hints()[0])
        cheap_allowed = self.trusts_cheap
        if cheap_allowed and self.evidence.requests < _REQUESTS_TO_TRUST:
            why = "until there is evidence" if self.kind.learn else "since the kind does not learn"
            return Plan("cheap", f"cheap first {why}")
        if cheap_allowed and self._cheap_first_is_plainly_best(self.bucket):
            return Plan("cheap", "cheap first costs least")

        options = [_Option("strong", self.costs.strong_usd)]
        if cheap_allowed:
            rescue_usd = min(map(_expected_usd, self._rescues()))
            options.insert(0, _Option("cheap", self.costs.cheap_usd, rescue_usd, self._passes(self.bucket)))
        if self.kind.hint.when == "auto":
            options += map(self._hint_first, self._hints())
        chosen, exploring = self._choose(options)
        reason = f"exploring {chosen.step} first" if exploring else f"{chosen.step} first costs least"
        return Plan(chosen.step, reason if cheap_allowed else "audits rule out cheap first", chosen.hint)

    def depends_on_bucket(self) -> bool:
        """Whether the opening could be other than cheap first in some bucket."""
        trusted = self.evidence.requests >= _REQUESTS_TO_TRUST
        return trusted and not self._cheap_first_is_plainly_best(*BUCKETS)

    def rescue(self) -> Plan:
        strong, *hints = options = self._rescues()
        if not hints:
            return Plan("strong", "not bought: audits rule out hinted answers")
        chosen, exploring = self._choose(options)
        hint = chosen if chosen.hint else min(hints, key=_expected_usd)
        sums = (
            f"hint and retry cost ${hint.upfront_usd:.6f}; rescuing {hint.success.mean:.0%} "
            f"of ${strong.upfront_usd:.6f} saves ${hint.success.mean * strong.upfront_usd:.6f}"
        )
        verdict = "not bought" if chosen is strong else "bought to explore" if exploring else "bought"
        return Plan(chosen.step, f"{verdict}: {sums}", chosen.hint)

    def _hints(self) -> list[HintChoice]:
        """The configured hint first, then those that learning may try."""
        if not self.forms or _audits_forbid(self.kind, self.evidence, "shepherded"):
            return []
        configured = HintChoice(self.forms[0], self.kind.hint.share)
        if self.evidence.requests < _REQUESTS_TO_TRUST:
            return [configured]
        others = (HintChoice(form, share) for form in self.forms for share in _SHARES)
        return [configured, *(hint for hint in others if hint != configured)]

    def _passes(self, bucket: str | None) -> Rate:
        return self.evidence.rate("pass", bucket, _PASS_PRIOR, 1)

    def _rescue_rate(self, hint: HintChoice) -> Rate:
        # The prior speaks only for the configured hint. Others must earn their place.
        if hint.form == self.forms[0] and hint.share == self.kind.hint.share:
            return self.evidence.rate(
                rescue_name(hint), self.bucket, self.kind.hint.rescue_prior, _PRIOR_WEIGHT
            )
        return self.evidence.rate(rescue_name(hint), self.bucket, 0, 0.5)

    def _rescues(self) -> list[_Option]:
        strong_usd = self.costs.strong_usd
        return [_Option("strong", strong_usd)] + [
            _Option("hint", self.costs.hinted_usd(hint), strong_usd, self._rescue_rate(hint), hint)
            for hint in self._hints()
        ]

    def _hint_first(self, hint: HintChoice) -> _Option:
        passes, rescues = self._passes(self.bucket).mean, self._rescue_rate(hint)
        prior = passes + (1 - passes) * rescues.mean
        own = self.evidence.rate(hint_first_name(hint), self.bucket, prior, min(rescues.trials, 8) + 0.5)
        success = Rate(own.mean, own.trials + rescues.trials, own.just_worked)
        return _Option("hint", self.costs.hinted_usd(hint), self.costs.strong_usd, success, hint)

    def _cheap_first_is_plainly_best(self, *buckets: str | None) -> bool:
        """Skipping the cheap call saves it on failures, and overpays for every pass."""
        smallest = HintChoice("prefill", min(_SHARES[0], self.kind.hint.share))
        next_best_usd = min(self.costs.strong_usd, self.costs.hinted_usd(smallest))
        return min(self._passes(b).mean for b in buckets) * next_best_usd > self.costs.cheap_usd

    def _choose(self, options: list[_Option]) -> tuple[_Option, bool]:
        """The best option, or now and then a rival; and whether it is the rival."""
        best = min(options, key=_expected_usd)
        # Trying the strong model teaches nothing, nor does a plan that loses even when it works.
        rivals = [
            option
            for option in options
            if option is not best and option.step != "strong" and option.upfront_usd < best.expected_usd
        ]
        if not rivals or self.evidence.requests < _REQUESTS_TO_TRUST:
            return best, False
        rival = min(rivals, key=lambda option: option.hopeful_usd)
        chance = _MOST_EXPLORED
        if rival.hopeful_usd >= best.expected_usd:
            # Cheap first always has the most trials, and it is the plan most worth getting back to.
            favours_cheap = self.random.random() < 0.5
            rival = min(rivals, key=lambda o: (favours_cheap and o.step != "cheap", o.success.trials))
            regret_usd = min(rival.expected_usd - best.expected_usd, rival.upfront_usd)
            chance = min(chance, _EXPLORATION_BUDGET * best.expected_usd / (regret_usd or 1e-12))
        return (rival, True) if self.random.random() < chance else (best, False)
