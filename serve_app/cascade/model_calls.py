"""Calling models for one request, and keeping a draft of every call whatever becomes of it."""

import asyncio
import time
from collections.abc import Callable
from random import Random
from typing import Any

from gates.running.chain import Judgement
from serve_app.cascade.drafts import Draft
from serve_app.cascade.relay import OpeningRefusedError, Outlet, Relay
from serve_app.cascade.stages import StageLostError, Stages
from serve_app.core.call import Call, Failure, Stage
from serve_app.core.receipt import Attempt
from serve_app.core.request import Request
from serve_app.providers.failures import FAILED_GENERATIONS
from serve_app.providers.model import Model

OnCall = Callable[[tuple[Attempt, ...]], None]
"""Told before each call of every attempt so far, with those in flight estimated."""

_UNSENT = Failure("unavailable", 499, "cancelled", "The caller left.")
_CANCELLED = Failure("unavailable", 499, "cancelled", "The caller left.", billed=True)
_STOPPED = Failure("generation", 502, "stopped", "The answer's opening was refused.", billed=True)
_REPLICA_LOST = Failure(
    "unavailable", 503, "replica_lost", "A replica was lost.", billed=True, temporary=True
)
_NO_REPLICA = Failure("unavailable", 503, "no_replica", "The model's stage has no replica.")
_AS_ASKED = frozenset(Call.__struct_fields__) & frozenset(Request.__struct_fields__) - {"model"}
_FIRST_BACKOFF_S = 0.25
_LONGEST_WAIT_S = 2


def call_for(request: Request, stage: Stage, model: Model, **changes: Any) -> Call:
    as_asked = {name: getattr(request, name) for name in _AS_ASKED}
    return Call(stage=stage, model=model.name, settings=model.settings_json, **as_asked | changes)


def _refusal(model: Model, name: str) -> Failure:
    message = f"`{name}` is not supported by `{model.name}`, and no other model may take this request."
    return Failure("caller", 400, "unsupported_parameter", message, name)


class ModelCalls:
    def __init__(
        self, stages: Stages, request: Request, drafts: list[Draft], on_call: OnCall | None, *, can_wait: bool
    ) -> None:
        self._can_wait = can_wait
        self._stages = stages
        self._request = request
        self._drafts = drafts
        self._on_call = on_call

    async def ask(self, stage: Stage, model: Model, relay: Relay | None = None, **changes: Any) -> Draft:
        """`changes` are fields of `Call` that differ from the request's."""
        call = call_for(
            self._request, stage, model, live=relay is not None, can_wait=self._can_wait, **changes
        )
        if name := model.cannot_honour(self._request):
            self._drafts.append(Draft(model, call, model.failed(_refusal(model, name), call)))
            return self._drafts[-1]
        self._drafts.append(draft := Draft(model, call, model.failed(_CANCELLED, call)))
        is_strong = stage in ("hint", "strong", "judge") or (stage == "pinned" and model.is_strong)
        send = self._stages.strong if is_strong else self._stages.cheap
        started, reply, failure = time.monotonic(), None, _UNSENT

        def on_sent() -> None:
            nonlocal failure
            failure = _CANCELLED

        try:
            if self._on_call:
                self._on_call(tuple(each.attempt() for each in self._drafts))
            reply = await send(call, relay, on_sent)
        except OpeningRefusedError as refusal:
            failure, draft.judgement = _STOPPED, refusal.judgement
        except StageLostError as lost:
            failure = _REPLICA_LOST if lost.begun else _NO_REPLICA
        finally:
            draft.duration_s = time.monotonic() - started
            so_far: tuple[Any, ...] = (relay.usage, relay.written_tokens) if relay else ()
            draft.reply = reply or model.failed(failure, call, draft.duration_s, *so_far)
            draft.sent = bool(relay and relay.is_released)
        draft.completion = draft.reply.completion
        if relay and draft.completion:
            draft.completion = relay.with_unsent(draft.completion)
        if draft.failure and (gate := FAILED_GENERATIONS.get(draft.failure.code)):
            draft.judgement = Judgement(gate, "the provider refused its model's output")
        return draft

    async def ask_until_answered(
        self, stage: Stage, model: Model, outlet: Outlet | None, random: Random, retries: int
    ) -> Draft:
        """Asks again after a passing fault. A lost replica is not the provider's, and gets one try more."""
        waits, has_lost_replica = 0, False
        while True:
            draft = await self.ask(stage, model, Relay(outlet) if outlet else None)
            failure = draft.failure
            if failure is None or draft.sent or not failure.temporary:
                return draft
            if failure is _REPLICA_LOST:
                if has_lost_replica:
                    return draft
                has_lost_replica = True
                continue
            wait_s = failure.retry_after_s or _FIRST_BACKOFF_S * 2**waits * random.uniform(0.5, 1)
            if waits == retries or wait_s > _LONGEST_WAIT_S:
                return draft
            waits += 1
            await asyncio.sleep(wait_s)
