"""Weighing the ways of answering by expected cost, and now and then trying one that looks worse.

Two decisions make the four plans: `opening` (cheap, a hint or strong first), and `rescue` (after
a cheap failure, a hint or strong).
"""

import math
from functools import cached_property
from typing import NamedTuple

from serve_app.cascade.difficulty import BUCKETS
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Rate, hint_first_name, rescue_name
from serve_app.cascade.planner import hint_rules, turns
from serve_app.cascade.planner.costs import expected_costs
from serve_app.cascade.planner.situation import Plan, Situation, Step
from serve_app.core.call import HintChoice
from serve_app.core.intervals import wilson

SHARES = (0.1, 0.2, 0.4, 0.6)
_REQUESTS_TO_TRUST = 20
_PASS_PRIOR = 0.8
_PRIOR_WEIGHT = 4
_EXPLORATION_BUDGET = 0.01
"""The share of the best plan's cost spent on trying plans that look worse."""
_MOST_EXPLORED = 0.15
_OPTIMISM_Z = 1.0
_FEW_TRIALS = 20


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


def audits_forbid(situation: Situation, outcome: str) -> bool:
    """Whether answers of this outcome surely disagree with the strong model's more than the kind allows."""
    limit = situation.policy.settings.audit.max_disagreement
    return limit is not None and wilson(*situation.evidence.disagreement(outcome))[0] > limit


class Alternatives:
    def __init__(self, situation: Situation, failed: Draft | None = None) -> None:
        self.situation, self.bucket, self.random = situation, situation.bucket, situation.random
        self.kind, self.evidence = situation.policy.settings, situation.learned
        self.costs = expected_costs(situation, failed)
        self._is_ruled = situation.is_auto or bool(situation.rule.steps)
        """Whether only what a rule has proven may be served."""
        self.obstacle = hint_rules.obstacle(situation.policy, situation.request, self.costs.answer_tokens)
        if not self.obstacle and audits_forbid(situation, "shepherded"):
            self.obstacle = "audits rule out hinted answers"
        self.forms = () if self.obstacle else hint_rules.forms_for(situation.policy, situation.request)

    def opening(self) -> Plan:
        if self.kind.hint.when == "proactive" and not self._is_ruled and self._hints:
            return self._opening("hint", "the kind buys its hints first", self._hints[0])
        cheap_allowed = not audits_forbid(self.situation, "small")
        if cheap_allowed and self.kind.learn and (conversation := self.situation.conversation):
            return turns.opening(self.situation, conversation, self.costs)
        if cheap_allowed and self.evidence.requests < _REQUESTS_TO_TRUST:
            why = "until there is evidence" if self.kind.learn else "since the kind does not learn"
            return Plan("cheap", f"cheap first {why}")
        if cheap_allowed and self._cheap_first_is_plainly_best(*[self.bucket] if self.bucket else BUCKETS):
            return Plan("cheap", "cheap first costs least")
        if self.situation.difficulty is None:
            return Plan("bucket")

        options = [_Option("strong", self.costs.strong_usd)]
        if cheap_allowed:
            rescue_usd = min(map(_expected_usd, self._rescues()))
            options.insert(0, _Option("cheap", self.costs.cheap_usd, rescue_usd, self._passes(self.bucket)))
        if self.kind.hint.when == "auto" and not self._is_ruled:
            options += map(self._hint_first, self._hints)
        chosen, exploring = self._choose(options)
        reason = f"exploring {chosen.step} first" if exploring else f"{chosen.step} first costs least"
        plan = self._opening(
            chosen.step, reason if cheap_allowed else "audits rule out cheap first", chosen.hint
        )
        # While the cheap model could stand in, the strong one is not waited for.
        return plan if cheap_allowed else plan._replace(retries=self.situation.policy.strong.settings.retries)

    def _opening(self, step: Step, reason: str, hint: HintChoice | None) -> Plan:
        return self.plan(step, hint, f"bought first: {reason}" if hint else None)._replace(reason=reason)

    def plan(self, step: Step, hint: HintChoice | None, hint_decision: str | None) -> Plan:
        tokens = max(1, math.ceil(round(hint.share * self.costs.answer_tokens, 6))) if hint else 0
        strong = self.situation.policy.strong
        return Plan(step, model=strong, hint=hint, hint_tokens=tokens, hint_decision=hint_decision)

    def rescue(self) -> Plan:
        if not self._hints:
            unproven = "no hint that suits this request has been proven for this kind"
            why = self.obstacle or (unproven if self._is_ruled else "the strong model cannot stop thinking")
            return self.plan("strong", None, f"not bought: {why}")
        strong, *hints = options = self._rescues()
        chosen, exploring = self._choose(options)
        hint = chosen if chosen.hint else min(hints, key=_expected_usd)
        sums = (
            f"hint and retry cost ${hint.upfront_usd:.6f}; rescuing {hint.success.mean:.0%} "
            f"of ${strong.upfront_usd:.6f} saves ${hint.success.mean * strong.upfront_usd:.6f}"
        )
        verdict = "not bought" if chosen is strong else "bought to explore" if exploring else "bought"
        return self.plan(chosen.step, chosen.hint, f"{verdict}: {sums}")

    @cached_property
    def _hints(self) -> list[HintChoice]:
        """The rule's; or else the configured one, and then those that learning may try."""
        if self._is_ruled:
            return [hint] if (hint := self.situation.rule.hint) and hint.form in self.forms else []
        # A plan changes the strong model's prompt, so it is bought only if it is asked for, or proven.
        forms = [form for form in self.forms if form != "plan" or self.kind.hint.form == "plan"]
        configured = [HintChoice(form, self.kind.hint.share) for form in forms[:1]]
        if self.evidence.requests < _REQUESTS_TO_TRUST:
            return configured
        return list(dict.fromkeys([*configured, *(HintChoice(f, share) for f in forms for share in SHARES)]))

    def _passes(self, bucket: str | None) -> Rate:
        return self.evidence.rate("pass", bucket, _PASS_PRIOR, 1)

    def _rescue_rate(self, hint: HintChoice) -> Rate:
        # The prior speaks only for the first hint. Others must earn their place.
        if hint == self._hints[0]:
            return self.evidence.rate(
                rescue_name(hint), self.bucket, self.kind.hint.rescue_prior, _PRIOR_WEIGHT
            )
        return self.evidence.rate(rescue_name(hint), self.bucket, 0, 0.5)

    def _rescues(self) -> list[_Option]:
        strong_usd = self.costs.strong_usd
        return [_Option("strong", strong_usd)] + [
            _Option("hint", self.costs.hinted_usd(hint), strong_usd, self._rescue_rate(hint), hint)
            for hint in self._hints
        ]

    def _hint_first(self, hint: HintChoice) -> _Option:
        passes, rescues = self._passes(self.bucket).mean, self._rescue_rate(hint)
        prior = passes + (1 - passes) * rescues.mean
        own = self.evidence.rate(hint_first_name(hint), self.bucket, prior, min(rescues.trials, 8) + 0.5)
        success = Rate(own.mean, own.trials + rescues.trials, own.just_worked)
        return _Option("hint", self.costs.hinted_usd(hint), self.costs.strong_usd, success, hint)

    def _cheap_first_is_plainly_best(self, *buckets: str | None) -> bool:
        """Skipping the cheap call saves it on failures, and overpays for every pass."""
        smallest = HintChoice("prefill", min(SHARES[0], self.kind.hint.share))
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
