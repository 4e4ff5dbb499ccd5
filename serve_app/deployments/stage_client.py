"""The Router's end of a stage: it gathers jobs into handle calls, and cancels those that nobody wants."""

import asyncio
import contextvars
import itertools
import secrets
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from ray.serve.handle import DeploymentHandle

from serve_app.cascade.stages import StageLostError
from serve_app.core.answer import OnProgress
from serve_app.deployments.batch import Batch, Waiter
from serve_app.deployments.waiting import wait_a_while
from serve_app.telemetry.tracing import current_parent

_MAX_BATCH_BYTES = 2**20
# Any more, and a crowd moves as one wave, with each stage idle while another works.
_MAX_BATCH_JOBS = 32
# Nothing can stand in for a stage with no fallback, so a new replica of it is worth waiting for.
_WAIT_WITH_FALLBACK_S, _WAIT_WITHOUT_S = 3, 60
_SETTLE_S = 0.25
_LONGEST_HOLD_S = 0.05
_CANCEL_EVERY_S = 0.01


class StageClient:
    """A stage, as the cascade calls it."""

    def __init__(
        self,
        handle: DeploymentHandle[Any],
        *,
        has_fallback: bool,
        gap_s: Callable[[], float],
        on_loss: Callable[[], None],
    ) -> None:
        """Shared calls go out `gap_s()` apart and once the last is taken, or sooner when they are full."""
        self._handle = handle
        self._run = handle.options(
            method_name="run", stream=True, request_serialization="pickle", response_serialization="pickle"
        )
        self._has_fallback = has_fallback
        self._gap_s = gap_s
        self._on_loss = on_loss
        self._job_ids = itertools.count(secrets.randbits(40) << 40)
        self._filling: Batch | None = None
        self._sent_at = 0.0
        self._latest: Batch | None = None
        self._is_missing = False
        self._to_cancel: list[int] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def __call__(
        self, work: Any, on_progress: OnProgress | None = None, on_sent: Callable[[], None] | None = None
    ) -> Any:
        """Returns the job's result, or raises StageLostError. `on_sent` is called once a replica has it."""
        if self._should_fall_back():
            self._on_loss()
            raise StageLostError(begun=False)
        job_id, waiter = next(self._job_ids), Waiter(asyncio.Queue(1), on_sent)
        # A live stream has a call to itself, so that a slow reader holds up no other job.
        batch = Batch() if on_progress else self._filling or self._start_filling()
        batch.unsent[job_id], batch.waiters[job_id] = (job_id, current_parent(), work), waiter
        batch.size += work.size + getattr(work, "reply_size", 0)
        if on_progress:
            self._send(batch)
        elif batch.size >= _MAX_BATCH_BYTES or len(batch.unsent) >= _MAX_BATCH_JOBS:
            self._stop_filling()
        try:
            while (event := await waiter.inbox.get())[1] == "progress":
                if on_progress:
                    await on_progress(event[2])
        except BaseException:
            await self._abandon(batch, job_id)
            raise
        if event[1] == "done":
            return event[2]
        self._is_missing = self._is_missing or not batch.begun
        self._on_loss()
        raise StageLostError(begun=batch.begun)

    async def warm_up(self, timeout_s: float) -> None:
        """Wait for a replica, or the first requests would take a stage that is starting for a lost one."""
        await Batch().send(self._run, timeout_s)

    def _should_fall_back(self) -> bool:
        """While a stage that has a fallback is missing, only one call at a time waits for it."""
        if not (self._is_missing and self._has_fallback and self._latest):
            return False
        self._is_missing = not self._latest.begun
        return not self._latest.settled.is_set()

    def _start_filling(self) -> Batch:
        self._filling = Batch()
        self._spawn(self._send_when_due(self._filling))
        return self._filling

    async def _send_when_due(self, batch: Batch) -> None:
        if (wait_s := self._sent_at + self._gap_s() - time.monotonic()) > 0:
            await asyncio.sleep(wait_s)
        # Nagle's rule: the busier the machine, the later a call is taken, and the more jobs share the next.
        if self._latest:
            await wait_a_while(self._latest.settled, _LONGEST_HOLD_S)
        if self._filling is batch:
            self._stop_filling()

    def _stop_filling(self) -> None:
        assert self._filling
        batch, self._filling, self._sent_at = self._filling, None, time.monotonic()
        if batch.unsent:
            self._send(batch)

    def _send(self, batch: Batch) -> None:
        wait_s = _WAIT_WITH_FALLBACK_S if self._has_fallback else _WAIT_WITHOUT_S
        batch.task = self._spawn(batch.send(self._run, wait_s))
        self._latest = batch

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # In a request's own context, Serve would cancel the shared call when that one caller left.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _abandon(self, batch: Batch, job_id: int) -> None:
        """Cancel a job, and drop its call if no other job is left in it."""
        try:
            if not batch.unsent.pop(job_id, None):
                self._spawn(self._cancel(batch, job_id))
                # Whether a job on its way is billed depends on whether a replica takes it.
                with suppress(TimeoutError):
                    await asyncio.wait_for(batch.settled.wait(), _SETTLE_S)
        finally:
            batch.waiters.pop(job_id, None)
            if batch.task and not batch.waiters:
                batch.task.cancel()

    async def _cancel(self, batch: Batch, job_id: int) -> None:
        """Tell every replica, since a handle cannot name one."""
        await batch.settled.wait()  # Any sooner, and this could overtake the job.
        self._to_cancel.append(job_id)
        await asyncio.sleep(_CANCEL_EVERY_S)
        job_ids, self._to_cancel = self._to_cancel, []
        if job_ids:
            with suppress(Exception):  # A stage with no replica has no job either.
                await self._handle.broadcast("cancel", job_ids).results_async(return_exceptions=True)
