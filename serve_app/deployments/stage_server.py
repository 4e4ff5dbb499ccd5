"""A replica's end of the Router's calls: it runs each job as a task, and streams their events back."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind

from serve_app.core.answer import OnProgress, Progress
from serve_app.core.errors import log_crash
from serve_app.core.garbage import collect_less_often
from serve_app.deployments.jobs import HEARTBEAT_S, Event, Job
from serve_app.deployments.scaling import LoadMeter
from serve_app.deployments.waiting import wait_a_while
from serve_app.telemetry.tracing import context_of, finish_exporting, tracer_provider

# A message costs more than a short wait for the jobs that are about to finish.
_FIRST_LINGER_S, _LINGER_S = 0.01, 0.003


class _Outbox:
    """The events of one call that have not been sent yet."""

    def __init__(self, jobs: int) -> None:
        self._unfinished = jobs
        self._events: list[Event] = []
        self._has_events = asyncio.Event()
        self._is_urgent = asyncio.Event()
        self._emptied = asyncio.Event()

    async def report(self, job_id: int, progress: Progress) -> None:
        """Waits until it is taken. So while the Router reads no further, the provider is not read either."""
        self._add((job_id, "progress", progress), is_urgent=True)
        self._emptied.clear()
        await self._emptied.wait()

    def finish(self, ending: Event) -> None:
        self._unfinished -= 1
        self._add(ending, is_urgent=not self._unfinished)

    def _add(self, event: Event, *, is_urgent: bool) -> None:
        self._events.append(event)
        self._has_events.set()
        if is_urgent:
            self._is_urgent.set()

    def _take(self) -> list[Event]:
        events, self._events = self._events, []
        self._has_events.clear()
        self._is_urgent.clear()
        self._emptied.set()
        return events

    async def messages(self) -> AsyncIterator[list[Event]]:
        await wait_a_while(self._is_urgent, _FIRST_LINGER_S)
        yield self._take()
        while self._unfinished or self._events:
            await wait_a_while(self._has_events, HEARTBEAT_S)
            await wait_a_while(self._is_urgent, _LINGER_S)
            yield self._take()


class StageServer(ABC):
    """The base of the four stages' deployments."""

    def __init__(self) -> None:
        self._traces = tracer_provider(type(self).__name__)
        self._tracer = self._traces.get_tracer("hintgate")
        self._running: dict[int, asyncio.Task[None]] = {}
        self._load = LoadMeter()
        collect_less_often()

    @abstractmethod
    async def work(self, item: Any, parent: Context, report: OnProgress) -> Any: ...

    def span(self, name: str, parent: Context, kind: SpanKind = SpanKind.INTERNAL) -> Span:
        # An exception's message could quote a prompt.
        return self._tracer.start_span(
            name, parent, kind, record_exception=False, set_status_on_exception=False
        )

    async def run(self, jobs: list[Job]) -> AsyncIterator[list[Event]]:
        outbox = _Outbox(len(jobs))
        tasks = {job[0]: asyncio.create_task(self._do(job, outbox)) for job in jobs}
        self._running |= tasks
        try:
            async for events in outbox.messages():
                yield events
        finally:
            for job_id, task in tasks.items():
                task.cancel()
                self._running.pop(job_id, None)

    async def cancel(self, job_ids: list[int]) -> None:
        for job_id in job_ids:
            if task := self._running.get(job_id):
                task.cancel()

    async def _do(self, job: Job, outbox: _Outbox) -> None:
        job_id, parent, item = job
        ending: Event = (job_id, "crashed", None)
        self._load.change(+1)
        try:
            result = await self.work(item, context_of(parent), partial(outbox.report, job_id))
            ending = (job_id, "done", result)
        except Exception as error:
            log_crash(error)  # One job's fault must not fail its neighbours.
        finally:  # Also after a library's panic, which is no Exception.
            self._load.change(-1)
            outbox.finish(ending)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.read()

    async def __del__(self) -> None:
        await finish_exporting(self._traces)
