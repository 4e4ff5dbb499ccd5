"""Calling models from this process, a few at a time, as patiently as a provider asks."""

import asyncio
import random
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from serve_app.cascade.stages import LocalBucketer, LocalGates, Stages
from serve_app.core.call import Call, Failure, Reply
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
        self.stages = Stages(LocalBucketer({}), self._call, LocalGates({}), self._call)
        self._models = {model.name: model for model in models}
        self._clients: dict[str, ModelClient] = {}
        self._concurrency = concurrency
        self._stopping = asyncio.Event()
        self._quiet_until: defaultdict[str, float] = defaultdict(float)
        self._failures_in_a_row: Counter[str] = Counter()

    def stop(self, because: str) -> None:
        """No more calls begin. Those under way will be billed, so they are left to finish."""
        self.stopped_because = self.stopped_because or because
        self._stopping.set()

    async def each(self, items: Iterable[Item], work: Callable[[Item], Awaitable[object]]) -> None:
        """Does the work, which calls through `stages`, for every item or until told to stop."""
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

    async def _call(self, call: Call, *listeners: object) -> Reply:
        name, retries, not_before = call.model, 0, 0.0
        if name not in self._clients:
            self._clients[name] = ModelClient(self._models[name])
        while True:
            await self._wait_for_turn(name, not_before)
            reply = await self._clients[name].call(call)
            self.spent_usd += reply.cost_usd
            if not (failure := reply.failure) or failure.fault == "generation":
                self._failures_in_a_row[name] = 0
                return reply
            if failure.retry_after_s:  # It speaks for the account, so every worker waits.
                until = time.monotonic() + failure.retry_after_s
                self._quiet_until[name] = max(self._quiet_until[name], until)
            if not self._is_worth_retrying(name, failure, retries):
                return reply
            backoff_s = 0 if failure.retry_after_s else _FIRST_BACKOFF_S * 2**retries * random.uniform(0.5, 1)
            retries, not_before = retries + 1, time.monotonic() + backoff_s

    def _is_worth_retrying(self, name: str, failure: Failure, retries: int) -> bool:
        """Also stops everything once a model looks unable to answer at all."""
        if (wait_s := failure.retry_after_s or 0) > _LONGEST_WAIT_S:
            self.stop(f"`{name}` asks for a wait of {wait_s / 60:,.0f} minutes")
        allowed = _RATE_LIMITED_RETRIES if failure.status == 429 else self._models[name].settings.retries
        if failure.temporary and retries < allowed:
            return True
        self._failures_in_a_row[name] += 1
        if failure.code in _HOPELESS or self._failures_in_a_row[name] >= _FAILURES_IN_A_ROW:
            self.stop(f"`{name}` is not answering ({failure.code}: {failure.message.rstrip('.')})")
        return False
