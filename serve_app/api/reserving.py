"""The most that a request may cost, which is what it reserves of its key's budget."""

import math

from msgspec.structs import replace

from serve_app.api.routing import Route
from serve_app.cascade.planner import hint_rules
from serve_app.cascade.planner.alternatives import SHARES
from serve_app.cascade.policy import Policy
from serve_app.core.request import Request
from serve_app.core.usage import Usage
from serve_app.dialects.chat.request import output_cap
from serve_app.providers.model import Model

UNCAPPED_TOKENS = 4096
UNCAPPED_THINKING_TOKENS = 16_384
_JUDGE_PROMPT_TOKENS, _VERDICT_TOKENS, _JUDGE_THINKING_TOKENS = 300, 20, 2048


def _cap(model: Model, request: Request) -> int:
    cap = request.output_cap or output_cap(model.settings.params)
    cap = cap or (UNCAPPED_THINKING_TOKENS if model.will_think(request.effort) else UNCAPPED_TOKENS)
    return min(cap, model.quirks.max_output_tokens or cap)


def _endpoint_usd(model: Model, request: Request, choices: int, hint_tokens: int, cap: int) -> float:
    input_tokens = request.input_tokens + hint_tokens
    tier = request.body.get("service_tier") or model.settings.params.get("service_tier")
    rates = model.prices.rates(input_tokens, "priority" if tier == "priority" else None)
    prompts = 1 if model.quirks.many_choices else choices
    input_usd = prompts * input_tokens * max(rates.input, rates.cache_write)
    return (input_usd + choices * (cap or _cap(model, request)) * rates.output) / 1e6


def _call_usd(
    model: Model, request: Request, *, choices: int = 1, hint_tokens: int = 0, cap: int = 0
) -> float:
    """Each endpoint may bill for a call that it then fails to deliver."""
    return sum(_endpoint_usd(endpoint, request, choices, hint_tokens, cap) for endpoint in model.endpoints)


def _fallbacks_usd(model: Model, request: Request) -> float:
    return sum(_call_usd(other, request, choices=request.choices) for other in model.fallbacks)


def _cheap_round_usd(policy: Policy, request: Request, hint_tokens: int = 0) -> float:
    samples_usd = sum(_call_usd(model, request, hint_tokens=hint_tokens) for model in policy.samplers)
    return _call_usd(policy.cheap, request, choices=request.choices, hint_tokens=hint_tokens) + samples_usd


def most_usd(route: Route, request: Request) -> float:
    """Every call that the request can make, each written to its cap.

    A shadow or an audit makes only the calls that its request did not, a hint among them, so this covers it too.
    """
    policy = route.policy
    direct = route.pinned or policy.strong
    if request.embeds:
        return sum(endpoint.prices.cost_usd(Usage(request.input_tokens)) for endpoint in direct.endpoints)
    usd = _call_usd(direct, request, choices=request.choices) + _fallbacks_usd(direct, request)
    if route.pinned or request.options.force_strong or policy.settings.mode == "strong":
        return usd
    _, *later = policy.pool.values()
    usd += _cheap_round_usd(policy, request)
    usd += sum(_call_usd(model, request, choices=request.choices) for model in later)
    usd += sum(_fallbacks_usd(model, request) for model in policy.pool.values())
    if policy.settings.hint.enabled and request.choices == 1:
        hint_tokens = math.ceil(_cap(policy.strong, request) * max(*SHARES, policy.settings.hint.share))
        usd += _call_usd(policy.strong, request, cap=hint_rules.output_cap(policy, hint_tokens))
        usd += _cheap_round_usd(policy, request, hint_tokens)
    return usd


def most_judge_usd(policy: Policy, request: Request, answer_tokens: int) -> float:
    """A verdict for each cheap model, a hint and a control, in both orders, on answers of about this length."""
    reading = replace(request, input_tokens=request.input_tokens + 2 * answer_tokens + _JUDGE_PROMPT_TOKENS)
    cap = _JUDGE_THINKING_TOKENS if policy.judge.will_think(None) else _VERDICT_TOKENS
    return (
        2 * (len(policy.pool) + policy.settings.hint.enabled + 1) * _call_usd(policy.judge, reading, cap=cap)
    )
