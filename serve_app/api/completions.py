"""Taking one request from its body to its reply and its record."""

import asyncio
import time
from random import Random

from opentelemetry import trace

from serve_app.api.accounts import Accounts
from serve_app.api.bucket_sampler import BucketSampler
from serve_app.api.gate_watch import WatchedGates
from serve_app.api.keys import Key
from serve_app.api.replies import Responder
from serve_app.api.reserving import most_usd
from serve_app.api.response_cache import ResponseCache, digest_of
from serve_app.api.routing import Route, Routes
from serve_app.api.side_runs import SideRuns
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import Result, cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.errors import ApiError
from serve_app.core.origin import Origin
from serve_app.core.receipt import Attempt, Outcome, Receipt
from serve_app.core.request import Request
from serve_app.dialects.reading import vet_schemas
from serve_app.learning.keeper import StandingKeeper
from serve_app.ledger.limits.account import Reservation
from serve_app.ledger.records import RequestRecord, cut_off, new_request_id
from serve_app.telemetry import attributes

_CLIENT_LEFT = 499
_CUT_OFF = 502


def _error_of(result: Result) -> ApiError | None:
    draft = result.draft
    if (failure := draft.last_word) is None:
        if result.outcome == "failed":
            return ApiError(
                502, "bad_tool_call", "The model ended its answer with a tool call that was refused."
            )
        return None
    model = draft.model if failure is draft.failure else draft.fallback_for or draft.model
    return ApiError(
        failure.status,
        failure.code,
        f"{model.name}: {failure.message}" if failure.fault == "unavailable" else failure.message,
        param=failure.param,
        retry_after_s=failure.retry_after_s,
        final=failure.code in ("provider_auth", "provider_quota"),
    )


class Completions:
    def __init__(
        self,
        stages: Stages,
        routes: Routes,
        accounts: Accounts,
        keeper: StandingKeeper,
        side_runs: SideRuns,
        cache: ResponseCache,
    ) -> None:
        self._keeper = keeper
        self._gates = WatchedGates(stages.gates)
        self._stages = stages._replace(gates=self._gates)
        self._routes = routes
        self._accounts = accounts
        self._side_runs = side_runs
        self._cache = cache
        self._random = Random()
        self._buckets = {kind: BucketSampler() for kind in routes.policies}

    async def answer(self, key: Key, origin: Origin, request: Request, responder: Responder) -> None:
        started = time.monotonic()
        find = self._routes.find_model if request.embeds else self._routes.find
        route = find(request.model, key)
        await vet_schemas(request)
        with await self._accounts.reserve(key, lambda: most_usd(route, request)) as reservation:
            await self._answer(
                key, origin, self._situation(key, route, request), responder, reservation, started
            )

    def _situation(self, key: Key, route: Route, request: Request) -> Situation:
        policy = route.policy
        return Situation(
            policy,
            request,
            self._random,
            self._accounts.ledger.evidence.get(policy.kind) or Evidence(),
            self._keeper.standings.get(policy.kind),
            named_model=route.pinned,
            allowed_models=key.settings.models,
            is_switched_off=policy.kind in self._routes.switched_off,
            gates_are_up=self._gates.are_up,
            is_bucket_sampled=self._buckets[policy.kind].takes_this_one(),
            at=time.time(),
        )

    async def _answer(
        self,
        key: Key,
        origin: Origin,
        situation: Situation,
        responder: Responder,
        reservation: Reservation,
        started: float,
    ) -> None:
        policy, request = situation.policy, situation.request
        request_id = responder.headers["x-hintgate-request-id"] = new_request_id()
        trace_id = responder.headers["x-hintgate-trace-id"]

        def record_of(receipt: Receipt, status: int, *, provisional: bool = False) -> RequestRecord:
            duration_s = time.monotonic() - started
            return RequestRecord(
                time.time(), key.name, policy.fingerprint, receipt, status, duration_s, provisional, origin
            )

        def enter(receipt: Receipt, status: int) -> RequestRecord:
            trace.get_current_span().set_attributes(attributes.of_receipt(receipt))
            self._accounts.enter(record := record_of(receipt, status), reservation)
            return record

        def note(attempts: tuple[Attempt, ...]) -> None:
            receipt = cut_off(request_id, trace_id, policy.kind, attempts)
            self._accounts.note(record_of(receipt, _CUT_OFF, provisional=True))

        if situation.conversation and not situation.named_model and policy.settings.mode != "strong":
            responder.unmarked_places = [endpoint.place for endpoint in policy.strong.endpoints]
        digest = digest_of(key.name, situation)
        if digest and (hit := self._cache.find(digest, situation, request_id, trace_id)):
            completion, receipt = hit
            enter(receipt, 200)
            responder.settle(receipt)
            await responder.answer(completion)
            return

        run = Run(self._stages, situation, responder.progress if request.stream else None, note)
        outcome: Outcome = "failed"
        status, served = 500, None
        try:
            result = await cascade(run)
            error = _error_of(result)
            outcome = result.outcome
            status, served = (error.status, None) if error else (200, result.draft)
        except asyncio.CancelledError:
            outcome, status = "cancelled", _CLIENT_LEFT
            raise
        finally:
            # On record before the reply is complete, whatever became of the request.
            receipt = receipt_of(situation, outcome, served, request_id, trace_id)
            record = enter(receipt, status)

        responder.settle(receipt)
        if error:
            raise error
        assert result.draft.completion is not None
        if digest:
            self._cache.keep(digest, situation, result, receipt)
        await responder.answer(result.draft.completion)
        self._side_runs.consider(key, situation, result, record, reservation)
