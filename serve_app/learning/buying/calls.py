"""Calling models from this process, a few at a time, as patiently as a provider asks."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from serve_app.cascade.drafts import Draft
from serve_app.cascade.model_calls import ModelCalls
from serve_app.cascade.stages import LocalBucketer, LocalGates, Stages
from serve_app.core.call import Call, Failure, Reply
from serve_app.core.request import Request
from serve_app.providers.client import ModelClient
from serve_app.providers.model import Model

Item = TypeVar("Item")

_FIRST_BACKOFF_S = 0.25
_LONGEST_WAIT_S = 300
_RATE_LIMITED_RETRIES = 8
_FAILURES_IN_A_ROW = 12
_HOPELESS = ("provider_auth", "provider_quota")


class _StoppedError(Exception):
    pass


class DirectCalls:
    def __init__(self, models: Iterable[Model], concurrency: int) -> None:
        self.spent_usd = 0.0
        self.stopped_because: str | None = None
        self.stages = Stages(LocalBucketer({}), self._send, LocalGates({}), self._send)
        self._endpoints = {(at.name, at.endpoint): at for model in models for at in model.endpoints}
        self._clients: dict[Model, ModelClient] = {}
        self._concurrency = concurrency
        self._stopping = asyncio.Event()
        self._quiet_until: defaultdict[str, float] = defaultdict(float)
        self._failures_in_a_row: Counter[str] = Counter()

    def stop(self, because: str) -> None:
        """No more calls begin. Those under way will be billed, so they are left to finish."""
        self.stopped_because = self.stopped_because or because
        self._stopping.set()

    async def each(self, items: Iterable[Item], work: Callable[[Item], Awaitable[object]]) -> None:
        """Does the work, which calls through `ask`, for every item or until told to stop."""
        waiting = iter(items)

        async def worker() -> None:
            with suppress(_StoppedError):
                for item in waiting:
                    await work(item)

        await asyncio.gather(*(worker() for _ in range(self._concurrency)))

    async def close(self) -> None:
        for client in self._clients.values():
            await client.provider.close()

    async def _wait_for_turn(self, name: str, not_before: float) -> None:
        while not self.stopped_because:
            if (wait_s := max(not_before, self._quiet_until[name]) - time.monotonic()) <= 0:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), wait_s)
        raise _StoppedError

    async def _send(self, call: Call, *listeners: object) -> Reply:
        if (endpoint := self._endpoints[call.model, call.endpoint]) not in self._clients:
            self._clients[endpoint] = ModelClient(endpoint)
        reply = await self._clients[endpoint].call(call)
        self.spent_usd += reply.cost_usd
        return reply

    async def ask(
        self, request: Request, model: Model, temperature: float | None = None, *, has_failed: bool = False
    ) -> Draft:
        """At any of the model's endpoints, but never of a fallback, whose answer would be another model's.

        If the request `has_failed` before, failing again says nothing of the model.
        """
        calls, name = ModelCalls(self.stages, request, [], None, can_wait=False), model.name
        retries, not_before = 0, 0.0
        while True:
            await self._wait_for_turn(name, not_before)
            draft = await calls.ask("pinned", model, temperature=temperature)
            if not (failure := draft.last_word) or failure.fault == "generation":
                self._failures_in_a_row[name] = 0
                return draft
            if failure.retry_after_s:  # It speaks for the account, so every worker waits.
                until = time.monotonic() + failure.retry_after_s
                self._quiet_until[name] = max(self._quiet_until[name], until)
            if not self._is_worth_retrying(model, failure, retries):
                self._failures_in_a_row[name] += not has_failed
                if failure.code in _HOPELESS or self._failures_in_a_row[name] >= _FAILURES_IN_A_ROW:
                    self.stop(f"`{name}` is not answering ({failure.code}: {failure.message.rstrip('.')})")
                return draft
            backoff_s = 0 if failure.retry_after_s else _FIRST_BACKOFF_S * 2**retries * random.uniform(0.5, 1)
            retries, not_before = retries + 1, time.monotonic() + backoff_s

    def _is_worth_retrying(self, model: Model, failure: Failure, retries: int) -> bool:
        """Also stops everything if the model asks for too long a wait."""
        if (wait_s := failure.retry_after_s or 0) > _LONGEST_WAIT_S:
            self.stop(f"`{model.name}` asks for a wait of {wait_s / 60:,.0f} minutes")
        is_limited = failure.status == 429 or wait_s > 0
        return failure.temporary and retries < (
            _RATE_LIMITED_RETRIES if is_limited else model.settings.retries
        )
