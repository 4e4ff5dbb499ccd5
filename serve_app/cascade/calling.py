"""Calling models and gates for one request, and keeping an attempt for every call."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from gates.base import Answer
from gates.running.chain import Judgement, Subject
from serve_app.cascade.policy import Policy
from serve_app.cascade.relay import Relay
from serve_app.cascade.stages import Case, StageLostError, Stages
from serve_app.core.call import Call, Failure, HintChoice, Reply, Stage
from serve_app.core.receipt import Attempt, usd
from serve_app.dialects.base import Json
from serve_app.dialects.chat.request import ChatRequest
from serve_app.providers.failures import FAILED_GENERATIONS
from serve_app.providers.model import Model

_CANCELLED = Failure("unavailable", 499, "cancelled", "The caller left.", billed=True)
_STOPPED = Failure("generation", 502, "stopped", "The answer's opening was refused.", billed=True)
REPLICA_LOST = Failure("unavailable", 503, "replica_lost", "A replica was lost.", billed=True, temporary=True)
_NO_REPLICA = Failure("unavailable", 503, "no_replica", "The model's stage has no replica.")

UNGATED = Judgement(reason="the gates could not be reached", binding=True)


class OpeningRefusedError(Exception):
    def __init__(self, judgement: Judgement) -> None:
        self.judgement = judgement


@dataclass(slots=True)
class Draft:
    """One model call and the verdict on it."""

    stage: Stage
    model: Model
    hint: HintChoice | None = None
    reply: Reply | None = None
    completion: Json | None = None
    """The answer as a caller would get it: repaired, or joined to its hint."""
    judgement: Judgement | None = None
    sent: bool = False
    """Whether some of it has already reached the caller."""
    duration_s: float = 0

    @property
    def failure(self) -> Failure | None:
        return self.reply.failure if self.reply else None

    @property
    def accepted(self) -> bool:
        return self.judgement is not None and self.judgement.reason is None

    @property
    def refused(self) -> bool:
        return self.judgement is not None and self.judgement.gate is not None

    def answers(self) -> tuple[Answer, ...]:
        return tuple(map(Answer.from_choice, self.completion["choices"])) if self.completion else ()

    def attempt(self) -> Attempt:
        assert self.reply is not None
        verdict = self.judgement or Judgement()
        return Attempt(
            self.stage,
            self.model.name,
            usd(self.reply.cost_usd),
            self.reply.usage,
            round(self.duration_s, 4),
            self.reply.estimated,
            verdict.gate,
            verdict.reason,
            self.failure.code if self.failure else "ungated" if verdict is UNGATED else None,
            self.hint,
        )


def _repaired(choice: Json, answer: Answer | None) -> Json:
    if answer is None:
        return choice
    message = dict(choice["message"])
    if message.get("tool_calls"):
        message["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": fixed.arguments}}
            if "function" in call
            else call
            for call, fixed in zip(message["tool_calls"], answer.tool_calls, strict=False)
        ]
    elif message.get("function_call"):
        message["function_call"] = {**message["function_call"], "arguments": answer.tool_calls[0].arguments}
    else:
        message["content"] = answer.text
    return {**choice, "message": message}


class Caller:
    def __init__(self, stages: Stages, policy: Policy, request: ChatRequest) -> None:
        self._stages = stages
        self._policy = policy
        self._request = request
        self.drafts: list[Draft] = []

    async def ask(
        self,
        stage: Stage,
        model: Model,
        body: Json,
        relay: Relay | None = None,
        hint: HintChoice | None = None,
    ) -> Draft:
        draft = Draft(stage, model, hint)
        self.drafts.append(draft)
        input_tokens = self._request.input_tokens
        call = Call(stage, model.name, model.settings_json, body, input_tokens, bool(relay), hint)
        is_strong = stage in ("hint", "strong") or (stage == "pinned" and model.is_strong)
        send = self._stages.strong if is_strong else self._stages.cheap
        started, failure = time.monotonic(), _CANCELLED
        try:
            draft.reply = await send(call, relay)
        except OpeningRefusedError as refusal:
            failure, draft.judgement = _STOPPED, refusal.judgement
        except StageLostError as lost:
            failure = REPLICA_LOST if lost.begun else _NO_REPLICA
        finally:
            so_far: tuple[Any, ...] = (relay.usage, relay.seen_tokens) if relay else ()
            draft.reply = draft.reply or model.failed(failure, body, input_tokens, *so_far)
            draft.duration_s = time.monotonic() - started
            draft.sent = bool(relay and relay.released)
        draft.completion = draft.reply.completion
        if draft.failure and (gate := FAILED_GENERATIONS.get(draft.failure.code)):
            draft.judgement = Judgement(gate, "the provider refused its model's output")
        return draft

    async def ask_with_samples(
        self, stage: Stage, body: Json, relay: Relay | None, hint: HintChoice | None
    ) -> list[Draft]:
        """The cheap model's answer, then the samples that its gates need, all asked at once."""
        policy = self._policy
        first = self.ask(stage, policy.cheap, body, relay, hint)
        if not policy.sampling or not policy.samplers:
            return [await first]
        plain = {**body, "n": 1}
        varied = {**plain, "temperature": policy.sampling.temperature}
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(first)] + [
                group.create_task(
                    self.ask("sample", model, varied if model is policy.cheap else plain, None, hint)
                )
                for model in policy.samplers
            ]
        return [task.result() for task in tasks]

    async def judge_answers(
        self, answers: tuple[Answer, ...], subject: Subject, difficulty: float | None = None
    ) -> list[Judgement]:
        request = self._request.for_gates
        reads_prompt = self._policy.chain.reads_prompt and subject != "opening"
        request = replace(request, messages=request.messages if reads_prompt else (), difficulty=difficulty)
        try:
            return await self._stages.gates(Case(self._policy.kind, request, answers, subject))
        except StageLostError:
            return [UNGATED] * len(answers)

    async def judge(
        self,
        draft: Draft,
        subject: Subject,
        samples: tuple[Answer, ...] = (),
        difficulty: float | None = None,
    ) -> None:
        """Gate every choice of a draft that has an answer."""
        if draft.completion is None:
            return
        answers = tuple(replace(answer, samples=samples) for answer in draft.answers())
        judgements = await self.judge_answers(answers, subject, difficulty)
        draft.judgement = max(judgements, key=lambda j: (j.binding, j.reason is not None))
        if not draft.sent and any(judgement.repaired for judgement in judgements):
            pairs = zip(draft.completion["choices"], judgements, strict=True)
            draft.completion = {**draft.completion, "choices": [_repaired(c, j.repaired) for c, j in pairs]}
