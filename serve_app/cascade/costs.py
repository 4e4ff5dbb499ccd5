"""What each way of answering is expected to cost."""

from dataclasses import dataclass
from typing import NamedTuple

from serve_app.core.call import HintChoice
from serve_app.core.usage import Usage
from serve_app.providers.prices import Rates


class CacheShare(NamedTuple):
    """The shares of the prompt that are read from, and written to, the provider's cache."""

    read: float = 0
    write: float = 0

    @classmethod
    def of(cls, usage: Usage) -> "CacheShare":
        whole = usage.input_tokens or 1
        return cls(usage.cache_read_tokens / whole, usage.cache_write_tokens / whole)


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
    samplers: tuple[Rates, ...] = ()

    def _call_usd(self, rates: Rates, cache: CacheShare, added_tokens: float, output_tokens: float) -> float:
        per_token = (
            (1 - cache.read - cache.write) * rates.input
            + cache.read * rates.cache_read
            + cache.write * rates.cache_write
        )
        return (
            self.input_tokens * per_token + added_tokens * rates.input + output_tokens * rates.output
        ) / 1e6

    def _cheap_round_usd(self, added_tokens: float, output_tokens: float) -> float:
        return sum(
            self._call_usd(rates, self.cheap_cache, added_tokens, output_tokens)
            for rates in (self.cheap, *self.samplers)
        )

    @property
    def cheap_usd(self) -> float:
        """The first answer with its samples."""
        return self._cheap_round_usd(0, self.cheap_output_tokens)

    @property
    def strong_usd(self) -> float:
        return self._call_usd(self.strong, self.strong_cache, 0, self.answer_tokens + self.reasoning_tokens)

    def hint_usd(self, share: float) -> float:
        return self._call_usd(
            self.strong, self.hint_cache or self.strong_cache, 0, share * self.answer_tokens
        )

    def hinted_usd(self, hint: HintChoice) -> float:
        """The hint and the retry that it leads to."""
        hint_tokens = hint.share * self.answer_tokens
        to_write = self.answer_tokens - (hint_tokens if hint.form == "prefill" else 0)
        return self.hint_usd(hint.share) + self._cheap_round_usd(hint_tokens, to_write)
