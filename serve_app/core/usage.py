"""Token counts, in one meaning whatever the provider's."""

from typing import Self

from msgspec import Struct

from serve_app.dialects.base import Json


def _count(source: Json, name: str) -> int:
    return max(int(source.get(name) or 0), 0)


class Usage(Struct, frozen=True, omit_defaults=True):
    input_tokens: int = 0
    """The whole prompt, cache reads and writes included."""
    output_tokens: int = 0
    """Everything written, reasoning included."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0
    """The part of the writes that is kept for an hour."""
    reasoning_tokens: int = 0

    @property
    def visible_tokens(self) -> int:
        return self.output_tokens - self.reasoning_tokens

    @classmethod
    def from_chat(cls, usage: Json) -> Self:
        prompt = usage.get("prompt_tokens_details") or {}
        input_tokens, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens")
        # Gemini counts thinking only in the total.
        output_tokens = max(written, _count(usage, "total_tokens") - input_tokens)
        reasoning = _count(usage.get("completion_tokens_details") or {}, "reasoning_tokens")
        # OpenRouter's parts can add up to more than their whole.
        cached = _count(prompt, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
        reads = min(cached, input_tokens)
        writes = min(_count(prompt, "cache_write_tokens"), input_tokens - reads)
        return cls(
            input_tokens,
            output_tokens,
            reads,
            writes,
            min(_count(prompt, "cache_write_1h_tokens"), writes),
            min(max(reasoning, output_tokens - written), output_tokens),
        )

    def to_chat(self) -> Json:
        prompt = {"cached_tokens": self.cache_read_tokens, "cache_write_tokens": self.cache_write_tokens}
        if self.cache_write_1h_tokens:
            prompt["cache_write_1h_tokens"] = self.cache_write_1h_tokens
        return {
            "prompt_tokens": self.input_tokens,
            "completion_tokens": self.output_tokens,
            "total_tokens": self.input_tokens + self.output_tokens,
            "prompt_tokens_details": prompt,
            "completion_tokens_details": {"reasoning_tokens": self.reasoning_tokens},
        }

    def __add__(self, other: Self) -> Self:
        names = self.__struct_fields__
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))
