"""One handle call to a stage, from the Router's end."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ray.exceptions import RayActorError
from ray.serve.handle import DeploymentHandle

from serve_app.core.errors import log
from serve_app.deployments.jobs import HEARTBEAT_S, Event, Job

_SILENCE_S = 3 * HEARTBEAT_S


class Waiter(NamedTuple):
    """The request that waits for a job."""

    inbox: asyncio.Queue[Event]
    on_sent: Callable[[], None] | None


async def _cancel(response: Any, *, was_read: bool) -> None:
    """Serve cancels a call that a replica has just taken only once it is read. Otherwise it stays open for ever."""
    if not was_read:
        with suppress(Exception, asyncio.CancelledError):
            async with asyncio.timeout(0):
                await anext(response)
    response.cancel()


class Batch:
    """The jobs that share a handle call, and the requests that still wait for them."""

    def __init__(self) -> None:
        self.unsent: dict[int, Job] = {}
        self.size = 0
        self.waiters: dict[int, Waiter] = {}
        self.task: asyncio.Task[None] | None = None
        self.begun = False
        """Whether a replica took the jobs."""
        self.settled = asyncio.Event()
        """Set once `begun` is known."""

    async def send(self, handle: DeploymentHandle[Any], wait_s: float) -> None:
        """Make the call and hand out its events. A handle waits for ever for a replica; we wait `wait_s`."""
        jobs, self.unsent = list(self.unsent.values()), {}
        response: Any = handle.remote(jobs)
        try:
            while True:
                async with asyncio.timeout(_SILENCE_S if self.begun else wait_s):
                    events = await anext(response, None)
                if events is None:
                    break
                self._begin()
                await self._hand_out(events)
        except Exception as error:  # Ray and gRPC have many names for a replica that is missing.
            log.warning("Lost a call to %s: %s", handle.deployment_name, type(error).__name__)
            if isinstance(error, RayActorError):  # Serve itself retries a call that no replica accepted.
                self._begin()
        finally:
            await _cancel(response, was_read=self.begun)
            self.settled.set()
        await self._hand_out([(job_id, "crashed", None) for job_id in self.waiters])

    def _begin(self) -> None:
        if not self.begun:
            self.begun = True
            self.settled.set()
            for waiter in self.waiters.values():
                if waiter.on_sent:
                    waiter.on_sent()

    async def _hand_out(self, events: list[Event]) -> None:
        for event in events:
            job_id, kind, _ = event
            find = self.waiters.get if kind == "progress" else self.waiters.pop
            if waiter := find(job_id, None):
                # Only a live stream can fill its inbox. Its call then goes unread, and the replica waits.
                await waiter.inbox.put(event)
