"""Starting shadows and audits after a reply, within a limit, and putting what they spend on record."""

import asyncio
import contextvars
import time
from collections import Counter
from contextlib import suppress
from functools import partial

from opentelemetry import trace
from opentelemetry.context import Context

from serve_app.api.accounts import Accounts
from serve_app.api.keys import Key
from serve_app.api.reserving import most_judge_usd
from serve_app.cascade import planner
from serve_app.cascade.drafts import attempts_of
from serve_app.cascade.flow import Result
from serve_app.cascade.planner import Situation
from serve_app.cascade.stages import Stages
from serve_app.config.settings import Limits
from serve_app.core.errors import ApiError
from serve_app.core.receipt import Attempt, usd
from serve_app.learning import outlook
from serve_app.learning.judging import Judge
from serve_app.learning.keeper import StandingKeeper
from serve_app.learning.side_runs import Comparison, Findings, Purpose, purpose_of
from serve_app.ledger.limits.account import Reservation
from serve_app.ledger.records import RequestRecord, SideRun, cut_off
from serve_app.telemetry import attributes

_COUNTED_WITHIN_S = 2
"""How long an example takes to reach its kind's standing, and that to reach every Router."""


def _side_run(
    of: RequestRecord, purpose: Purpose, findings: Findings, *, provisional: bool = False
) -> SideRun:
    return SideRun(
        time.time(),
        of.key_name,
        of.fingerprint,
        purpose=purpose,
        provisional=provisional,
        origin=of.origin,
        **findings._asdict(),
    )


def _so_far(
    of: RequestRecord, purpose: Purpose, attempts: tuple[Attempt, ...], verdicts: tuple[Attempt, ...]
) -> SideRun:
    # A shadow's strong answer is the request's own, and is already paid for.
    paid = tuple(attempt for attempt in attempts if purpose == "audit" or attempt.stage != "strong")
    receipt = cut_off(of.receipt.request_id, of.receipt.trace_id, of.receipt.kind, paid)
    spent_usd = usd(receipt.cost_usd + sum(verdict.cost_usd for verdict in verdicts))
    return _side_run(of, purpose, Findings(receipt, spent_usd, verdicts), provisional=True)


class SideRuns:
    def __init__(
        self, stages: Stages, accounts: Accounts, keeper: StandingKeeper, tracer: trace.Tracer, limits: Limits
    ) -> None:
        self._stages = stages
        self._accounts = accounts
        self._keeper = keeper
        self._tracer = tracer
        self._limits = limits
        self._body_bytes: dict[asyncio.Task[None], int] = {}
        self._uncounted: Counter[str] = Counter()

    def consider(
        self, key: Key, served: Situation, result: Result, record: RequestRecord, reservation: Reservation
    ) -> None:
        kind = served.policy.kind
        if not planner.is_to_be_compared(served, result.outcome) or self._is_running_ahead(served):
            return
        held_mb = (sum(self._body_bytes.values()) + served.request.size) / 2**20
        if len(self._body_bytes) >= self._limits.side_runs or held_mb > self._limits.body_mb_in_flight:
            self._accounts.metrics.count("side_runs_skipped", kind)
            return
        parent = trace.set_span_in_context(trace.get_current_span())
        # A fresh context, or Serve would cancel its calls along with the request's.
        task = asyncio.create_task(
            self._run(key, served, result, record, reservation.hand_over(), parent),
            context=contextvars.Context(),
        )
        self._body_bytes[task] = served.request.size
        self._uncounted[kind] += 1
        task.add_done_callback(self._body_bytes.pop)
        task.add_done_callback(
            lambda _: task.get_loop().call_later(_COUNTED_WITHIN_S, self._uncounted.subtract, [kind])
        )

    def _is_running_ahead(self, served: Situation) -> bool:
        """Whether `mode: auto` would be buying evidence faster than it can learn that it has enough."""
        standing = self._keeper.standings[served.policy.kind]
        if not (served.is_auto and standing.is_at_full_pace):
            return False
        return not self._keeper.is_current or self._uncounted[served.policy.kind] >= outlook.most_uncounted(
            standing
        )

    async def _run(
        self,
        key: Key,
        served: Situation,
        result: Result,
        record: RequestRecord,
        reservation: Reservation,
        parent: Context,
    ) -> None:
        purpose = purpose_of(served)
        so_far: SideRun | None = None

        def note(_: object) -> None:
            nonlocal so_far
            self._accounts.note(
                so_far := _so_far(record, purpose, attempts_of(drafts), attempts_of(verdicts))
            )

        judge = Judge(self._stages, served.policy.judge, served.request, served.random, note)
        comparison = Comparison(self._stages, served, record.receipt, judge, note)
        # If `note` named these two, which hold it, the request's body would be left in a cycle.
        drafts, verdicts = comparison.drafts, judge.drafts
        judge_usd = partial(
            most_judge_usd, served.policy, served.request, result.draft.reply.usage.visible_tokens
        )
        with (
            suppress(ApiError),  # The key has no budget left for verdicts.
            reservation,
            await self._accounts.reserve(key, judge_usd),
            self._tracer.start_as_current_span(purpose, parent, record_exception=False) as span,
        ):
            try:
                so_far = _side_run(record, purpose, await comparison.findings(result))
            finally:
                if so_far:
                    self._accounts.enter(so_far, reservation)
            span.set_attributes(attributes.of_side_run(so_far))

    async def finish(self) -> None:
        await asyncio.gather(*self._body_bytes, return_exceptions=True)
