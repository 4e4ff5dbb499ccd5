"""What each policy would cost for a workload, before any of it is served."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from serve_app.cascade.planner.costs import Costs
from serve_app.cascade.planner.hint_rules import forms_for
from serve_app.cascade.policy import policy_of
from serve_app.config.kinds import HintSettings
from serve_app.config.models import Price
from serve_app.config.serve_file import load
from serve_app.core.call import HintChoice
from serve_app.core.errors import UserError
from serve_app.core.usage import CacheShare, Usage
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.learning.logs import Log
from serve_app.providers.prices import Prices, Rates

Shapes = Mapping[Usage, int]
"""How many requests have each count of tokens."""

_CACHE_SHARES = (0, 0.5, 0.9)
_BISECTIONS = 40
_USUAL = HintSettings.model_construct()
_USUAL_HINT = HintChoice("text", _USUAL.share)


@dataclass(frozen=True)
class Pairing:
    cheap: Prices
    strong: Prices
    samplers: tuple[Prices, ...] = ()
    hint: HintChoice = _USUAL_HINT
    rescue_prior: float = _USUAL.rescue_prior
    later: tuple[Prices, ...] = ()
    """The rest of the pool, in the order in which it is asked."""


@dataclass(frozen=True)
class Scenario:
    pairing: Pairing
    monthly_requests: int
    escalation_rate: float
    cache_share: float | None
    """None for what each request recorded."""
    hint: HintChoice
    rescue_rate: float


def _prices(text: str) -> Prices:
    try:
        if not re.fullmatch(r"[\d.]+(/[\d.]+){1,2}", text):
            return Prices(text, None, None)
        amounts = zip(("input", "output", "cache_read"), map(float, text.split("/")), strict=False)
        return Prices(text, None, Price(**dict(amounts)))
    except (LookupError, ValueError):
        raise UserError(f"no price is known for `{text}`; give it as IN/OUT, such as 0.2/1.2") from None


def pairing_of(cheap: str, strong: str) -> Pairing:
    return Pairing(_prices(cheap), _prices(strong))


def pairing_in(config: Path, kind: str) -> Pairing:
    policy = policy_of(load(config), kind)
    form, *_ = forms_for(policy, read_request(CHAT, {"messages": [{"role": "user"}]})) or ("text",)
    hint, samplers = policy.settings.hint, tuple(model.prices for model in policy.samplers)
    first, *later = (policy.pool[seat].prices for seat in policy.rule.order(policy.pool))
    choice = policy.rule.hint or HintChoice(form, hint.share)
    return Pairing(first, policy.strong.prices, samplers, choice, hint.rescue_prior, tuple(later))


def shapes_in(log: Log, output_tokens: int) -> Shapes:
    """`output_tokens` is used where a row gives none."""
    return Counter(entry.usage(output_tokens) for entry in log)


def _rates(prices: Prices, usage: Usage) -> Rates:
    """With one price for cache writes, between the two, by how many are kept for an hour."""
    rates, hourly = (
        prices.rates(usage.input_tokens),
        usage.cache_write_1h_tokens / (usage.cache_write_tokens or 1),
    )
    return msgspec.structs.replace(
        rates, cache_write=(1 - hourly) * rates.cache_write + hourly * rates.cache_write_1h
    )


def _mean(shapes: Shapes, name: str) -> float:
    return float(sum(getattr(usage, name) * count for usage, count in shapes.items()) / sum(shapes.values()))


def _asking_usd(pool_usd: Sequence[float], escalating: float) -> float:
    """Each model is taken to pass on the same share of what reaches it, so that `escalating` is left at the end."""
    return sum(usd * math.pow(escalating, place / len(pool_usd)) for place, usd in enumerate(pool_usd))


def _routed_usd(pool_usd: Sequence[float], escalating: float) -> float:
    """Only the answers that are served: of what reaches each model, the part that it does not pass on."""
    return (1 - math.pow(escalating, 1 / len(pool_usd))) * _asking_usd(pool_usd, escalating)


def _break_even(pool_usd: Sequence[float], samples_usd: float, strong_usd: float) -> float:
    """The escalation rate at which cheap first costs as much as the strong model. Negative if it always costs more."""
    low, high = 0.0, 1.0
    for _ in range(_BISECTIONS):
        rate = (low + high) / 2
        pays = _asking_usd(pool_usd, rate) + samples_usd < (1 - rate) * strong_usd
        low, high = (rate, high) if pays else (low, rate)
    return 1 - (_asking_usd(pool_usd, low) + samples_usd) / strong_usd


def _per_request(scenario: Scenario, shapes: Shapes, cache_share: float | None) -> dict[str, Any]:
    pool = (scenario.pairing.cheap, *scenario.pairing.later)
    pool_usd = [0.0] * len(pool)
    samples_usd = strong_usd = hint_usd = hinted_usd = 0.0
    total = sum(shapes.values())
    for usage, count in shapes.items():
        cache = CacheShare.of(usage) if cache_share is None else CacheShare(cache_share)
        rates = (_rates(scenario.pairing.cheap, usage), _rates(scenario.pairing.strong, usage))
        tokens = (usage.input_tokens, usage.output_tokens, usage.output_tokens)
        costs = Costs(*rates, *tokens, cheap_cache=cache, strong_cache=cache)
        for place, prices in enumerate(pool):
            pool_usd[place] += costs.answer_usd(_rates(prices, usage)) * count / total
        costs.samplers = tuple(_rates(prices, usage) for prices in scenario.pairing.samplers)
        samples_usd += sum(map(costs.answer_usd, costs.samplers)) * count / total
        strong_usd += costs.strong_usd * count / total
        hint_usd += costs.hint_usd(scenario.hint.share) * count / total
        hinted_usd += costs.hinted_usd(scenario.hint) * count / total
    if not strong_usd:
        raise UserError("the strong model costs nothing here, so there is nothing to save")

    if cache_share is None:
        cache_share = _mean(shapes, "cache_read_tokens") / _mean(shapes, "input_tokens")
    escalating = scenario.escalation_rate
    cheap_usd = _asking_usd(pool_usd, escalating) + samples_usd
    policies = {
        "all_strong": strong_usd,
        "perfect_router": _routed_usd(pool_usd, escalating) + escalating * strong_usd,
        "cascade": cheap_usd + escalating * strong_usd,
        "shepherding": cheap_usd + escalating * (hinted_usd + (1 - scenario.rescue_rate) * strong_usd),
    }
    return {
        "cache_share": cache_share,
        "cheap_call_usd": cheap_usd,
        "strong_call_usd": strong_usd,
        "hint_share_of_full_answer": hint_usd / strong_usd,
        "break_even_rescue_rate": hinted_usd / strong_usd,
        "break_even_escalation_rate": _break_even(pool_usd, samples_usd, strong_usd),
        "monthly_usd": {name: cost * scenario.monthly_requests for name, cost in policies.items()},
    }


def estimate(scenario: Scenario, shapes: Shapes) -> dict[str, Any]:
    return {
        "monthly_requests": scenario.monthly_requests,
        "input_tokens": _mean(shapes, "input_tokens"),
        "output_tokens": _mean(shapes, "output_tokens"),
        "escalation_rate": scenario.escalation_rate,
        "rescue_rate": scenario.rescue_rate,
        "hint": {"form": scenario.hint.form, "share": scenario.hint.share},
        **_per_request(scenario, shapes, scenario.cache_share),
        "with_caching": [_per_request(scenario, shapes, share) for share in _CACHE_SHARES],
    }
