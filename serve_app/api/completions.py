"""Taking one request from its body to its reply and its record."""

import asyncio
import time
from random import Random

from opentelemetry import trace

from serve_app.api.accounts import Accounts
from serve_app.api.gate_watch import WatchedGates
from serve_app.api.keys import Key
from serve_app.api.replies import Responder
from serve_app.api.routing import Route, Routes
from serve_app.api.side_runs import SideRuns
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import Result, cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.errors import ApiError
from serve_app.core.receipt import Outcome
from serve_app.core.request import Request
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS, Usage
from serve_app.dialects.reading import vet_schemas
from serve_app.ledger.records import RequestRecord, new_request_id
from serve_app.telemetry import attributes

_CLIENT_LEFT = 499


def _guess_usd(route: Route, request: Request) -> float:
    usage = Usage(request.input_tokens, request.output_cap or TYPICAL_OUTPUT_TOKENS)
    return (route.pinned or route.policy.strong).prices.cost_usd(usage)


def _error_of(result: Result, responder: Responder) -> ApiError | None:
    draft = result.draft
    if (failure := draft.failure) is None:
        if result.outcome == "failed":
            return ApiError(
                502, "bad_tool_call", "The model ended its answer with a tool call that was refused."
            )
        return responder.objection(draft.completion) if draft.completion and not draft.accepted else None
    return ApiError(
        failure.status,
        failure.code,
        f"{draft.model.name}: {failure.message}" if failure.fault == "unavailable" else failure.message,
        param=failure.param,
        retry_after_s=failure.retry_after_s,
        final=failure.code in ("provider_auth", "provider_quota"),
    )


class Completions:
    def __init__(self, stages: Stages, routes: Routes, accounts: Accounts, side_runs: SideRuns) -> None:
        self._gates = WatchedGates(stages.gates)
        self._stages = stages._replace(gates=self._gates)
        self._routes = routes
        self._accounts = accounts
        self._side_runs = side_runs
        self._random = Random()

    async def answer(self, key: Key, request: Request, responder: Responder) -> None:
        started = time.monotonic()
        route = self._routes.find(request.model, key)
        policy = route.policy
        await vet_schemas(request)
        held_usd = await self._accounts.reserve(key.name, lambda: _guess_usd(route, request))

        situation = Situation(
            policy,
            request,
            self._random,
            self._accounts.ledger.evidence.get(policy.kind) or Evidence(),
            named_model=route.pinned,
            is_switched_off=policy.kind in self._routes.switched_off,
            gates_are_up=self._gates.are_up,
        )
        run = Run(self._stages, situation, responder.progress if request.stream else None)
        request_id = responder.headers["x-hintgate-request-id"] = new_request_id()

        outcome: Outcome = "failed"
        status, served = 500, None
        try:
            result = await cascade(run)
            error = _error_of(result, responder)
            outcome = result.outcome
            status, served = (error.status, None) if error else (200, result.draft)
        except asyncio.CancelledError:
            outcome, status = "cancelled", _CLIENT_LEFT
            raise
        finally:
            # On record before the reply is complete, whatever became of the request.
            receipt = receipt_of(
                situation, outcome, served, request_id, responder.headers["x-hintgate-trace-id"]
            )
            trace.get_current_span().set_attributes(attributes.of_receipt(receipt))
            duration_s = time.monotonic() - started
            record = RequestRecord(time.time(), key.name, policy.fingerprint, receipt, status, duration_s)
            self._accounts.enter(record, held_usd)

        responder.settle(receipt)
        if error:
            raise error
        assert result.draft.completion is not None
        await responder.answer(result.draft.completion, stream=request.stream)
        self._side_runs.consider(situation, result, record)
