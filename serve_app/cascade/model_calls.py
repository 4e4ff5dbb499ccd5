"""Calling models for one request, and keeping a draft of every call whatever becomes of it."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from random import Random
from typing import Any

from gates.running.chain import Judgement
from serve_app.cascade.conversation import turns_since
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.relay import OpeningRefusedError, Outlet, Relay
from serve_app.cascade.stages import StageLostError, Stages
from serve_app.core.answer import OnProgress, Progress
from serve_app.core.call import Call, Failure, Stage
from serve_app.core.receipt import Attempt
from serve_app.core.request import Request
from serve_app.providers import endpoints
from serve_app.providers.failures import FAILED_GENERATIONS
from serve_app.providers.health import Watch
from serve_app.providers.model import Model

OnCall = Callable[[tuple[Attempt, ...]], None]
"""Told before each call of every attempt so far, with those in flight estimated."""
Fallbacks = Callable[[Stage, Model], Iterable[Model]]

_UNSENT = Failure("unavailable", 499, "cancelled", "The caller left.")
_CANCELLED = Failure("unavailable", 499, "cancelled", "The caller left.", billed=True)
_STOPPED = Failure("generation", 502, "stopped", "The answer's opening was refused.", billed=True)
_REPLICA_LOST = Failure(
    "unavailable", 503, "replica_lost", "A replica was lost.", billed=True, temporary=True
)
_NO_REPLICA = Failure("unavailable", 503, "no_replica", "The model's stage has no replica.")
_AS_ASKED = frozenset(Call.__struct_fields__) & frozenset(Request.__struct_fields__) - {"model"}
_CAN_ESCALATE = ("cheap", "sample", "retry")
_FIRST_BACKOFF_S = 0.25
_LONGEST_WAIT_S = 2


def call_for(request: Request, stage: Stage, at: Model, **changes: Any) -> Call:
    """`at` is one of a model's endpoints."""
    fields = {name: getattr(request, name) for name in _AS_ASKED} | changes
    if turns_since(request, "cheap"):  # Or else every turn went to one model.
        fields["cached_turns_ago"] = turns_since(
            request, "strong" if stage in ("hint", "strong") else "cheap"
        )
    return Call(stage=stage, model=at.name, endpoint=at.endpoint, settings=at.settings_json, **fields)


def _refusal(model: Model, name: str) -> Failure:
    message = f"`{name}` is not supported by `{model.name}`, and no other model may take this request."
    return Failure("caller", 400, "unsupported_parameter", message, name)


def _watched(relay: Relay, watch: Watch) -> OnProgress:
    def on_progress(progress: Progress) -> Awaitable[None]:
        if progress.has_content:
            watch.heard()
        return relay(progress)

    return on_progress


class ModelCalls:
    def __init__(
        self,
        stages: Stages,
        request: Request,
        drafts: list[Draft],
        on_call: OnCall | None,
        *,
        can_wait: bool,
        fallbacks: Fallbacks | None = None,
    ) -> None:
        self._can_wait = can_wait
        self._stages = stages
        self._request = request
        self._drafts = drafts
        self._on_call = on_call
        self._fallbacks = fallbacks

    async def ask(self, stage: Stage, model: Model, relay: Relay | None = None, **changes: Any) -> Draft:
        """Asks each endpoint and then each fallback, until one answers.

        `changes` are fields of `Call` that differ from the request's.
        """
        changes |= {"live": relay is not None, "can_wait": self._can_wait}
        position, draft = len(self._drafts), None
        for asked, endpoint, why_not in self._turns(stage, model):
            call = call_for(self._request, stage, endpoint, **changes)
            draft = Draft(
                asked,
                call,
                endpoint.failed(why_not or _CANCELLED, call),
                failed_before=draft.attempts() if draft else (),
                earlier_failures=(*draft.earlier_failures, draft.failure) if draft and draft.failure else (),
                fallback_for=None if asked is model else model,
            )
            self._drafts[position : position + 1] = [draft]
            if not why_not:
                await self._send(draft, relay)
            # No other endpoint would help with a lost replica.
            if not draft.may_be_asked_elsewhere or draft.failure in (_REPLICA_LOST, _NO_REPLICA):
                break
            if relay:
                relay.start_over()
        assert draft is not None
        return draft

    def _turns(self, stage: Stage, model: Model) -> Iterator[tuple[Model, Model, Failure | None]]:
        """Each model with each endpoint to ask. A model with none to ask comes once, with the reason."""
        request = self._request
        if name := model.cannot_honour(request):
            yield model, model.endpoints[0], _refusal(model, name)
            return
        models = [model, *(self._fallbacks(stage, model) if model.fallbacks and self._fallbacks else ())]
        must_answer, tried = stage not in _CAN_ESCALATE, []
        for asked in models:
            is_last_hope, endpoint = must_answer and asked is models[-1], None
            for endpoint in endpoints.to_try(asked, request, is_last_hope=is_last_hope):
                tried.append(endpoint)
                yield asked, endpoint, None
            if endpoint is None:
                yield asked, *endpoints.passed_over(asked, request)
        for asked in models[:-1] if must_answer else ():  # Those that were skipped in favour of a fallback.
            for endpoint in endpoints.ranked(asked, request):
                if not (endpoint in tried or endpoint.health.hangs or endpoint.health.breaker.rest_s):
                    yield asked, endpoint, None

    async def _send(self, draft: Draft, relay: Relay | None) -> None:
        model, endpoint, call = draft.model, draft.endpoint, draft.call
        is_strong = call.stage in ("hint", "strong", "judge") or (call.stage == "pinned" and model.is_strong)
        send = self._stages.strong if is_strong else self._stages.cheap
        has_a_stand_in = len(model.endpoints) > 1 or (bool(model.fallbacks) and not call.embeds)
        watch = Watch(endpoint.health, call, has_a_stand_in=has_a_stand_in)
        started, reply, failure = time.monotonic(), None, None
        try:
            if self._on_call:
                self._on_call(attempts_of(self._drafts))
            reply = await send(call, relay and _watched(relay, watch), watch.sent)
        except OpeningRefusedError as refusal:
            failure, draft.judgement = _STOPPED, refusal.judgement
        except StageLostError as lost:
            failure = _REPLICA_LOST if lost.begun else _NO_REPLICA
        finally:
            draft.duration_s = time.monotonic() - started
            draft.sent = bool(relay and relay.is_released)
            if reply:
                watch.ended(reply.failure)
            else:
                watch.abandoned()
            failure = failure or (_CANCELLED if watch.was_sent else _UNSENT)
            so_far: tuple[Any, ...] = (relay.usage, relay.written_tokens) if relay else ()
            draft.reply = reply or endpoint.failed(failure, call, draft.duration_s, *so_far)
        draft.completion = draft.reply.completion
        if relay and draft.completion:
            draft.completion = relay.with_unsent(draft.completion)
        if draft.failure and (gate := FAILED_GENERATIONS.get(draft.failure.code)):
            draft.judgement = Judgement(gate, "the provider refused its model's output")

    async def ask_until_answered(
        self, stage: Stage, model: Model, outlet: Outlet | None, random: Random, retries: int
    ) -> Draft:
        """Asks again after a passing fault. A lost replica is not the provider's, and gets one try more."""
        waits, has_lost_replica = 0, False
        while True:
            draft = await self.ask(stage, model, Relay(outlet) if outlet else None)
            failure = draft.last_word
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
