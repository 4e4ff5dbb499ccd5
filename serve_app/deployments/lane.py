"""The Router's end of the calls to one stage. See `jobs.py`."""

import asyncio
import contextvars
import itertools
import secrets
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ray.serve.handle import DeploymentHandle

from serve_app.breaker import Breaker
from serve_app.cascade.stages import StageLostError
from serve_app.deployments.jobs import Job
from serve_app.errors import log
from serve_app.providers.calls import OnProgress
from serve_app.telemetry.tracing import current_parent

_MAX_BATCH_BYTES = 2**20
# Any more, and a crowd moves as one wave, with each stage idle while another works.
_MAX_BATCH_JOBS = 32
_CANCEL_DELAY_S = 0.01
_HANG_UP_S = 0.5


class _Mailbox:
    """One job's events, until its request is ready to read them."""

    __slots__ = ("_events", "_waiter")

    def __init__(self) -> None:
        self._events: deque[tuple[str, Any]] = deque()
        self._waiter: asyncio.Future[None] | None = None

    def put(self, kind: str, value: Any) -> None:
        self._events.append((kind, value))
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    async def get(self) -> tuple[str, Any]:
        if not self._events:
            self._waiter = asyncio.get_running_loop().create_future()
            await self._waiter
        return self._events.popleft()


class _Batch:
    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self.size = 0
        self.closed = asyncio.Event()
        self.waiting: dict[int, _Mailbox] = {}
        self.abandoned: list[int] = []
        self.acknowledged = False
        self.task: asyncio.Task[None] | None = None


class Lane:
    def __init__(
        self,
        handle: DeploymentHandle[Any],
        *,
        dispatch_s: float,
        gap_s: Callable[[], float],
        on_loss: Callable[[], None],
        fails_fast: bool,
    ) -> None:
        """A handle waits for ever for a replica; `dispatch_s` is how long we do.

        Calls go out `gap_s()` apart, or when full. With `fails_fast`, a stage that has just been found
        missing is not waited for again.
        """
        self._handle = handle
        self._stream: Any = handle.options(
            method_name="run", stream=True, request_serialization="pickle", response_serialization="pickle"
        )
        self._dispatch_s = dispatch_s
        self._gap_s = gap_s
        self._closed_at = 0.0
        self._on_loss = on_loss
        self._breaker = Breaker(failures_to_open=1, cooldown_s=1) if fails_fast else None
        self._ids = itertools.count(secrets.randbits(40) << 40)
        self._filling: _Batch | None = None
        self._to_cancel: list[int] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def __call__(self, work: Any, on_progress: OnProgress | None = None) -> Any:
        if self._breaker and not self._breaker.allows(self._dispatch_s):
            self._on_loss()
            raise StageLostError(begun=False)
        job_id, batch = next(self._ids), self._filling or self._open_batch()
        batch.jobs[job_id] = (job_id, current_parent(), work)
        batch.size += work.size
        mailbox = batch.waiting[job_id] = _Mailbox()
        if batch.size >= _MAX_BATCH_BYTES or len(batch.jobs) >= _MAX_BATCH_JOBS:
            self._close(batch)
        try:
            while True:
                kind, value = await mailbox.get()
                if kind == "done":
                    return value
                if kind != "progress":
                    self._on_loss()
                    raise StageLostError(begun=kind != "undelivered")
                assert on_progress is not None
                await on_progress(value)
        finally:
            if batch.waiting.pop(job_id, None):
                self._abandon(batch, job_id)

    def _open_batch(self) -> _Batch:
        batch = self._filling = _Batch()
        batch.task = self._spawn(self._deliver(batch))
        return batch

    def _close(self, batch: _Batch) -> None:
        if self._filling is batch:
            self._filling, self._closed_at = None, time.monotonic()
            batch.closed.set()

    async def _fill(self, batch: _Batch) -> None:
        """Take jobs until the gap since the last call is over, or the batch is full."""
        if (wait_s := self._closed_at + self._gap_s() - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(wait_s):
                    await batch.closed.wait()
        self._close(batch)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # In a request's own context, Serve would cancel the shared call when that one caller left.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _deliver(self, batch: _Batch) -> None:
        await self._fill(batch)
        jobs, batch.jobs = list(batch.jobs.values()), {}
        if not jobs:
            return
        ending = "crashed"
        try:
            await self._read(batch, self._stream.remote(jobs))
        except TimeoutError:
            ending = "undelivered"
            if self._breaker:
                self._breaker.record(alive=False)
        except Exception as error:
            # Ray and gRPC have many names for a replica that died.
            log.warning("Lost a call to %s: %s", self._handle.deployment_name, type(error).__name__)
        finally:
            for mailbox in batch.waiting.values():
                mailbox.put(ending, None)
            batch.waiting.clear()

    async def _read(self, batch: _Batch, response: Any) -> None:
        try:
            async with asyncio.timeout(self._dispatch_s) as deadline:
                async for events in response:
                    if not batch.acknowledged:
                        batch.acknowledged = True
                        deadline.reschedule(None)
                        self._cancel_soon(batch.abandoned)
                        if self._breaker:
                            self._breaker.record(alive=True)
                    for job_id, kind, value in events:
                        take = batch.waiting.get if kind == "progress" else batch.waiting.pop
                        if mailbox := take(job_id, None):
                            mailbox.put(kind, value)
        except (asyncio.CancelledError, TimeoutError):
            response.cancel()
            raise

    def _abandon(self, batch: _Batch, job_id: int) -> None:
        if batch.acknowledged:
            self._cancel_soon([job_id])
        elif not batch.jobs.pop(job_id, None):
            # A cancellation sent now could overtake the job.
            batch.abandoned.append(job_id)
        if not batch.waiting and batch.task:
            # Dropping the call is not enough: caught in mid-write, Serve leaves its generator running.
            # But only that reaches a draining replica, or keeps an undelivered job from starting.
            self._cancel_soon(batch.abandoned)
            self._close(batch)
            asyncio.get_running_loop().call_later(_HANG_UP_S * batch.acknowledged, batch.task.cancel)

    def _cancel_soon(self, job_ids: list[int]) -> None:
        if job_ids and not self._to_cancel:
            self._spawn(self._cancel_in_replicas())
        self._to_cancel += job_ids

    async def _cancel_in_replicas(self) -> None:
        """A handle cannot name a replica, so all are told."""
        await asyncio.sleep(_CANCEL_DELAY_S)
        job_ids, self._to_cancel = self._to_cancel, []
        await self._handle.broadcast("cancel", job_ids).results_async(timeout_s=5, return_exceptions=True)
