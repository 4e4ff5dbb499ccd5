"""The steps that `flow.py` names, for one request. They do as a plan says, and choose nothing."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from gates.running.chain import Judgement
from gates.truncated import AT_THE_CAP
from serve_app.cascade import hints, planner
from serve_app.cascade.difficulty import Difficulty, excerpt
from serve_app.cascade.drafts import Draft
from serve_app.cascade.gate_calls import GateCalls
from serve_app.cascade.model_calls import ModelCalls, OnCall
from serve_app.cascade.planner import Plan, Situation
from serve_app.cascade.relay import OpeningRefusedError, Outlet, Relay
from serve_app.cascade.stages import Question, StageLostError, Stages
from serve_app.core.call import Stage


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
        # With no repair to make and no cheap answer to weigh it against, a verdict is not worth the wait.
        if is_repairable or not self._situation.plans[0].is_forced:
            await self.gates.check(draft, "strong")
        return draft

    async def ask_cheap(self) -> Draft:
        relay = None
        if self._outlet and planner.streams_cheap_live(self._situation):
            relay = Relay(self._outlet, self._policy.head_chars, self._check_opening)
        draft = await self._check_cheap(await self._ask_with_samples("cheap", relay))
        if relay and draft.sent and planner.may_finish(self._situation, draft):
            await relay.flush()
        return draft

    async def _check_opening(self, text: str) -> None:
        judgement = await self.gates.check_opening(text)
        if judgement.reason and not planner.settles_for(self.situation, judgement):
            raise OpeningRefusedError(judgement)

    async def _ask_with_samples(self, stage: Stage, relay: Relay | None, **changes: Any) -> list[Draft]:
        """The cheap model's answer, then the samples that its gates need, all asked at once."""
        policy = self._policy
        first = self.models.ask(stage, policy.cheap, relay, **changes)
        if not policy.sampling or not policy.samplers:
            return [await first]
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(first)]
            for model in policy.samplers:
                temperature = policy.sampling.temperature if model is policy.cheap else None
                sample = self.models.ask("sample", model, choices=1, temperature=temperature, **changes)
                tasks.append(group.create_task(sample))
        return [task.result() for task in tasks]

    async def _check_cheap(self, drafts: list[Draft]) -> Draft:
        first, *others = drafts
        situation = self._situation
        wants_features = bool(situation.rule) or (situation.is_auto and situation.is_rehearsal)
        if self._policy.sampling or wants_features:
            await self.bucket()
        samples = tuple(answer for draft in others for answer in draft.answers)
        await self.gates.check(first, "answer", samples, situation.score, wants_features=wants_features)
        first.judgement = first.judgement and planner.weigh_risk(situation, first.judgement)
        return first

    async def features_of(self, cheap: Draft) -> dict[str, float] | None:
        """What a rule would read in an answer that the gates passed. A live request need not have asked."""
        if (
            cheap.accepted
            and self._situation.is_auto
            and cheap.judgement
            and cheap.judgement.features is None
        ):
            await self.bucket()
            drafts = self._situation.drafts
            samples = tuple(a for draft in drafts if draft.call.stage == "sample" for a in draft.answers)
            await self.gates.check(cheap, "answer", samples, self._situation.score, wants_features=True)
        return cheap.judgement.features if cheap.judgement else None

    async def ask_with_hint(self, plan: Plan) -> Draft:
        """Buys a hint and has the cheap model finish it. A hint that is whole needs no retry."""
        hint = await self.models.ask("hint", self._policy.strong, hint=plan.hint, output_cap=plan.hint_tokens)
        if hint.completion is None or hint.answers[0].finish_reason not in AT_THE_CAP:
            await self.gates.check(hint, "strong")
            return hint
        # Anthropic refuses a prefill that ends in white space, and it splits tokens badly anywhere.
        if not (text := hint.answers[0].text.rstrip()):
            hint.judgement = Judgement("empty_or_hedged", "the hint has no visible text")
            return hint
        if plan.hint and plan.hint.form == "text":
            return await self._check_cheap(
                await self._ask_with_samples("retry", None, hint=plan.hint, opening=text)
            )
        cap = self._request.output_cap and max(self._request.output_cap - hint.reply.usage.visible_tokens, 1)
        drafts = await self._ask_with_samples("retry", None, hint=plan.hint, opening=text, output_cap=cap)
        return await self._check_continuations(text, drafts)

    async def _check_continuations(self, hint: str, drafts: list[Draft]) -> Draft:
        for draft in drafts:
            draft.completion = draft.completion and hints.joined(hint, draft.completion)
        first = await self._check_cheap(drafts)
        if first.accepted and (written := first.reply.completion):
            # A good hint would hide that nothing, or a refusal, comes after it.
            judgement = await self.gates.check_opening(hints.continuation(hint, written.answers[0].text))
            first.judgement = judgement if judgement.reason else first.judgement
        return first
