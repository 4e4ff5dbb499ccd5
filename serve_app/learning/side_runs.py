"""After a reply: getting whichever of the cheap and the strong answer is missing, and grading one by the other.

A shadow asks the cheap side about a request that the strong model answered. An audit does the reverse.
"""

from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.flow import Result, cascade
from serve_app.cascade.model_calls import OnCall
from serve_app.cascade.planner import Plan, Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.call import Call, Reply
from serve_app.core.receipt import CHEAP_OUTCOMES, Attempt, Receipt, usd
from serve_app.core.standing import Example
from serve_app.learning import outlook
from serve_app.learning.judging import Grade, Judge
from serve_app.learning.lineage import lineage
from serve_app.learning.paired import pair_line

Purpose = Literal["shadow", "audit"]


class Findings(NamedTuple):
    receipt: Receipt
    spent_usd: float
    verdicts: tuple[Attempt, ...] = ()
    agreed: bool | None = None
    example: Example | None = None
    pair: str | None = None


def purpose_of(served: Situation) -> Purpose:
    return "shadow" if served.drafts[0].call.stage == "strong" else "audit"


def _list_price_usd(draft: Draft) -> float:
    """Side runs may be billed at a cheaper tier than a caller's own call would be."""
    return draft.endpoint.prices.cost_usd(draft.reply.usage) if draft.call.can_wait else draft.reply.cost_usd


class Comparison:
    def __init__(
        self, stages: Stages, served: Situation, of: Receipt, judge: Judge, on_call: OnCall | None = None
    ) -> None:
        self._stages = stages
        self._served = served
        self._of = of
        self._judge = judge
        self._on_call = on_call
        self._own = Situation(
            served.policy,
            replace(served.request, stream=False),
            served.random,
            served.evidence,
            served.standing,
            is_rehearsal=True,
            can_wait=True,
            gates_are_up=served.gates_are_up,
            difficulty=served.difficulty,
        )

    def attempts(self) -> tuple[Attempt, ...]:
        return attempts_of(self._own.drafts)

    async def findings(self, result: Result) -> Findings:
        if purpose_of(self._served) == "shadow":
            return await self._shadow(result.draft)
        return await self._audit(result)

    def _receipt(self, result: Result) -> Receipt:
        return receipt_of(self._own, result.outcome, result.draft, self._of.request_id, self._of.trace_id)

    async def _shadow(self, strong: Draft) -> Findings:
        async def reuse_strong_answer(call: Call, *listeners: Any) -> Reply:
            return strong.reply if call.stage == "strong" else await self._stages.strong(call, *listeners)

        stages = self._stages._replace(strong=reuse_strong_answer)
        result = await cascade(Run(stages, self._own, on_call=self._on_call))
        receipt = replace(self._receipt(result), baseline_usd=self._of.baseline_usd)
        spent_usd = sum(attempt.cost_usd for attempt in receipt.attempts if attempt.stage != "strong")
        return await self._compare(self._own, result, strong, Findings(receipt, spent_usd))

    async def _audit(self, result: Result) -> Findings:
        if result.outcome == "large":  # It has both answers already.
            receipt = replace(self._of, attempts=(), cost_usd=0)
            return await self._compare(self._served, result, result.draft, Findings(receipt, 0))
        model = self._own.policy.strong
        self._own.plans.append(plan := Plan("strong", "audit", model, model.settings.retries))
        strong = await Run(self._stages, self._own, on_call=self._on_call).ask_strong(plan)
        receipt = self._receipt(Result(result.outcome if strong.completion else "failed", strong))
        found = Findings(receipt, receipt.cost_usd)
        return await self._compare(self._served, result, strong, found) if strong.completion else found

    async def _compare(self, tried: Situation, result: Result, strong: Draft, found: Findings) -> Findings:
        """`tried` is the run that asked the cheap side, and `result` is what it came to."""
        if any(
            draft.failure and not draft.refused and draft.failure.fault != "caller" for draft in tried.drafts
        ):
            return found  # An outage says nothing of quality.
        cheap = next((draft for draft in tried.drafts if draft.call.stage == "cheap"), None)
        features = await Run(self._stages, tried).features_of(cheap) if cheap else None
        is_cheap = result.outcome in CHEAP_OUTCOMES
        graded, grade = result.draft if is_cheap else None if features is None else cheap, Grade(0, None)
        if graded:
            field, control = tried.policy.settings.audit.field, outlook.control_share(tried.standing)
            with_control = tried.random.random() < control
            grade = await self._judge.grade(
                graded.answers[0], strong.answers[0], field, with_control=with_control
            )
        verdicts = self._judge.attempts()
        example = Example(
            terms=tried.policy.terms,
            lineage=lineage(tried.request, tried.policy.terms),
            cheap_usd=sum(_list_price_usd(draft) for draft in tried.drafts if draft.call.stage != "strong"),
            strong_usd=_list_price_usd(strong),
            judge_usd=sum(verdict.cost_usd for verdict in verdicts),
            features=features,
            loss=grade.loss,
            # A live kind's shadow is of a request that the planner chose to keep from the cheap model.
            was_served=is_cheap and not (tried is self._own and not self._served.plans[0].is_forced),
            was_judged=grade.was_judged,
            control=grade.control,
        )
        return Findings(
            found.receipt,
            usd(found.spent_usd + example.judge_usd),
            verdicts,
            grade.agreed if is_cheap and not strong.refused else None,
            example,
            pair_line(tried, strong, self._of.request_id, grade.loss if graded and graded is cheap else None),
        )
