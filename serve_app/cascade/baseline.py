"""What a request would have cost sent straight to the strong model, with no gateway in the way."""

from msgspec.structs import replace

from serve_app.cascade.conversation import Conversation, caches_history, turns_since
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.planner import Situation
from serve_app.core.call import PLAN_REQUEST
from serve_app.core.request import Request
from serve_app.core.usage import FEWEST_CACHED_TOKENS, CacheShare, Usage, count_tokens
from serve_app.providers.endpoints import ranked
from serve_app.providers.model import Model

_SURELY_CACHED_TOKENS = 5000
"""Some models cache nothing under 4,096."""
_ESTIMATE_SLACK = 1.5


def _as_the_strong_model_would_count(drafts: list[Draft], served: Draft) -> Usage:
    call, usage = served.call, served.reply.usage
    if call.stage != "retry" or not call.hint:
        return usage
    # The hint's call had the prompt as the strong model would have read it.
    hint = next(draft.reply.usage for draft in drafts if draft.call.stage == "hint")
    asked_tokens = count_tokens(PLAN_REQUEST) if call.is_about_a_plan else 0
    more_tokens = usage.output_tokens - (0 if call.prefilled else hint.visible_tokens)
    return hint + Usage(-min(asked_tokens, hint.input_tokens - hint.cache_read_tokens), more_tokens)


def _would_have_missed_too(conversation: Conversation, strong: Model, draft: Draft) -> bool:
    """Whether this call had the last turn, and its miss has a cause that going direct shares, such as a pause."""
    if draft.completion is None or draft.call.stage != conversation.request.history[-1].author:
        return False
    usage = draft.reply.usage
    return draft.model is strong or (
        draft.model.server == strong.server
        and caches_history(draft.model, conversation.request)
        and conversation.repeated_share * usage.input_tokens > _SURELY_CACHED_TOKENS
        and not usage.cache_read_tokens
    )


def _shows_no_caching(draft: Draft, request: Request) -> bool:
    return caches_history(draft.model, request) and CacheShare.of(draft.reply.usage) == CacheShare()


def _read_share(strong: Model, request: Request, drafts: list[Draft]) -> float:
    """A miss that came of changing models is the gateway's cost, and no part of the baseline."""
    seen = max(CacheShare.of(draft.reply.usage).read for draft in drafts)
    conversation = Conversation.of(request)
    if conversation is None or any(_would_have_missed_too(conversation, strong, d) for d in drafts):
        return seen
    if not conversation.was_seen_from_the_start and all(_shows_no_caching(d, request) for d in drafts):
        return 0  # Nothing says that its history was ever sent before.
    # A provider's count is better than our estimate, if its cache was warm.
    was_warm = seen > 0 and 1 - seen <= _ESTIMATE_SLACK * (1 - conversation.repeated_share)
    return seen if was_warm else max(seen, conversation.repeated_share)


def direct_usage(strong: Model, request: Request, drafts: list[Draft], served: Draft) -> Usage:
    """`drafts` are all of the request's calls, `served` among them."""
    usage = _as_the_strong_model_would_count(drafts, served)
    if not request.history or not caches_history(strong, request):
        return usage
    read_tokens = round(_read_share(strong, request, drafts) * usage.input_tokens)
    conversation = Conversation.of(request)
    is_one_off = conversation is None or not conversation.was_seen_from_the_start
    if usage.input_tokens < FEWEST_CACHED_TOKENS or (is_one_off and read_tokens <= usage.cache_read_tokens):
        return usage
    written_tokens = usage.input_tokens - read_tokens
    return replace(
        usage,
        cache_read_tokens=read_tokens,
        cache_write_tokens=written_tokens,
        cache_write_1h_tokens=written_tokens if request.cache_life == "1h" else 0,
    )


def baseline_usd(situation: Situation, served: Draft | None) -> float:
    request, drafts = situation.request, situation.drafts
    # A caller who names a model would have asked that model.
    strong = situation.named_model or situation.policy.strong
    if served is None or served.completion is None:
        return sum(a.cost_usd for a in attempts_of(drafts) if a.model == strong.name and not a.hint)
    usage, tier = served.reply.usage, served.completion.service_tier
    prices = (served.endpoint if served.model is strong else ranked(strong, request)[0]).prices
    direct_usd = prices.cost_usd(direct_usage(strong, request, drafts, served), tier)
    if served.model is not strong or served.call.stage == "cheap":
        return direct_usd
    if served.call.stage == "pinned" or (situation.plans[0].is_forced and not turns_since(request, "cheap")):
        return served.reply.cost_usd
    # Its bill may have a surcharge that the price list lacks.
    listed_usd = prices.cost_usd(usage, tier)
    return served.reply.cost_usd * (direct_usd / listed_usd if listed_usd else 1)


def repeat_usd(situation: Situation, served: Draft) -> float:
    """The baseline of the same request sent again, while the provider's own cache still holds its prompt."""
    request, strong = situation.request, situation.policy.strong
    usage = _as_the_strong_model_would_count(situation.drafts, served)
    if usage.input_tokens < FEWEST_CACHED_TOKENS or not caches_history(strong, request):
        return baseline_usd(situation, served)
    warm = Usage(usage.input_tokens, usage.output_tokens, cache_read_tokens=usage.input_tokens)
    tier = served.completion.service_tier if served.completion else None
    return ranked(strong, request)[0].prices.cost_usd(warm, tier)
