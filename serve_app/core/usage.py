"""Token counts, in one meaning whatever the provider's."""

from typing import NamedTuple, Self

from msgspec import Struct

BYTES_PER_TOKEN = 4
TYPICAL_OUTPUT_TOKENS = 500
FEWEST_CACHED_TOKENS = 1024


def count_tokens(text: str) -> int:
    """A rough count, for plans and for calls whose provider reported none."""
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return -(-size // BYTES_PER_TOKEN)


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

    def __add__(self, other: Self) -> Self:
        names = self.__struct_fields__
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in names))


class CacheShare(NamedTuple):
    """The shares of the prompt that are read from, and written to, the provider's cache."""

    read: float = 0
    write: float = 0

    @classmethod
    def of(cls, usage: Usage) -> "CacheShare":
        whole = usage.input_tokens or 1
        return cls(usage.cache_read_tokens / whole, usage.cache_write_tokens / whole)
