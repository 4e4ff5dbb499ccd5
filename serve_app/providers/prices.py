"""What tokens cost: from the config, or else from genai-prices' bundled list."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from serve_app.config.models import Price
from serve_app.config.quirks import Server
from serve_app.core.request import Json
from serve_app.core.usage import CacheShare, Usage

_LISTED_AS = {"gemini": "google", "vertex": "google", "bedrock": "aws"}
_SELF_HOSTED = ("ollama", "vllm", "llama.cpp", "embedded")
# Others only resell these, at about their makers' prices. Each host of an open model sets its own.
_CLOSED_MODELS = re.compile(r"(^|[/.])(gpt-\d|o\d|claude|gemini)", re.IGNORECASE)
# Anthropic's surcharge for US-only inference, which genai-prices leaves out.
_US_ONLY_FACTOR = 1.1
# Vertex's surcharge outside the region `global`, which it also leaves out.
_REGIONAL_FACTOR = 1.1
_DEARER_IN_A_REGION = re.compile(r"claude-[a-z]+-(4-[5-9]|[5-9])|gemini-(3\.1-flash|3\.[5-9]|[4-9])")
_RELOAD_S = 60


class Rates(Struct, frozen=True):
    """USD per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    @classmethod
    def of(cls, price: Price) -> "Rates":
        write = price.input if price.cache_write is None else price.cache_write
        read = price.input if price.cache_read is None else price.cache_read
        write_1h = write if price.cache_write_1h is None else price.cache_write_1h
        return cls(price.input, price.output, read, write, write_1h)

    def per_input_token(self, cache: CacheShare) -> float:
        plain = 1 - cache.read - cache.write
        return plain * self.input + cache.read * self.cache_read + cache.write * self.cache_write

    def cost_usd(self, usage: Usage) -> float:
        return (
            (usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens) * self.input
            + usage.cache_read_tokens * self.cache_read
            + (usage.cache_write_tokens - usage.cache_write_1h_tokens) * self.cache_write
            + usage.cache_write_1h_tokens * self.cache_write_1h
            + usage.output_tokens * self.output
        ) / 1e6


class _Listing:
    """A model's listed prices, reduced to plain rates: `calc_price` takes 80 µs a call."""

    def __init__(self, model: str, server: Server | None, url: str | None = None) -> None:
        from genai_prices.data_snapshot import get_snapshot

        provider = server and _LISTED_AS.get(server, server)
        _, self._model = get_snapshot().find_provider_model(model.lower(), None, provider, url)
        self._steps: dict[tuple[Any, Any], list[tuple[int, Rates]]] = {}
        self._loaded_at = 0.0
        self.factor = 1.0

    def rates(self, input_tokens: int, tier: str | None, speed: str | None) -> Rates:
        # Prices change with the date, and some with the hour.
        if (now := time.time()) - self._loaded_at > _RELOAD_S:
            self._steps, self._loaded_at = {}, now
        if (tier, speed) not in self._steps:
            self._steps[tier, speed] = self._load(tier, speed)
        return next(rates for above, rates in self._steps[tier, speed] if input_tokens > above)

    def _load(self, tier: str | None, speed: str | None) -> list[tuple[int, Rates]]:
        """Rates by the prompt length above which they apply to the whole call, longest first."""
        context = {name: value for name, value in (("service_tier", tier), ("speed", speed)) if value}
        listed = self._model.get_prices(datetime.now(UTC), context)
        schedules = {}
        for name in Rates.__struct_fields__:
            if (price := getattr(listed, f"{name}_mtok")) is not None:
                steps = [(step.start, step.price) for step in getattr(price, "tiers", ())]
                schedules[name] = [(-1, getattr(price, "base", price)), *steps]
        starts = {-1} | {start for schedule in schedules.values() for start, _ in schedule}
        loaded = []
        for start in sorted(starts, reverse=True):
            at_start = {n: float([p for s, p in steps if s <= start][-1]) for n, steps in schedules.items()}
            charged = {name: price * self.factor for name, price in at_start.items()}
            loaded.append((start, Rates.of(Price(**{"input": 0, "output": 0, **charged}))))
        return loaded


def _listing(model: str, server: Server | None, base_url: str | None) -> _Listing:
    """At a server that we do not know, its own listing if it has one, and otherwise the maker's."""
    if server is None and base_url:
        with suppress(LookupError):
            return _Listing(model, None, base_url)
    if server == "vertex":  # Some are listed with their publisher, and some without.
        with suppress(LookupError):
            return _Listing(model.rpartition("/")[2], server)
    return _Listing(model, server)


class Prices:
    def __init__(
        self,
        model: str,
        server: Server | None,
        configured: Price | None,
        base_url: str | None = None,
        region: str | None = None,
    ) -> None:
        """Raises LookupError if the price is neither configured nor listed."""
        if configured is None and server in _SELF_HOSTED:
            raise LookupError(model)
        self._source = _listing(model, server, base_url) if configured is None else Rates.of(configured)
        is_regional = server == "vertex" and region != "global" and _DEARER_IN_A_REGION.search(model)
        if is_regional and isinstance(self._source, _Listing):
            self._source.factor = _REGIONAL_FACTOR
        is_unknown_host = server is None and base_url is not None
        self.are_guessed = configured is None and is_unknown_host and not _CLOSED_MODELS.search(model)
        """Whether its host may charge quite another price, so that every cost is an estimate."""
        self.takes_reported_cost = configured is None and server == "openrouter"

    def rates(self, input_tokens: int, tier: str | None = None, speed: str | None = None) -> Rates:
        source = self._source
        return source if isinstance(source, Rates) else source.rates(input_tokens, tier, speed)

    def cost_usd(self, usage: Usage, tier: str | None = None) -> float:
        return self.rates(usage.input_tokens, tier).cost_usd(usage)

    def billed_usd(self, usage: Usage, reported: Json, tier: str | None) -> float:
        """The cost of a finished call, given all that its reply's `usage` says."""
        if self.takes_reported_cost and "cost" in reported and not reported.get("is_byok"):
            return float(reported["cost"])
        cost = self.rates(usage.input_tokens, tier, reported.get("speed")).cost_usd(usage)
        return cost * _US_ONLY_FACTOR if reported.get("inference_geo") == "us" else cost
