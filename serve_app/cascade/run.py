"""The steps that `flow.py` names, for one request. They do as a plan says, and choose nothing."""

import asyncio
import time
from collections.abc import Callable, Collection, Coroutine
from functools import partial
from typing import Any

from gates.base import Answer
from gates.running.chain import Judgement, Subject
from gates.truncated import AT_THE_CAP
from serve_app.cascade import hints, planner
from serve_app.cascade.difficulty import Difficulty, excerpt
from serve_app.cascade.drafts import Draft
from serve_app.cascade.gate_calls import GateCalls
from serve_app.cascade.model_calls import ModelCalls, OnCall
from serve_app.cascade.planner import Plan, Situation, hint_rules
from serve_app.cascade.relay import OpeningRefusedError, Outlet, Relay
from serve_app.cascade.stages import Question, StageLostError, Stages
from serve_app.core.call import Stage
from serve_app.core.rule import is_repeat, seat_of

REPEAT_TEMPERATURE = 0.7

Asking = Coroutine[Any, Any, Draft]


async def _together(calls: list[Asking]) -> list[Draft]:
    if len(calls) == 1:
        return [await calls[0]]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(call) for call in calls]
    return [task.result() for task in tasks]


class Run:
    def __init__(
        self,
        stages: Stages,
        situation: Situation,
        outlet: Outlet | None = None,
        on_call: OnCall | None = None,
    ) -> None:
        self._situation = situation
        self._policy, self._request = situation.policy, situation.request
        self.models = ModelCalls(
            stages,
            self._request,
            situation.drafts,
            on_call,
            can_wait=situation.can_wait,
            fallbacks=partial(planner.fallbacks, situation),
        )
        self.gates = GateCalls(stages.gates, self._policy, self._request)
        self._bucketer = stages.bucketer
        self._bucketing: asyncio.Task[None] | None = None
        self._outlet = outlet if self._request.choices == 1 else None
        self._started = time.monotonic()

    @property
    def situation(self) -> Situation:
        self._situation.elapsed_s = time.monotonic() - self._started
        return self._situation

    async def plan(self, decide: Callable[[Situation], Plan]) -> Plan:
        if (plan := decide(self.situation)).step == "bucket":
            await self.bucket()
            plan = decide(self.situation)
        self._situation.plans.append(plan)
        return plan

    def bucket(self) -> asyncio.Task[None]:
        """Asks the Bucketer, once. The answer is in the situation when the task is done."""
        self._bucketing = self._bucketing or asyncio.create_task(self._ask_bucketer())
        return self._bucketing

    async def _ask_bucketer(self) -> None:
        question = Question(self._policy.kind, excerpt(self._request.view.question))
        try:
            self._situation.difficulty = await self._bucketer(question)
        except StageLostError:
            self._situation.difficulty = Difficulty()

    async def ask_alone(self, plan: Plan) -> Draft:
        assert plan.model is not None
        stage: Stage = "pinned" if plan.step == "pinned" else "strong"
        return await self.models.ask_until_answered(
            stage, plan.model, self._outlet, self._situation.random, plan.retries
        )

    async def ask_strong(self, plan: Plan) -> Draft:
        draft = await self.ask_alone(plan)
        view = self._request.view
        is_repairable = not draft.sent and (view.tools or view.schema or self._policy.settings.answer_schema)
        may_be_kept = self._policy.settings.cache is not None and self._situation.gates_are_up
        # With nothing to repair or keep, and no cheap answer to weigh it against, a verdict is not worth the wait.
        if is_repairable or may_be_kept or not self._situation.plans[0].is_forced:
            await self.gates.check(draft, "strong")
        return draft

    async def ask_cheap(self, plan: Plan) -> None:
        """Asks the plan's seats at once and, with the first of them, for the samples that the gates need."""
        situation, relay = self._situation, None
        if self._outlet and len(plan.seats) == 1 and planner.streams_cheap_live(situation):
            relay = Relay(self._outlet, self._policy.head_chars, self._check_opening)
        calls = [self._ask_seat(seat, relay) for seat in plan.seats]
        drafts = await _together(calls + ([] if situation.asked else self._ask_for_samples()))
        situation.asked |= zip(plan.seats, drafts, strict=False)
        situation.samples += drafts[len(plan.seats) :]
        await self.check_seats(plan.seats, with_features=situation.wants_features)
        if relay and drafts[0].sent and planner.may_finish(situation, drafts[0]):
            await relay.flush()

    def _ask_seat(self, seat: str, relay: Relay | None) -> Asking:
        model = self._policy.pool[seat]
        if is_repeat(seat):
            return self.models.ask("sample", model, choices=1, temperature=REPEAT_TEMPERATURE)
        return self.models.ask("cheap", model, relay)

    def _ask_for_samples(self, **changes: Any) -> list[Asking]:
        policy = self._policy
        if not policy.sampling:
            return []
        temperatures = {policy.cheap: policy.sampling.temperature}
        return [
            self.models.ask("sample", model, choices=1, temperature=temperatures.get(model), **changes)
            for model in policy.samplers
        ]

    async def check_seats(self, seats: Collection[str], *, with_features: bool) -> None:
        earlier: dict[str, Answer] = {}
        for seat, draft in self._situation.asked.items():
            if seat in seats:
                await self._check_cheap(
                    draft, self._situation.samples, dict(earlier) if with_features else None
                )
            earlier |= zip([seat], draft.answers, strict=False)

    async def _check_cheap(
        self, draft: Draft, samples: list[Draft], earlier: dict[str, Answer] | None = None
    ) -> None:
        if self._policy.sampling or earlier is not None:
            await self.bucket()
        sampled = tuple(answer for sample in samples for answer in sample.answers)
        subject: Subject = "strong" if draft.call.stage == "hint" else "answer"
        await self.gates.check(draft, subject, sampled, self._situation.score, earlier=earlier)

    async def _check_opening(self, text: str) -> None:
        judgement = await self.gates.check_opening(text)
        if judgement.reason and not planner.settles_for(self.situation, judgement):
            raise OpeningRefusedError(judgement)

    async def ask_with_hint(self, plan: Plan) -> Draft:
        """Buys a hint and has the cheap model finish it. An opening that is whole needs no retry."""
        assert plan.hint is not None
        situation, cap = self._situation, hint_rules.output_cap(self._policy, plan.hint_tokens)
        hinted = await self.models.ask(
            "hint", self._policy.strong, hint=plan.hint, hint_tokens=plan.hint_tokens, output_cap=cap
        )
        earlier = {seat: draft.answers[0] for seat, draft in situation.asked.items() if draft.completion}
        check = partial(self._check_cheap, earlier=earlier if situation.wants_features else None)
        if not hinted.completion or (
            plan.hint.form != "plan" and hinted.answers[0].finish_reason not in AT_THE_CAP
        ):
            await check(hinted, [])
        # Anthropic refuses a prefill that ends in white space, and it splits tokens badly anywhere.
        elif text := hinted.answers[0].text.rstrip():
            hinted, *samples = await self._retry(hinted, text)
            await check(hinted, samples)
            await self._check_continuation(hinted, text)
        else:
            hinted.judgement = Judgement("empty_or_hedged", "the hint has no visible text")
        if situation.asked:
            situation.asked[seat_of(plan.hint)] = hinted
        return hinted

    async def _retry(self, hint: Draft, text: str) -> list[Draft]:
        """The hinted answer, then the samples that its gates need, all asked at once."""
        changes: dict[str, Any] = {"hint": hint.call.hint, "opening": text}
        if hint.call.hint and hint.call.hint.form == "prefill" and (cap := self._request.output_cap):
            changes["output_cap"] = max(cap - hint.reply.usage.visible_tokens, 1)
        retry = self.models.ask("retry", self._policy.cheap, **changes)
        drafts = await _together([retry, *self._ask_for_samples(**changes)])
        for draft in drafts:
            if draft.call.prefilled and draft.completion:
                draft.completion = hints.joined(text, draft.completion)
        return drafts

    async def _check_continuation(self, retry: Draft, hint: str) -> None:
        """A good opening would hide that nothing, or a refusal, comes after it."""
        if retry.call.prefilled and retry.accepted and (written := retry.reply.completion):
            judgement = await self.gates.check_opening(hints.continuation(hint, written.answers[0].text))
            retry.judgement = judgement if judgement.reason else retry.judgement
