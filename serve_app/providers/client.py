"""Making one call to one model and pricing it, whatever becomes of it."""

import asyncio
import time
from contextlib import aclosing

import msgspec
from msgspec.structs import replace

from gates.base import Answer
from serve_app.core.answer import OnProgress, Progress
from serve_app.core.call import Call, Failure, ProviderError, Reply
from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.core.usage import Usage, count_tokens
from serve_app.dialects.base import text_of
from serve_app.dialects.chat.assembly import Assembler, new_call_id, new_completion
from serve_app.dialects.chat.reply import read_choice, read_completion
from serve_app.dialects.chat.usage import read_usage, write_usage
from serve_app.providers import failures
from serve_app.providers.amending import chat_body
from serve_app.providers.base import provider_for
from serve_app.providers.breaker import Breaker
from serve_app.providers.model import Model
from serve_app.providers.shaping import takes_many_choices

_HAVE_A_FALLBACK = ("cheap", "sample", "retry")
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_LONGEST_PROBE_S = 30


def _tidy(completion: Json, model: str) -> Json:
    """Fill in what some servers leave out and clients need. Raises if it is no completion."""
    if not (completion.get("id") and completion.get("model") and completion.get("created")):
        defaults = new_completion(model, {}, None)
        completion |= {
            name: defaults[name] for name in ("id", "model", "created") if not completion.get(name)
        }
    if not completion["choices"]:
        raise ValueError
    for index, choice in enumerate(completion["choices"]):
        choice.setdefault("index", index)
        choice.setdefault("finish_reason", None)
        message = choice["message"] = choice.get("message") or {"role": "assistant", "content": None}
        if isinstance(message.get("content"), list):
            message["content"] = text_of(message["content"])
        for call in message.get("tool_calls") or ():
            call["id"] = call.get("id") or new_call_id()
        msgspec.convert(msgspec.to_builtins(read_choice(choice)), Answer)
    return completion


def _written_tokens(completion: Json) -> int:
    tokens = 0
    for choice in completion["choices"]:
        answer, message = read_choice(choice), choice["message"]
        thought = message.get("reasoning") or message.get("reasoning_content") or ""
        tokens += count_tokens(f"{answer.text}{thought}" + "".join(c.arguments for c in answer.tool_calls))
    return tokens


def priced(model: Model, completion: Json, input_tokens: int) -> Reply:
    """A completion as a reply with its cost. Missing counts are estimated, and flagged."""
    reported = completion.get("usage") or {}
    usage = read_usage(reported)
    estimated = not usage.input_tokens
    if estimated:
        usage = Usage(input_tokens, usage.output_tokens or _written_tokens(completion))
        completion["usage"] = write_usage(usage)
    cost_usd = model.prices.billed_usd(usage, reported, completion.get("service_tier"))
    # Audio has rates of its own, which are not applied.
    details = (reported.get(f"{side}_tokens_details") or {} for side in ("prompt", "completion"))
    estimated = estimated or any(d.get("audio_tokens") for d in details)
    return Reply(read_completion(completion), None, usage, cost_usd, estimated)


def _as_one(replies: list[Reply]) -> Reply:
    usage = sum((reply.usage for reply in replies), Usage())
    cost_usd, estimated = sum(r.cost_usd for r in replies), any(r.estimated for r in replies)
    completions = [reply.completion.body for reply in replies if reply.completion]
    if failure := next((reply.failure for reply in replies if reply.failure), None):
        return Reply(None, failure, usage, cost_usd, estimated)
    choices = [{**whole["choices"][0], "index": index} for index, whole in enumerate(completions)]
    completion = {**completions[0], "choices": choices, "usage": write_usage(usage)}
    return Reply(read_completion(completion), None, usage, cost_usd, estimated)


def _reported(assembler: Assembler | None) -> Usage | None:
    return read_usage(assembler.usage) if assembler and assembler.usage else None


def _progress(chunks: list[Json], earlier_tokens: int, usage: Usage | None) -> Progress:
    deltas = [piece["delta"] for chunk in chunks for piece in chunk["choices"]]
    text = "".join(delta.get("content") or "" for delta in deltas)
    said = {name for delta in deltas for name, value in delta.items() if value} - {"role"}
    written_tokens = earlier_tokens + (count_tokens(text) or len(deltas))
    return Progress(
        chunks, text, bool(said), bool(said & {"tool_calls", "function_call"}), written_tokens, usage
    )


class ModelClient:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.provider = provider_for(model)
        self._breaker = Breaker(failures_to_open=5, cooldown_s=5)

    async def call(self, call: Call, on_progress: OnProgress | None = None) -> Reply:
        probe_s = min(self.model.settings.timeout_s, _LONGEST_PROBE_S)
        if call.stage in _HAVE_A_FALLBACK and not self._breaker.allows(probe_s):
            return self.model.failed(failures.CIRCUIT_OPEN, call)
        call = replace(call, dialect="chat", body=chat_body(call))
        if call.choices > 1 and not takes_many_choices(self.model, call.body):
            single = replace(call, body={**call.body, "n": 1}, choices=1)
            reply = _as_one(await asyncio.gather(*(self._once(single, None) for _ in range(call.choices))))
        else:
            reply = await self._once(call, on_progress)
        self._breaker.record(alive=not (reply.failure and failures.suggests_outage(reply.failure)))
        return reply

    async def _once(self, call: Call, on_progress: OnProgress | None) -> Reply:
        assembler = Assembler(self.model.settings.model) if call.stream else None
        started = time.monotonic()
        try:
            completion = await self._generate(call, assembler, on_progress)
            reply = priced(self.model, _tidy(completion, self.model.settings.model), call.input_tokens)
            if any(choice["finish_reason"] == "error" for choice in completion["choices"]):
                return replace(reply, completion=None, failure=failures.ENDED_IN_ERROR)
            return reply
        except ProviderError as error:
            failure = error.failure
        except ApiError as error:
            failure = Failure("caller", error.status, error.code, error.message, error.param)
        except TimeoutError:
            failure = failures.TIMED_OUT
        except _MALFORMED:
            failure = failures.UNREADABLE
        seen_tokens = _written_tokens(assembler.completion()) if assembler else 0
        return self.model.failed(failure, call, time.monotonic() - started, _reported(assembler), seen_tokens)

    async def _generate(
        self, call: Call, assembler: Assembler | None, on_progress: OnProgress | None
    ) -> Json:
        timeout_s, loop = self.model.settings.timeout_s, asyncio.get_running_loop()
        completion: Json | None = None
        written_tokens = 0
        async with asyncio.timeout(timeout_s) as deadline, aclosing(self.provider.generate(call)) as pieces:
            async for piece in pieces:
                if piece.completion is not None:
                    completion = piece.completion
                    continue
                assembler = assembler or Assembler(self.model.settings.model)
                chunks = [tidied for chunk in piece.chunks if (tidied := assembler.add(chunk))]
                if piece.error:
                    raise piece.error
                if piece.done:
                    assembler.end_of_stream()
                if on_progress and not piece.is_keep_alive:
                    # A live stream may run for as long as it keeps coming.
                    deadline.reschedule(loop.time() + timeout_s)
                    if chunks:
                        progress = _progress(chunks, written_tokens, _reported(assembler))
                        written_tokens = progress.written_tokens
                        await on_progress(progress)
        if completion is None and assembler and assembler.finished:
            completion = assembler.completion()
        if completion is None:
            raise ProviderError(failures.BROKEN_OFF)
        return completion
