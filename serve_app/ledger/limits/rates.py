"""Each key's requests a minute: one token bucket for the whole gateway."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from serve_app.core.errors import ApiError
from serve_app.ledger.limits.exchange import MINUTE_S, News, RateClaim
from serve_app.ledger.limits.peers import Peers


@dataclass(slots=True)
class _Bucket:
    """Turns are measured in the seconds that they take to come back."""

    full_at: float = 0
    turn_s: float = 0
    unannounced_s: float = 0
    waiting: list[asyncio.Future[bool]] = field(default_factory=list)
    """Each is told whether the database gave it a turn."""

    def refill_s(self) -> float:
        return max(self.full_at - time.monotonic(), 0)


class Rates:
    def __init__(self, peers: Peers) -> None:
        self._peers = peers
        self._buckets: dict[str, _Bucket] = defaultdict(_Bucket)
        self._active: dict[str, _Bucket] = {}
        """Those with something to tell or to ask."""

    async def take_turn(self, key_name: str, per_minute: int) -> None:
        """Raises ApiError if the key has no turn left."""
        bucket = self._buckets[key_name]
        turn_s = bucket.turn_s = 60 / per_minute
        while True:
            left_s = MINUTE_S - bucket.refill_s() - len(bucket.waiting) * turn_s
            if left_s < turn_s:
                message = f"This key may make {per_minute} requests a minute."
                raise ApiError(429, "rate_limit_exceeded", message, retry_after_s=turn_s - left_s)
            self._active[key_name] = bucket
            if not self._peers.must_ask(bucket.unannounced_s + turn_s, left_s):
                break
            bucket.waiting.append(granted := asyncio.get_running_loop().create_future())
            self._peers.exchange_wanted.set()
            if await granted:
                return
        bucket.full_at = time.monotonic() + bucket.refill_s() + turn_s * (1 + self._peers.unheard)
        bucket.unannounced_s += turn_s

    def claims(self) -> dict[str, RateClaim]:
        for bucket in self._active.values():
            # After an outage, most of the turns taken during it have already come back.
            bucket.unannounced_s = min(bucket.unannounced_s, bucket.refill_s())
        return {
            name: RateClaim(b.unannounced_s, b.turn_s, len(b.waiting)) for name, b in self._active.items()
        }

    def settle(self, claims: Mapping[str, RateClaim], news: News) -> None:
        for name, claim in claims.items():
            self._buckets[name].unannounced_s -= claim.taken_s
        for name, refill_s in news.refill_s.items():
            bucket = self._buckets[name]
            bucket.full_at = time.monotonic() + refill_s + bucket.unannounced_s
        self.wake(news.turns_granted)
        self._active = {name: bucket for name, bucket in self._active.items() if bucket.unannounced_s}

    def wake(self, granted: Mapping[str, int]) -> None:
        """Requests that were granted no turn look at their bucket again."""
        for name, bucket in self._active.items():
            for place, waiter in enumerate(bucket.waiting):
                if not waiter.done():
                    waiter.set_result(place < granted.get(name, 0))
            bucket.waiting.clear()
