"""Anthropic's `usage` object, whose `input_tokens` leaves the cache out."""

from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.chat.usage import count

_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


def _counts(usage: Json) -> Usage:
    reads, writes = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    output_tokens = count(usage, "output_tokens")
    return Usage(
        count(usage, "input_tokens") + reads + writes,
        output_tokens,
        reads,
        writes,
        min(count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens"), writes),
        min(count(usage.get("output_tokens_details") or {}, "thinking_tokens"), output_tokens),
    )


def read_usage(usage: Json) -> Usage:
    """Compacting the context is billed too, but left out of the totals."""
    compactions = (each for each in usage.get("iterations") or () if each.get("type") == "compaction")
    return sum(map(_counts, compactions), _counts(usage))


def write_usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_tokens - usage.cache_write_1h_tokens,
            "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
        },
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }


def is_free(message: Json, usage: Usage) -> bool:
    """Most refusals that come before any output are not billed."""
    if message.get("stop_reason") != "refusal" or usage.output_tokens:
        return False
    return (message.get("stop_details") or {}).get("category") not in _BILLED_REFUSALS
