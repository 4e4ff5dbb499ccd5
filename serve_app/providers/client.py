"""Making one call to one model and pricing it, whatever becomes of it."""

import asyncio
import dataclasses
import time
from collections.abc import Iterator
from contextlib import aclosing, contextmanager

import msgspec
from msgspec.structs import replace

from gates.base import Answer
from serve_app.core.answer import Completion, OnProgress
from serve_app.core.call import Call, Failure, ProviderError, Reply
from serve_app.core.errors import ApiError
from serve_app.core.request import DialectName, Json
from serve_app.core.usage import Usage
from serve_app.dialects.chat.reply import mend
from serve_app.dialects.chat.usage import write_usage
from serve_app.dialects.messages.reply import UNKNOWN_REASON
from serve_app.dialects.reading import DIALECTS
from serve_app.providers import failures
from serve_app.providers.base import provider_for
from serve_app.providers.billing import bill
from serve_app.providers.embeddings import embed
from serve_app.providers.fitting import Fitted, fit, takes_many_choices
from serve_app.providers.model import Model
from serve_app.providers.transcript import Transcript

_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_FAILURES = (ProviderError, ApiError, TimeoutError, *_MALFORMED)
_LONGEST_COUNT_S = 10


def _completion(dialect: DialectName, body: Json, events: list[Json] | None = None) -> Completion:
    """Raises one of `_MALFORMED` if the body is no reply."""
    answers = msgspec.convert(msgspec.to_builtins(DIALECTS[dialect].read_answers(body)), tuple[Answer, ...])
    if not answers:
        raise ValueError
    tier = body.get("service_tier")
    return Completion(dialect, body, answers, body.get("id"), body.get("model"), tier, events=events)


def priced(model: Model, body: Json, input_tokens: int, dialect: DialectName = "chat") -> Reply:
    """A provider's whole reply, with its cost."""
    completion = _completion(dialect, body)
    return Reply(completion, None, *bill(model, completion, input_tokens))


def _as_one(replies: list[Reply]) -> Reply:
    """Only Chat has choices."""
    usage = sum((reply.usage for reply in replies), Usage())
    cost_usd, estimated = sum(r.cost_usd for r in replies), any(r.estimated for r in replies)
    completions = [reply.completion.body for reply in replies if reply.completion]
    if failure := next((reply.failure for reply in replies if reply.failure), None):
        return Reply(None, failure, usage, cost_usd, estimated, replies[0].changes)
    choices = [{**whole["choices"][0], "index": index} for index, whole in enumerate(completions)]
    completion = {**completions[0], "choices": choices, "usage": write_usage(usage)}
    return Reply(_completion("chat", completion), None, usage, cost_usd, estimated, replies[0].changes)


def _failure_of(error: Exception) -> Failure:
    if isinstance(error, ProviderError):
        return error.failure
    if isinstance(error, ApiError) and error.status < 500:
        return Failure("caller", error.status, error.code, error.message, error.param)
    if isinstance(error, ApiError):
        return Failure("generation", error.status, error.code, error.message, billed=True)
    return failures.TIMED_OUT if isinstance(error, TimeoutError) else failures.UNREADABLE


def _for_the_caller(reply: Reply, call: Call, request: Fitted, transcript: Transcript) -> Reply:
    """A reply that its provider bills keeps its cost, even if it cannot be served."""
    assert reply.completion is not None
    own, translator = reply.completion, request.translator
    reasons = {answer.finish_reason for answer in own.answers}
    if "error" in reasons or (UNKNOWN_REASON in reasons and own.dialect != call.dialect):
        return replace(reply, completion=None, failure=failures.ENDED_IN_ERROR)
    try:
        events = transcript.unsent(own.body)
        if translator is None:
            return replace(reply, completion=replace(own, events=events))
        translated = _completion(call.dialect, translator.whole(own.body), events)
    except _FAILURES as error:
        return replace(reply, completion=None, failure=_failure_of(error))
    return replace(reply, completion=replace(translated, id=own.id, service_tier=own.service_tier))


