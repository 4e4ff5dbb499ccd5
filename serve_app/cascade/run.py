"""One request on its way through the cascade: each step that `flow.py` names."""

import asyncio
import math
import time
from random import Random

from gates.base import Answer
from gates.running.chain import Judgement
from serve_app.cascade import hints
from serve_app.cascade.calling import REPLICA_LOST, Caller, Draft, OpeningRefusedError
from serve_app.cascade.costs import CacheShare, Costs
from serve_app.cascade.difficulty import Difficulty, excerpt
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.planner import Plan, Planner
from serve_app.cascade.policy import Policy
from serve_app.cascade.relay import Outlet, Relay
from serve_app.cascade.stages import Question, StageLostError, Stages
from serve_app.core.call import HintChoice, Stage
from serve_app.core.receipt import Outcome, Receipt, usd
from serve_app.core.usage import Usage
from serve_app.dialects.chat.request import ChatRequest, output_cap
from serve_app.providers.model import TYPICAL_OUTPUT_TOKENS, Model

_NO_EVIDENCE = Evidence()
_FIRST_BACKOFF_S = 0.25
_LONGEST_WAIT_S = 2


class Run:
    def __init__(
        self,
        stages: Stages,
        policy: Policy,
        request: ChatRequest,
        random: Random,
        evidence: Evidence | None = None,
        outlet: Outlet | None = None,
    ) -> None:
        self.policy = policy
        self.request = request
        self.caller = Caller(stages, policy, request)
        self.difficulty: Difficulty | None = None
        self.plan_reason = ""
        self.hint_decision: str | None = None
        self.cheap_in_reserve = False
        """Whether the cheap model was passed over only to save money."""
        self._stages = stages
        self._random = random
        self._evidence = evidence if evidence and policy.settings.learn else _NO_EVIDENCE
        self._outlet = outlet if request.choices == 1 else None
        self._started = time.monotonic()
        self._bucketing: asyncio.Task[Difficulty] | None = None
        self._hint_tokens = 0

    # Planning

    def start_bucketing(self) -> None:
        """Most requests need their bucket only later, so it is found while the first model works."""
        self._bucketing = asyncio.create_task(self._ask_bucketer())

    async def _ask_bucketer(self) -> Difficulty:
        question = Question(self.policy.kind, excerpt(self.request.for_gates.question))
        try:
            self.difficulty = await self._stages.bucketer(question)
        except StageLostError:
            self.difficulty = Difficulty()
        return self.difficulty

    async def bucketed(self) -> Difficulty:
        assert self._bucketing is not None
        return await self._bucketing

    def _planner(self, bucket: str | None, failed: Draft | None = None) -> Planner:
        policy, evidence, request = self.policy, self._evidence, self.request
        seen = failed.reply.usage if failed and failed.reply else None
        input_tokens = seen.input_tokens if seen else request.input_tokens
        cheap_tokens = seen.visible_tokens if seen else evidence.mean("cheap output", bucket)
        answer_tokens = (
            policy.settings.hint.expected_output_tokens
            or evidence.mean("strong visible", bucket)
            or (TYPICAL_OUTPUT_TOKENS if cheap_tokens is None else cheap_tokens)
        )
        cheap_cache = CacheShare.of(seen) if seen else evidence.cache("cheap") or CacheShare()
        costs = Costs(
            cheap=policy.cheap.prices.rates(input_tokens),
            strong=policy.strong.prices.rates(input_tokens),
            input_tokens=input_tokens,
            answer_tokens=min(answer_tokens, output_cap(request.body) or answer_tokens),
            cheap_output_tokens=cheap_tokens or answer_tokens,
            reasoning_tokens=evidence.mean("strong reasoning", bucket) or 0,
            cheap_cache=cheap_cache,
            strong_cache=evidence.cache("strong") or evidence.cache("hint") or cheap_cache,
            hint_cache=evidence.cache("hint"),
            samplers=tuple(model.prices.rates(input_tokens) for model in policy.samplers),
        )
        hintable = not self._hint_obstacle(costs)
        forms = hints.forms_for(policy, request) if hintable else ()
        return Planner(policy.settings, evidence, costs, bucket, forms, self._random)

    def _hint_obstacle(self, costs: Costs) -> str | None:
        too_short = costs.answer_tokens < self.policy.settings.hint.min_answer_tokens
        return hints.obstacle(self.policy, self.request) or (
            "the answer is too short to matter" if too_short else None
        )

    def _adopt(self, planner: Planner, plan: Plan) -> Plan:
        if plan.hint:
            self._hint_tokens = max(1, math.ceil(round(plan.hint.share * planner.costs.answer_tokens, 6)))
        return plan

    async def plan_opening(self) -> Plan:
        settings = self.policy.settings
        if lack := self.policy.cheap.lacks(self.request):
            return Plan("strong", f"the cheap model {lack}")
        if settings.max_tool_rounds is not None and self.request.tool_rounds > settings.max_tool_rounds:
            return Plan("strong", f"past {settings.max_tool_rounds} tool rounds")
        planner = self._planner(None)
        if settings.bucketer.strong_above is not None or planner.depends_on_bucket():
            difficulty = await self.bucketed()
            if difficulty.score is None:
                return Plan("cheap", "cheap first without a bucket")
            if (
                settings.bucketer.strong_above is not None
                and difficulty.score > settings.bucketer.strong_above
            ):
                return Plan("strong", "the prompt scores as too hard")
            planner = self._planner(difficulty.bucket)
        plan = planner.opening()
        self.cheap_in_reserve = plan.step != "cheap" and planner.trusts_cheap
        if plan.hint:
            self.hint_decision = f"bought first: {plan.reason}"
        return self._adopt(planner, plan)

    async def plan_rescue(self, failed: Draft) -> Plan:
        planner = self._planner((await self.bucketed()).bucket, failed)
        if not failed.refused or (failed.failure and failed.failure.code == "stopped"):
            obstacle: str | None = "the cheap model gave no whole, judged answer"
        elif self._seconds_left() < 2 * failed.duration_s:
            obstacle = "too little time is left"
        else:
            obstacle = self._hint_obstacle(planner.costs)
        plan = Plan("strong", f"not bought: {obstacle}") if obstacle else planner.rescue()
        self.hint_decision = plan.reason
        return self._adopt(planner, plan)

    # Falling back

    def _seconds_left(self) -> float:
        budget_s = self.request.options.escalate_budget_s
        if budget_s is None:
            budget_s = self.policy.settings.escalate_budget_s
        return math.inf if budget_s is None else budget_s - (time.monotonic() - self._started)

    @property
    def out_of_time(self) -> bool:
        return self._seconds_left() <= 0

    def _may_degrade(self, judgement: Judgement) -> bool:
        degrade = self.policy.settings.degrade
        return degrade == "always" or (degrade == "auto" and not judgement.binding)

    def last_resort(self) -> Draft | None:
        """The latest refused cheap answer that may be served anyway."""
        for draft in reversed(self.caller.drafts):
            is_cheap = draft.stage in ("cheap", "retry")
            if is_cheap and draft.completion and draft.judgement and self._may_degrade(draft.judgement):
                return draft
        return None

    def _has_another_answer(self) -> bool:
        answers = draft.answers() if (draft := self.last_resort()) else ()
        return self.cheap_in_reserve or any(answer.text.strip() or answer.tool_calls for answer in answers)

    # Asking

    async def _check_opening(self, text: str) -> None:
        [judgement] = await self.caller.judge_answers((Answer(text),), "opening")
        if judgement.reason and not (self.out_of_time and self._may_degrade(judgement)):
            raise OpeningRefusedError(judgement)

    async def _judge_cheap(self, drafts: list[Draft]) -> Draft:
        first, *others = drafts
        samples = tuple(answer for draft in others for answer in draft.answers())
        score = (await self.bucketed()).score if self.policy.sampling else None
        await self.caller.judge(first, "answer", samples, score)
        return first

    async def ask_cheap(self) -> Draft:
        relay = None
        if self._outlet and self.policy.streams_cheap_live(self.request):
            relay = Relay(self._outlet, self.policy.head_chars, self._check_opening)
        return await self._judge_cheap(
            await self.caller.ask_with_samples("cheap", self.request.body, relay, None)
        )

    async def ask_with_hint(self, choice: HintChoice) -> Draft:
        """Buy a hint and have the cheap model finish it. A hint that is whole needs no retry."""
        body = self.request.body
        hint = await self.caller.ask(
            "hint", self.policy.strong, hints.capped(body, self._hint_tokens), hint=choice
        )
        if hint.completion is None or hint.reply is None:
            return hint
        [answer] = hint.answers()
        if answer.finish_reason != "length":
            await self.caller.judge(hint, "strong")
            return hint
        # Anthropic refuses a prefill that ends in white space, and it splits tokens badly anywhere.
        text = answer.text.rstrip()
        if not text:
            hint.judgement = Judgement("empty_or_hedged", "the hint has no visible text")
            return hint
        retry = hints.retry_body(body, choice.form, text, hint.reply.usage.visible_tokens)
        drafts = await self.caller.ask_with_samples("retry", retry, None, choice)
        if choice.form == "prefill":
            return await self._judge_continuations(text, drafts)
        return await self._judge_cheap(drafts)

    async def _judge_continuations(self, hint: str, drafts: list[Draft]) -> Draft:
        for draft in drafts:
            draft.completion = draft.completion and hints.joined(hint, draft.completion)
        added = [Answer(answer.text.removeprefix(hint)) for answer in drafts[0].answers()]
        first = await self._judge_cheap(drafts)
        if first.accepted:
            # A good hint would hide that nothing, or a refusal, comes after it.
            [judgement] = await self.caller.judge_answers(tuple(added), "opening")
            first.judgement = judgement if judgement.reason else first.judgement
        return first

    async def ask_until_answered(self, stage: Stage, model: Model) -> Draft:
        """Ask the last model that can answer, trying again after a passing fault."""
        retries, lost_replica = 0, False
        while True:
            relay = Relay(self._outlet) if self._outlet else None
            draft = await self.caller.ask(stage, model, self.request.body, relay)
            failure = draft.failure
            if failure is None or draft.sent or not failure.temporary:
                return draft
            if failure is REPLICA_LOST:
                if lost_replica:
                    return draft
                lost_replica = True
                continue
            wait_s = failure.retry_after_s or _FIRST_BACKOFF_S * 2**retries * self._random.uniform(0.5, 1)
            if retries == model.settings.retries or wait_s > _LONGEST_WAIT_S or self._has_another_answer():
                return draft
            retries += 1
            await asyncio.sleep(wait_s)

    async def ask_strong(self) -> Draft:
        draft = await self.ask_until_answered("strong", self.policy.strong)
        await self.caller.judge(draft, "strong")
        return draft

    # Accounting

    def _baseline_usd(self, served: Draft | None) -> float:
        strong = self.policy.strong
        if served is None or served.reply is None:
            return sum(d.reply.cost_usd for d in self.caller.drafts if d.reply and d.stage == "strong")
        if served.model is strong and served.stage != "cheap":
            return served.reply.cost_usd
        usage = served.reply.usage
        if served.stage == "retry" and served.hint:
            # The hint's call had the prompt as the strong model would have read it.
            hint = next(d.reply.usage for d in self.caller.drafts if d.reply and d.stage == "hint")
            more_tokens = usage.output_tokens - (hint.output_tokens if served.hint.form == "text" else 0)
            usage = hint + Usage(output_tokens=more_tokens)
        return strong.prices.cost_usd(
            usage, served.completion.get("service_tier") if served.completion else None
        )

    def receipt(self, outcome: Outcome, served: Draft | None, request_id: str, trace_id: str) -> Receipt:
        if self._bucketing:
            self._bucketing.cancel()
        drafts = self.caller.drafts
        attempts = tuple(draft.attempt() for draft in drafts)
        return Receipt(
            request_id=request_id,
            trace_id=trace_id,
            kind=self.policy.kind,
            bucket=self.difficulty.bucket if self.difficulty else None,
            outcome=outcome,
            attempts=attempts,
            cost_usd=usd(sum(attempt.cost_usd for attempt in attempts)),
            baseline_usd=usd(self._baseline_usd(served)),
            estimated=any(attempt.estimated for attempt in attempts),
            served_by=served.model.name if served else None,
            plan=self.plan_reason,
            hint_decision=self.hint_decision,
            risk=drafts[0].judgement.risk if drafts and drafts[0].judgement else None,
        )
