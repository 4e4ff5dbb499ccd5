"""Chat's `usage` object."""

from serve_app.core.request import Json
from serve_app.core.usage import Usage


def count(source: Json, name: str) -> int:
    return max(int(source.get(name) or 0), 0)


def read_usage(usage: Json) -> Usage:
    prompt = usage.get("prompt_tokens_details") or {}
    input_tokens, written = count(usage, "prompt_tokens"), count(usage, "completion_tokens")
    # Gemini counts thinking only in the total.
    output_tokens = max(written, count(usage, "total_tokens") - input_tokens)
    reasoning = count(usage.get("completion_tokens_details") or {}, "reasoning_tokens")
    # OpenRouter's parts can add up to more than their whole.
    cached = count(prompt, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    reads = min(cached, input_tokens)
    writes = min(count(prompt, "cache_write_tokens"), input_tokens - reads)
    return Usage(
        input_tokens,
        output_tokens,
        reads,
        writes,
        min(count(prompt, "cache_write_1h_tokens"), writes),
        min(max(reasoning, output_tokens - written), output_tokens),
    )


def write_usage(usage: Usage) -> Json:
    prompt = {"cached_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
    if usage.cache_write_1h_tokens:
        prompt["cache_write_1h_tokens"] = usage.cache_write_1h_tokens
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "prompt_tokens_details": prompt,
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
