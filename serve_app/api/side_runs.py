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
from serve_app.core.receipt import Attempt
from serve_app.learning import side_runs
from serve_app.ledger.limits.account import Reservation
from serve_app.ledger.records import RequestRecord, SideRun, cut_off
from serve_app.telemetry import attributes

Purpose = Literal["shadow", "audit"]


def _side_run(of: RequestRecord, purpose: Purpose, findings: side_runs.Findings) -> SideRun:
    return SideRun(time.time(), of.key_name, of.fingerprint, purpose=purpose, **findings._asdict())


def _provisional(of: RequestRecord, purpose: Purpose, attempts: tuple[Attempt, ...]) -> SideRun:
    # A shadow's strong answer is the request's own, and is already paid for.
    paid = tuple(attempt for attempt in attempts if purpose == "audit" or attempt.stage != "strong")
    receipt = cut_off(of.receipt.request_id, of.receipt.trace_id, of.receipt.kind, paid)
    return SideRun(
        time.time(), of.key_name, of.fingerprint, receipt, purpose, receipt.cost_usd, provisional=True
    )


class SideRuns:
    def __init__(self, stages: Stages, accounts: Accounts, tracer: trace.Tracer, limits: Limits) -> None:
        self._stages = stages
        self._accounts = accounts
        self._tracer = tracer
        self._limits = limits
        self._random = Random()
        self._body_bytes: dict[asyncio.Task[None], int] = {}

    def consider(
        self, run: Situation, result: Result, record: RequestRecord, reservation: Reservation
    ) -> None:
        settings = run.policy.settings
        if run.plans[0].wants_shadow and result.outcome == "large":
            purpose: Purpose = "shadow"
        elif settings.audit.share and self._random.random() < settings.audit.share:
            purpose = "audit"
            if result.outcome == "large" and settings.store_content and run.drafts[0].refused:
                findings = side_runs.escalation(run, result.draft, record.receipt)
                self._accounts.enter(_side_run(record, purpose, findings), reservation)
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
            self._run(purpose, run, result, record, reservation.hand_over(), parent),
            context=contextvars.Context(),
        )
        self._body_bytes[task] = run.request.size
        task.add_done_callback(self._body_bytes.pop)

    async def _run(
        self,
        purpose: Purpose,
        run: Situation,
        result: Result,
        record: RequestRecord,
        reservation: Reservation,
        parent: Context,
    ) -> None:
        so_far: SideRun | None = None

        def note(attempts: tuple[Attempt, ...]) -> None:
            nonlocal so_far
            self._accounts.note(so_far := _provisional(record, purpose, attempts))

        with reservation, self._tracer.start_as_current_span(purpose, parent, record_exception=False) as span:
            try:
                if purpose == "shadow":
                    findings = await side_runs.shadow(self._stages, run, result.draft, record.receipt, note)
                else:
                    findings = await side_runs.audit(self._stages, run, result, record.receipt, note)
                so_far = _side_run(record, purpose, findings)
            finally:
                if so_far:
                    self._accounts.enter(so_far, reservation)
            # Named apart, so that a search by outcome finds only what was served.
            found = attributes.of_receipt(findings.receipt)
            span.set_attributes(
                {name.replace(".", f".{purpose}.", 1): value for name, value in found.items()}
            )

    async def finish(self) -> None:
        await asyncio.gather(*self._body_bytes, return_exceptions=True)
