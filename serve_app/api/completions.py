"""Taking one request from its body to its reply and its record."""

import asyncio
import time
from random import Random

from opentelemetry import trace

from serve_app.api.accounts import Accounts
from serve_app.api.keys import Key
from serve_app.api.replies import Responder
from serve_app.api.routing import Route, Routes
from serve_app.api.side_runs import SideRuns
from serve_app.cascade import flow
from serve_app.cascade.flow import Result
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.errors import ApiError
from serve_app.core.receipt import Outcome
from serve_app.core.usage import Usage
from serve_app.dialects.chat.request import ChatRequest, output_cap
from serve_app.ledger.records import RequestRecord, new_request_id
from serve_app.providers.model import TYPICAL_OUTPUT_TOKENS
from serve_app.telemetry import attributes

_CLIENT_LEFT = 499


def _guess_usd(route: Route, request: ChatRequest) -> float:
    usage = Usage(request.input_tokens, output_cap(request.body) or TYPICAL_OUTPUT_TOKENS)
    return (route.pinned or route.policy.strong).prices.cost_usd(usage)


def _error_of(result: Result, responder: Responder) -> ApiError | None:
    draft = result.draft
    if (failure := draft.failure) is None:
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
        self._stages = stages
        self._routes = routes
        self._accounts = accounts
        self._side_runs = side_runs
        self._random = Random()

    async def answer(self, key: Key, request: ChatRequest, responder: Responder) -> None:
        started = time.monotonic()
        route = self._routes.find(request.model, key)
        policy = route.policy
        await request.vet_schemas()
        held_usd = await self._accounts.reserve(key.name, lambda: _guess_usd(route, request))

        evidence = self._accounts.ledger.evidence.get(policy.kind)
        outlet = responder.chunks if request.stream else None
        run = Run(self._stages, policy, request, self._random, evidence, outlet)
        request_id = responder.headers["x-hintgate-request-id"] = new_request_id()
        forced_by = self._routes.forced_by(policy, request)
        pinned = route.pinned
        if pinned is None and request.stream and policy.settings.stream == "pin" and not forced_by:
            pinned = policy.cheap

        outcome: Outcome = "failed"
        status, served = 500, None
        try:
            result = await (flow.pinned(run, pinned) if pinned else flow.cascade(run, forced_by))
            error = _error_of(result, responder)
            outcome = result.outcome
            status, served = (error.status, None) if error else (200, result.draft)
        except asyncio.CancelledError:
            outcome, status = "cancelled", _CLIENT_LEFT
            raise
        finally:
            # On record before the reply is complete, whatever became of the request.
            receipt = run.receipt(outcome, served, request_id, responder.headers["x-hintgate-trace-id"])
            trace.get_current_span().set_attributes(attributes.of_receipt(receipt))
            duration_s = time.monotonic() - started
            record = RequestRecord(time.time(), key.name, policy.fingerprint, receipt, status, duration_s)
            self._accounts.enter(record, held_usd)

        responder.settle(receipt)
        if error:
            raise error
        assert result.draft.completion is not None
        await responder.answer(result.draft.completion, stream=request.stream)
        self._side_runs.consider(run, result, record, shadowed=forced_by == "mode: shadow")
