"""A stage's end: it connects to each Router that invites it, and does that Router's jobs."""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from typing import Any

from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind

from serve_app.core.call import OnProgress, Progress
from serve_app.core.errors import log, log_crash
from serve_app.deployments.link import READ_AHEAD_BYTES, Invitation, Kind, Link
from serve_app.deployments.memory import collect_on_a_timer
from serve_app.deployments.scaling import LoadMeter
from serve_app.deployments.threads import take_turns
from serve_app.telemetry.tracing import Parent, context_of, finish_exporting, tracer_provider

_CONNECT_S = 10


class Stage(ABC):
    def __init__(self) -> None:
        self._traces = tracer_provider(type(self).__name__)
        self._tracer = self._traces.get_tracer("hintgate")
        self._routers: dict[Invitation, asyncio.Task[None]] = {}
        self._is_leaving = False
        self._load = LoadMeter()
        take_turns()
        collect_on_a_timer(lambda: self._load.jobs)

    @abstractmethod
    async def work(self, item: Any, parent: Context, report: OnProgress) -> Any: ...

    def span(self, name: str, parent: Context, kind: SpanKind = SpanKind.INTERNAL) -> Span:
        # An exception's message could quote a prompt.
        return self._tracer.start_span(
            name, parent, kind, record_exception=False, set_status_on_exception=False
        )

    async def accept(self, invitation: Invitation) -> None:
        if invitation not in self._routers:
            # In this call's own context, Serve would take the task for a part of the call.
            task = asyncio.create_task(self._connect(invitation), context=contextvars.Context())
            task.add_done_callback(lambda _: self._routers.pop(invitation))
            self._routers[invitation] = task

    async def _connect(self, invitation: Invitation) -> None:
        host, port, ticket = invitation
        try:
            async with asyncio.timeout(_CONNECT_S):
                reader, writer = await asyncio.open_connection(host, port, limit=READ_AHEAD_BYTES)
        except OSError as error:
            log.error("Cannot reach the Router at %s, port %d: %r", host, port, error)
            return
        writer.write(ticket)
        await self._serve(Link(reader, writer))

    async def _serve(self, link: Link) -> None:
        running: dict[int, asyncio.Task[None]] = {}
        latest_job = 0

        def hear(kind: Kind, job_id: int, job: Any) -> None:
            nonlocal latest_job
            if kind == "start":
                latest_job = job_id
                running[job_id] = asyncio.create_task(self._do(link, job_id, *job))
                running[job_id].add_done_callback(lambda _: running.pop(job_id))
            elif kind == "cancel" and job_id in running:
                running[job_id].cancel()

        try:
            await link.carry(
                hear, lambda: link.send("leaving" if self._is_leaving else "staying", latest_job)
            )
        finally:
            for task in running.values():
                task.cancel()

    async def _do(self, link: Link, job_id: int, parent: Parent, item: Any) -> None:
        async def report(progress: Progress) -> None:
            link.send("progress", job_id, progress)

        self._load.change(+1)
        is_done = False
        try:
            link.send("done", job_id, await self.work(item, context_of(parent), report))
            is_done = True
        except Exception as error:
            log_crash(error)  # One job's fault must not fail its neighbours.
        finally:
            self._load.change(-1)
            if not is_done:  # Also after a library's panic, which is no Exception.
                link.send("crashed", job_id)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return self._load.read()

    async def __del__(self) -> None:
        """Serve waits for this. Each Router hangs up once it no longer needs the replica."""
        self._is_leaving = True
        await asyncio.gather(*self._routers.values(), return_exceptions=True)
        await finish_exporting(self._traces)
