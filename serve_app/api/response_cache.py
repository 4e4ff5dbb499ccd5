"""Answers that a Router keeps in its memory, to give again to the same key for the same request."""

import time
from dataclasses import dataclass
from hashlib import sha256

import msgspec
from cachetools import TLRUCache

from serve_app.cascade import planner
from serve_app.cascade.baseline import repeat_usd
from serve_app.cascade.flow import Result
from serve_app.cascade.planner import Situation
from serve_app.core.answer import Completion
from serve_app.core.receipt import Receipt, usd
from serve_app.core.rule import Rule
from serve_app.dialects.reading import reply_of

MAX_REPLY_BYTES = 2**20
_OVERHEAD_BYTES = 2048
"""For an entry's receipt, digest and bookkeeping."""
_ONLY_FOR_DELIVERY = ("stream", "stream_options")
_PROVIDER_CACHE_S = {"1h": 3600}
_USUAL_PROVIDER_CACHE_S = 300


@dataclass(slots=True)
class _Entry:
    reply: bytes
    receipt: Receipt
    rule: Rule
    """The one that the kind was serving."""
    ttl_s: float
    repeat_usd: float
    asked_at: float


def digest_of(key_name: str, situation: Situation) -> bytes | None:
    """Of all that can change the answer, and of whose it is. None if the request is not for the cache."""
    policy, request = situation.policy, situation.request
    # Stored things and hosted tools can change, or act, while the body stays the same.
    if policy.settings.cache is None or situation.named_model or request.needs or request.body.get("store"):
        return None
    # Only the top level is sorted: a model sees the order of a schema's fields.
    body = [(name, request.body[name]) for name in sorted(request.body) if name not in _ONLY_FOR_DELIVERY]
    headers = sorted(request.headers.items())
    facts = [key_name, policy.kind, request.dialect, body, headers, request.query, request.view.tests]
    return sha256(msgspec.json.encode(facts)).digest()


class ResponseCache:
    def __init__(self, size_bytes: float) -> None:
        self._most_bytes = min(MAX_REPLY_BYTES, size_bytes - _OVERHEAD_BYTES)
        self._entries: TLRUCache[bytes, _Entry] = TLRUCache(
            size_bytes,
            ttu=lambda _, entry, now: now + entry.ttl_s,
            getsizeof=lambda entry: len(entry.reply) + _OVERHEAD_BYTES,
        )

    def keep(self, digest: bytes, situation: Situation, result: Result, receipt: Receipt) -> None:
        """Does nothing unless the answer may be given again."""
        draft, settings = result.draft, situation.policy.settings.cache
        if not (settings and draft.completion and planner.is_worth_keeping(result.outcome, draft)):
            return
        reply = reply_of(draft.completion)
        # Responses stores by default, and each caller expects a stored response of their own.
        if not reply.get("store") and len(raw := msgspec.json.encode(reply)) <= self._most_bytes:
            again_usd = min(usd(repeat_usd(situation, draft)), receipt.baseline_usd)
            entry = _Entry(raw, receipt, situation.rule, settings.ttl_s, again_usd, time.monotonic())
            self._entries[digest] = entry

    def find(
        self, digest: bytes, situation: Situation, request_id: str, trace_id: str
    ) -> tuple[Completion, Receipt] | None:
        try:
            entry = self._entries[digest]  # `get` looks twice, and an entry may expire in between.
        except KeyError:
            return None
        first, request, now = entry.receipt, situation.request, time.monotonic()
        if not planner.may_give_again(situation, first.outcome, entry.rule):
            return None
        warm_s = _PROVIDER_CACHE_S.get(request.cache_life or "", _USUAL_PROVIDER_CACHE_S)
        is_warm, entry.asked_at = now - entry.asked_at < warm_s, now
        return Completion(request.dialect, msgspec.json.decode(entry.reply), ()), Receipt(
            request_id=request_id,
            trace_id=trace_id,
            kind=first.kind,
            bucket=None,
            outcome="cached",
            attempts=(),
            cost_usd=0.0,
            baseline_usd=entry.repeat_usd if is_warm else first.baseline_usd,
            estimated=False,
            served_by=first.served_by,
            endpoint=first.endpoint,
            plan=f"the {first.outcome} answer to {first.request_id}, from the cache",
            cached_from=first.request_id,
        )
