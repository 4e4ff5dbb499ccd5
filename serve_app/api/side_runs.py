"""Starting shadows and audits after a reply, within a limit."""

import asyncio
import contextvars
import time
from random import Random
from typing import Literal

from opentelemetry import trace
from opentelemetry.context import Context

from serve_app.api.accounts import Accounts
from serve_app.cascade.flow import Result
from serve_app.cascade.planner import Situation
from serve_app.cascade.stages import Stages
from serve_app.config.settings import Limits
from serve_app.learning import side_runs
from serve_app.ledger.records import RequestRecord, SideRun
from serve_app.telemetry import attributes

Purpose = Literal["shadow", "audit"]


class SideRuns:
    def __init__(self, stages: Stages, accounts: Accounts, tracer: trace.Tracer, limits: Limits) -> None:
        self._stages = stages
        self._accounts = accounts
        self._tracer = tracer
        self._limits = limits
        self._random = Random()
        self._body_bytes: dict[asyncio.Task[None], int] = {}

    def consider(self, run: Situation, result: Result, record: RequestRecord) -> None:
        settings = run.policy.settings
        if run.plans[0].wants_shadow and result.outcome == "large":
            purpose: Purpose = "shadow"
        elif settings.audit.share and self._random.random() < settings.audit.share:
            purpose = "audit"
            if result.outcome == "large" and settings.store_content and run.drafts[0].refused:
                self._enter(record, purpose, side_runs.escalation(run, result.draft, record.receipt))
            if result.outcome not in ("small", "shepherded"):
                return
        else:
            return
        held_mb = (sum(self._body_bytes.values()) + run.request.size) / 2**20
        if len(self._body_bytes) >= self._limits.side_runs or held_mb > self._limits.body_mb_in_flight:
            self._accounts.metrics.count("side_runs_skipped", run.policy.kind)
            return
        parent = trace.set_span_in_context(trace.get_current_span())
        # A fresh context, or Serve would cancel its calls along with the request's.
        task = asyncio.create_task(
            self._run(purpose, run, result, record, parent), context=contextvars.Context()
        )
        self._body_bytes[task] = run.request.size
        task.add_done_callback(self._body_bytes.pop)

    async def _run(
        self, purpose: Purpose, run: Situation, result: Result, record: RequestRecord, parent: Context
    ) -> None:
        with self._tracer.start_as_current_span(purpose, parent, record_exception=False) as span:
            if purpose == "shadow":
                findings = await side_runs.shadow(self._stages, run, result.draft, record.receipt)
            else:
                findings = await side_runs.audit(self._stages, run, result, record.receipt)
            # Named apart, so that a search by outcome finds only what was served.
            found = attributes.of_receipt(findings.receipt)
            span.set_attributes(
                {name.replace(".", f".{purpose}.", 1): value for name, value in found.items()}
            )
            self._enter(record, purpose, findings)

    def _enter(self, record: RequestRecord, purpose: Purpose, findings: side_runs.Findings) -> None:
        self._accounts.enter(
            SideRun(time.time(), record.key_name, record.fingerprint, purpose=purpose, **findings._asdict())
        )

    async def finish(self) -> None:
        await asyncio.gather(*self._body_bytes, return_exceptions=True)
