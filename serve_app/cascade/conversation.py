"""A request as a turn of a conversation: how much of it each model's cache should hold."""

from dataclasses import dataclass
from typing import Self

from serve_app.core.request import Author, PastTurn, Request
from serve_app.core.usage import FEWEST_CACHED_TOKENS, CacheShare
from serve_app.providers.model import Model


def turns_since(request: Request, author: Author) -> int | None:
    """How many answers back the latest one is that this side is known to have written: 1 for the last."""
    latest_first = enumerate(reversed(request.history), 1)
    return next((count for count, turn in latest_first if turn.author == author), None)


def caches_history(model: Model, request: Request) -> bool:
    """Whether the model would keep this request for the next turn. Claude keeps only what it is asked to."""
    rates = model.prices.rates(request.input_tokens)
    if rates.cache_read >= rates.input:
        return False
    is_translated = model.dialect == "messages" and request.dialect != "messages"
    if is_translated and (request.body.get("prompt_cache_key") or any(t.call_id for t in request.history)):
        return True  # Fitting asks on the caller's behalf.
    must_be_asked = model.dialect == "messages" or "claude" in model.settings.model.lower()
    return request.cache_life is not None or not must_be_asked


@dataclass(frozen=True, slots=True)
class Conversation:
    request: Request

    @classmethod
    def of(cls, request: Request) -> Self | None:
        """None for a prompt too short to cache, and for a history that could as well be a prompt's examples."""
        is_named = (request.session and not request.embeds) or any(turn.author for turn in request.history)
        return cls(request) if is_named and request.input_tokens >= FEWEST_CACHED_TOKENS else None

    @property
    def turn(self) -> int:
        """From 0."""
        return len(self.request.history)

    @property
    def name(self) -> str:
        """The same on every turn. A client may keep one session for ever, so the opening words are part of it."""
        request = self.request
        opening = next((text for role, text in request.view.messages if role == "user"), "")
        return f"{request.session or next(t.call_id for t in request.history if t.author)}\0{opening}"

    @property
    def was_seen_from_the_start(self) -> bool:
        """Without a session or a cheap answer, its history may have been written anywhere, at any time."""
        return bool(self.request.session) or turns_since(self.request, "cheap") is not None

    def _share_before(self, turn: PastTurn | None) -> float:
        tokens = self.request.input_tokens - turn.tokens_since if turn else 0
        return tokens / self.request.input_tokens if tokens >= FEWEST_CACHED_TOKENS else 0

    @property
    def repeated_share(self) -> float:
        """The share of the prompt that the last turn sent too, which a caller going direct would find cached."""
        return self._share_before(self.request.history[-1] if self.turn else None)

    @property
    def growth_tokens(self) -> float | None:
        """What a turn has added, on average."""
        return self.request.history[0].tokens_since / self.turn if self.turn else None

    def held_share(self, author: Author) -> float:
        """Up to the last answer that this side may have written."""
        if not self.was_seen_from_the_start:
            return self.repeated_share
        history = self.request.history
        if (count := turns_since(self.request, author)) is not None:
            return self._share_before(history[-count])
        # An answer with no tool call has no known author, and so counts only where no answer has one.
        return 0 if any(turn.author for turn in history) else self.repeated_share

    def cache(self, model: Model, held_share: float) -> CacheShare:
        """What is not read is written."""
        return CacheShare(held_share, 1 - held_share) if caches_history(model, self.request) else CacheShare()
