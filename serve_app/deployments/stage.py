"""A stage's end of the Router's calls. See `jobs.py`."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind

from serve_app.deployments.jobs import ACKNOWLEDGE_S, Event, Job
from serve_app.deployments.memory import collect_on_a_timer
from serve_app.deployments.scaling import LoadMeter
from serve_app.deployments.threads import take_turns
from serve_app.errors import log_crash
from serve_app.providers.calls import OnProgress, Progress
from serve_app.telemetry.tracing import context_of, finish_exporting, tracer_provider

_LINGER_S = 0.003


class Stage(ABC):
    def __init__(self) -> None:
        self._traces = tracer_provider(type(self).__name__)
        self._tracer = self._traces.get_tracer("hintgate")
        self._running: dict[int, asyncio.Task[None]] = {}
        self._load = LoadMeter()
        take_turns()
        collect_on_a_timer(lambda: len(self._running))

    @abstractmethod
    async def work(self, item: Any, parent: Context, report: OnProgress) -> Any: ...

    def span(self, name: str, parent: Context, kind: SpanKind = SpanKind.INTERNAL) -> Span:
        # An exception's message could quote a prompt.
        return self._tracer.start_span(
            name, parent, kind, record_exception=False, set_status_on_exception=False
        )

    async def run(self, jobs: list[Job]) -> AsyncIterator[list[Event]]:
        outbox: list[Event] = []
        ready = asyncio.Event()
        tasks = {job[0]: asyncio.create_task(self._do(job, outbox, ready)) for job in jobs}
        self._running |= tasks
        acknowledge = asyncio.get_running_loop().call_later(ACKNOWLEDGE_S, ready.set)
        unfinished = len(tasks)
        try:
            while unfinished:
                await ready.wait()
                acknowledge.cancel()
                if unfinished > len(outbox) > 0 and outbox[0][1] != "progress":
                    # Others may be about to finish, and a message costs more than this wait.
                    await asyncio.sleep(_LINGER_S)
                ready.clear()
                events, outbox[:] = outbox[:], []
                unfinished -= sum(kind != "progress" for _, kind, _ in events)
                yield events
        finally:
            for job_id, task in tasks.items():
                task.cancel()
                self._running.pop(job_id, None)

    async def _do(self, job: Job, outbox: list[Event], ready: asyncio.Event) -> None:
        job_id, parent, item = job

        async def report(progress: Progress) -> None:
            outbox.append((job_id, "progress", progress))
            ready.set()

        ending: Event = (job_id, "crashed", None)
        self._load.change(+1)
        try:
            ending = (job_id, "done", await self.work(item, context_of(parent), report))
        except Exception as error:
            log_crash(error)  # One job's fault must not fail its neighbours.
        finally:
            self._load.change(-1)
            outbox.append(ending)
            ready.set()

    async def cancel(self, job_ids: list[int]) -> None:
        for job_id in job_ids:
            if task := self._running.get(job_id):
                task.cancel()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.read()

    async def __del__(self) -> None:
        await finish_exporting(self._traces)