@contextmanager
def _paused(deadline: asyncio.Timeout) -> Iterator[None]:
    now = asyncio.get_running_loop().time
    left_s = (deadline.when() or 0) - now()
    deadline.reschedule(None)
    yield
    deadline.reschedule(now() + left_s)


class ModelClient:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.provider = provider_for(model)

    async def call(self, call: Call, on_progress: OnProgress | None = None) -> Reply:
        """The answer and its progress are in the caller's dialect, whatever the provider's."""
        if call.counts_only:
            return await self._count(call)
        if call.embeds:
            return await self._embed(call)
        if call.choices > 1 and not takes_many_choices(self.model, call):
            single = replace(call, choices=1)
            return _as_one(await asyncio.gather(*(self._once(single, None) for _ in range(call.choices))))
        return await self._once(call, on_progress)

    async def _count(self, call: Call) -> Reply:
        try:
            request = fit(self.model, call)
            # That route refuses the cap which fitting gives every request.
            body = {
                name: value for name, value in request.body.items() if name in call.body or name == "model"
            }
            async with asyncio.timeout(min(self.model.settings.timeout_s, _LONGEST_COUNT_S)):
                counted = await self.provider.count_tokens(call, dataclasses.replace(request, body=body))
        except _FAILURES as error:
            return Reply(None, _failure_of(error), Usage(), 0.0)
        return Reply(Completion(call.dialect, counted, ()) if counted else None, None, Usage(), 0.0)

    async def _embed(self, call: Call) -> Reply:
        try:
            return await embed(self.provider, call)
        except _FAILURES as error:
            return self.model.failed(_failure_of(error), call)

    async def _once(self, call: Call, on_progress: OnProgress | None) -> Reply:
        try:
            request = fit(self.model, call)
        except _FAILURES as error:
            return self.model.failed(_failure_of(error), call)
        reply = await self._send_slowly(call, request) or await self._send(call, request, on_progress)
        if reply.failure and failures.refuses_reasoning(reply.failure):
            without = fit(self.model, call, keeps_reasoning=False)
            if without.body != request.body:
                request, reply = without, await self._send(call, without, on_progress)
        return replace(reply, changes=request.changes) if request.changes else reply

    async def _send_slowly(self, call: Call, request: Fitted) -> Reply | None:
        """At the provider's cheaper tier, for a call that can wait. None if there is none, or it has no room."""
        if not (call.can_wait and (tier := self.model.slow_tier)):
            return None
        reply = await self._send(
            call, dataclasses.replace(request, body=request.body | {"service_tier": tier}), None
        )
        return None if reply.failure and not reply.cost_usd else reply

    async def _send(self, call: Call, request: Fitted, on_progress: OnProgress | None) -> Reply:
        started, transcript = time.monotonic(), Transcript(self.model, call, request)
        try:
            body = await self._generate(call, request, transcript, on_progress)
            if request.dialect == "chat":
                mend(body, self.model.settings.model)
            reply = priced(self.model, body, call.input_tokens, request.dialect)
        except _FAILURES as error:
            so_far = transcript.usage, transcript.written_tokens
            return self.model.failed(_failure_of(error), call, time.monotonic() - started, *so_far)
        return _for_the_caller(reply, call, request, transcript)

    async def _generate(
        self, call: Call, request: Fitted, transcript: Transcript, on_progress: OnProgress | None
    ) -> Json:
        timeout_s, loop = self.model.settings.timeout_s, asyncio.get_running_loop()
        pieces = self.provider.generate(call, request)
        async with asyncio.timeout(timeout_s) as deadline, aclosing(pieces):
            async for piece in pieces:
                has_content = transcript.add(piece)
                if piece.error:
                    raise piece.error
                if on_progress and has_content:
                    # A live stream may run for as long as the model keeps writing.
                    deadline.reschedule(loop.time() + timeout_s)
                if on_progress and piece.events:
                    with _paused(deadline):  # Waiting for a slow caller is no fault of the model's.
                        await on_progress(transcript.progress())
        if (whole := transcript.whole()) is None:
            raise ProviderError(failures.BROKEN_OFF)
        return whole
