"""The Router's end of one stage: it invites the replicas, and gives each job to the least busy."""

import asyncio
import itertools
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from ray.serve.exceptions import DeploymentUnavailableError
from ray.serve.handle import DeploymentHandle

from serve_app.cascade.stages import StageLostError
from serve_app.core.call import OnProgress
from serve_app.core.errors import log
from serve_app.deployments.link import Kind, Link
from serve_app.deployments.switchboard import Switchboard
from serve_app.telemetry.tracing import current_parent

_INVITE_EVERY_S = (3, 6)
_INVITE_TIMEOUT_S = 15
_SUMMON_EVERY_S = 0.5
_STALLED_AFTER_S = 3
_WAIT_S = 60
# Long enough for a successor to start, and bounded because it may be waiting for this one's CPUs.
_HANDOVER_S = 30


class _Replica:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.mailboxes: dict[int, asyncio.Queue[tuple[Kind, Any]]] = {}
        self.leaving_since: float | None = None
        self.is_retired = False
        self.last_job_received = 0
        self._job_ids = itertools.count(1)

    @property
    def is_stalled(self) -> bool:
        return self.link.silent_s >= _STALLED_AFTER_S

    async def do(self, work: Any, on_progress: OnProgress | None) -> Any:
        job_id, kind = next(self._job_ids), None
        self.link.send("start", job_id, (current_parent(), work))
        mailbox = self.mailboxes[job_id] = asyncio.Queue()
        try:
            while True:
                kind, value = await mailbox.get()
                if kind == "done":
                    return value
                if kind != "progress":
                    raise StageLostError(begun=True)
                assert on_progress is not None
                await on_progress(value)
        finally:
            del self.mailboxes[job_id]
            if kind != "done":
                self.link.send("cancel", job_id)

    def hear(self, kind: Kind, job_id: int, value: Any) -> None:
        self.last_job_received = max(self.last_job_received, job_id)
        if kind == "leaving":
            self.leaving_since = self.leaving_since or time.monotonic()
        elif kind != "staying" and (mailbox := self.mailboxes.get(job_id)):
            mailbox.put_nowait((kind, value))

    def give_up(self, after_job: int = 0) -> None:
        for job_id, mailbox in self.mailboxes.items():
            if job_id > after_job:
                mailbox.put_nowait(("crashed", None))


class Lane:
    def __init__(
        self,
        handle: DeploymentHandle[Any],
        switchboard: Switchboard,
        *,
        has_fallback: bool,
        on_loss: Callable[[], None],
    ) -> None:
        """With `has_fallback`, no job waits for a replica that is missing or stalled."""
        self._handle = handle
        self._invitation = switchboard.invitation(self._take)
        self._has_fallback = has_fallback
        self._on_loss = on_loss
        self._replicas: deque[_Replica] = deque()
        self._replica_ready = asyncio.Event()
        self._replica_wanted = asyncio.Event()
        self._chores = [asyncio.create_task(chore()) for chore in (self._invite_all, self._summon_one)]

    async def __call__(self, work: Any, on_progress: OnProgress | None = None) -> Any:
        try:
            replica = self._least_busy() or await self._first_within(0 if self._has_fallback else _WAIT_S)
            return await replica.do(work, on_progress)
        except StageLostError:
            self._on_loss()
            raise

    async def warm_up(self, timeout_s: float) -> None:
        """Or the first requests would take a stage that is still starting for a lost one."""
        try:
            await self._first_within(timeout_s)
        except StageLostError:
            host, port, _ = self._invitation
            log.error(
                "No replica of %s has connected to %s, port %d", self._handle.deployment_name, host, port
            )

    def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        for replica in self._replicas:
            replica.is_retired = True
            replica.link.hang_up()

    def _least_busy(self) -> _Replica | None:
        self._replicas.rotate()  # Equals take turns.
        usable = (replica for replica in self._replicas if not (replica.is_retired or replica.is_stalled))
        chosen = min(usable, key=lambda replica: len(replica.mailboxes), default=None)
        if chosen is None or chosen.leaving_since:
            self._replica_wanted.set()
        return chosen

    def _one_is_staying(self) -> bool:
        return any(not (replica.leaving_since or replica.is_stalled) for replica in self._replicas)

    async def _first_within(self, timeout_s: float) -> _Replica:
        try:
            async with asyncio.timeout(timeout_s):
                while not (replica := self._least_busy()):
                    self._replica_ready.clear()
                    await self._replica_ready.wait()
        except TimeoutError:
            raise StageLostError(begun=False) from None
        return replica

    async def _take(self, link: Link) -> None:
        self._replicas.append(replica := _Replica(link))
        self._replica_ready.set()
        try:
            await link.carry(replica.hear, partial(self._on_pulse, replica))
        finally:
            self._replicas.remove(replica)
            replica.give_up()
            if not replica.is_retired:
                log.warning("Lost a replica of %s", self._handle.deployment_name)

    def _on_pulse(self, replica: _Replica) -> None:
        replica.link.send("listening")
        if not replica.is_stalled:
            self._replica_ready.set()
        elif self._has_fallback:
            replica.give_up(after_job=replica.last_job_received)
        if replica.leaving_since:
            is_overdue = time.monotonic() > replica.leaving_since + _HANDOVER_S
            replica.is_retired = is_overdue or self._one_is_staying()
        if replica.is_retired and not replica.mailboxes:
            replica.link.hang_up()

    @asynccontextmanager
    async def _inviting(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_INVITE_TIMEOUT_S):
                yield
        except (DeploymentUnavailableError, TimeoutError):
            pass  # It has no replica, or one that hangs.
        except Exception as error:  # Ray and gRPC have many names for a replica that died.
            log.warning("Could not invite %s: %s", self._handle.deployment_name, type(error).__name__)

    async def _invite_all(self) -> None:
        """Serve knows which replicas are running. Those already connected do nothing."""
        while True:
            async with self._inviting():
                await self._handle.broadcast("accept", self._invitation).results_async(return_exceptions=True)
            await asyncio.sleep(random.uniform(*_INVITE_EVERY_S))

    async def _summon_one(self) -> None:
        """An ordinary call waits for a replica, and makes Serve scale up from none."""
        while await self._replica_wanted.wait():
            while not self._one_is_staying():
                async with self._inviting():
                    await self._handle.accept.remote(self._invitation)
                await asyncio.sleep(_SUMMON_EVERY_S)
            self._replica_wanted.clear()
