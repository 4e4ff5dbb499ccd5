"""What each way of answering is expected to cost."""

from dataclasses import dataclass

from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner.situation import Situation
from serve_app.core.call import HintChoice
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS, CacheShare
from serve_app.providers.model import Model
from serve_app.providers.prices import Rates

_THOUGHT_FOR_A_PLAN = 0.3
"""As a share of the thought for a whole answer, until it is measured."""


@dataclass(slots=True)
class Costs:
    cheap: Rates
    strong: Rates
    input_tokens: float
    answer_tokens: float
    """The visible part of the strong model's answer."""
    cheap_output_tokens: float
    reasoning_tokens: float = 0
    cheap_cache: CacheShare = CacheShare()  # noqa: RUF009
    strong_cache: CacheShare = CacheShare()  # noqa: RUF009
    hint_cache: CacheShare | None = None
    """Turning thinking off can miss the cache that the full call hits."""
    hint_reasoning_tokens: float = 0
    samplers: tuple[Rates, ...] = ()
    pool: tuple[Rates, float] | None = None
    """If there are several cheap models, what `asking` says of them."""

    def _call_usd(self, rates: Rates, cache: CacheShare, added_tokens: float, output_tokens: float) -> float:
        prompt = self.input_tokens * rates.per_input_token(cache)
        return (prompt + added_tokens * rates.input + output_tokens * rates.output) / 1e6

    def answer_usd(self, rates: Rates) -> float:
        """One cheap model's."""
        return self._call_usd(rates, self.cheap_cache, 0, self.cheap_output_tokens)

    @property
    def cheap_usd(self) -> float:
        """All that is asked before a hint or the strong model."""
        if self.pool:
            first, factor = self.pool
            return factor * self.answer_usd(first)
        return sum(map(self.answer_usd, (self.cheap, *self.samplers)))

    @property
    def strong_usd(self) -> float:
        return self._call_usd(self.strong, self.strong_cache, 0, self.answer_tokens + self.reasoning_tokens)

    def hint_usd(self, share: float) -> float:
        written = share * self.answer_tokens + self.hint_reasoning_tokens
        return self._call_usd(self.strong, self.hint_cache or self.strong_cache, 0, written)

    def hinted_usd(self, hint: HintChoice) -> float:
        """The hint and the retry that it leads to."""
        hint_tokens = hint.share * self.answer_tokens
        to_write = self.answer_tokens - (hint_tokens if hint.form == "prefill" else 0)
        return self.hint_usd(hint.share) + sum(
            self._call_usd(rates, self.cheap_cache, hint_tokens, to_write)
            for rates in (self.cheap, *self.samplers)
        )


def asking(situation: Situation) -> tuple[Model, float]:
    """The first cheap model to be asked, and by how much samples and further opinions multiply its bill."""
    policy, evidence = situation.policy, situation.learned
    all_usd, first_usd = evidence.mean("asking usd"), evidence.mean("first usd")
    factor = all_usd / first_usd if all_usd and first_usd else 1 + len(policy.samplers)
    return policy.pool[situation.rule.order(policy.pool)[0]], factor


def _pool(situation: Situation, input_tokens: int) -> tuple[Rates, float]:
    first, factor = asking(situation)
    return first.prices.rates(input_tokens), factor


def expected_costs(situation: Situation, failed: Draft | None) -> Costs:
    """From the kind's evidence and, once there is one, the refused cheap answer."""
    policy, request, evidence, bucket = (
        situation.policy,
        situation.request,
        situation.learned,
        situation.bucket,
    )
    seen = failed.reply.usage if failed else None
    input_tokens = seen.input_tokens if seen else request.input_tokens
    cheap_tokens = seen.visible_tokens if seen else evidence.mean("cheap output", bucket)
    answer_tokens = (
        policy.settings.hint.expected_output_tokens
        or evidence.mean("strong visible", bucket)
        or (TYPICAL_OUTPUT_TOKENS if cheap_tokens is None else cheap_tokens)
    )
    cheap_cache = CacheShare.of(seen) if seen else evidence.cache("cheap") or CacheShare()
    strong_cache = evidence.cache("strong") or evidence.cache("hint") or cheap_cache
    if conversation := situation.conversation:
        strong_cache = conversation.cache(policy.strong, conversation.held_share("strong"))
    reasoning_tokens = evidence.mean("strong reasoning", bucket) or 0
    if (hint_reasoning_tokens := evidence.mean("hint reasoning")) is None:
        hint_reasoning_tokens = _THOUGHT_FOR_A_PLAN * reasoning_tokens * policy.strong.will_think("none")
    return Costs(
        cheap=policy.cheap.prices.rates(input_tokens),
        strong=policy.strong.prices.rates(input_tokens),
        input_tokens=input_tokens,
        answer_tokens=min(answer_tokens, request.output_cap or answer_tokens),
        cheap_output_tokens=cheap_tokens or answer_tokens,
        reasoning_tokens=reasoning_tokens,
        hint_reasoning_tokens=hint_reasoning_tokens,
        cheap_cache=cheap_cache,
        strong_cache=strong_cache,
        hint_cache=evidence.cache("hint"),
        samplers=tuple(model.prices.rates(input_tokens) for model in policy.samplers),
        pool=_pool(situation, input_tokens) if len(policy.pool) > 1 else None,
    )
