"""After a reply: getting whichever of the cheap and the strong answer is missing, and grading one by the other.

A shadow asks the cheap side about a request that the strong model answered. An audit does the reverse.
Both go on to ask the rest of the pool, so that any order of it can be tried on their examples, and may
try a hint on answers that are refused.
"""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from gates.comparing import agree
from serve_app.cascade import planner
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.baseline import direct_usage
from serve_app.cascade.conversation import caches_history, turns_since
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.flow import Result, cascade
from serve_app.cascade.model_calls import OnCall
from serve_app.cascade.planner import Plan, Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.call import Call, Reply
from serve_app.core.catching_up import TurnCosts
from serve_app.core.receipt import CHEAP_OUTCOMES, Attempt, Receipt, usd
from serve_app.core.rule import Opinion, is_hinted, is_repeat
from serve_app.core.standing import Example
from serve_app.core.usage import Usage
from serve_app.learning import outlook
from serve_app.learning.judging import Grade, Judge
from serve_app.learning.lineage import lineage, session_digest
from serve_app.learning.paired import pair_line

Purpose = Literal["shadow", "audit"]

_UNGRADED = Grade(0, None)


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


def _direct_usd(strong: Draft, direct: Usage) -> float:
    return (
        _list_price_usd(strong) if direct == strong.reply.usage else strong.endpoint.prices.cost_usd(direct)
    )


def _turn_costs(tried: Situation, strong: Draft, direct: Usage) -> TurnCosts | None:
    if not (conversation := tried.conversation) or not caches_history(strong.model, tried.request):
        return None
    rates = strong.endpoint.prices.rates(direct.input_tokens)
    write = rates.cache_write_1h if direct.cache_write_1h_tokens else rates.cache_write
    miss_usd = (write - rates.cache_read) / 1e6
    expired_tokens = (1 - tried.learned.kept_share) * direct.cache_read_tokens
    new_tokens = direct.input_tokens - direct.cache_read_tokens
    return TurnCosts(conversation.turn, new_tokens * miss_usd, expired_tokens * miss_usd)


def _met_an_outage(tried: Situation) -> bool:
    """An outage says nothing of quality. But a pool can do without some of its models, and must learn to."""
    down = {d for d in tried.drafts if d.failure and not d.refused and d.failure.fault != "caller"}
    pool = {draft for seat, draft in tried.asked.items() if not is_hinted(seat)}
    return bool(down) and not down < pool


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
        self.drafts = self._own.drafts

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
        return await self._compare(self._own, result, strong, receipt)

    async def _audit(self, result: Result) -> Findings:
        if result.outcome == "large":  # It has both answers already.
            return await self._compare(self._served, result, result.draft, self._of)
        model = self._own.policy.strong
        self._own.plans.append(plan := Plan("strong", "audit", model, model.settings.retries))
        strong = await Run(self._stages, self._own, on_call=self._on_call).ask_strong(plan)
        receipt = self._receipt(Result(result.outcome if strong.completion else "failed", strong))
        if not strong.completion:
            return self._spent(receipt)
        return await self._compare(self._served, result, strong, receipt)

    def _spent(self, receipt: Receipt) -> Findings:
        """A shadow's receipt keeps the cost of the cascade as it ran, and its strong answer is already paid for."""
        attempts, is_shadow = attempts_of(self.drafts), purpose_of(self._served) == "shadow"
        spent_usd = usd(sum(a.cost_usd for a in attempts if not (is_shadow and a.stage == "strong")))
        cost_usd = receipt.cost_usd if is_shadow else spent_usd
        return Findings(replace(receipt, attempts=attempts, cost_usd=cost_usd), spent_usd)

    async def _ask_the_rest(self, tried: Situation) -> bool:
        """Returns whether a hint could pay on this request."""
        own, run = self._own, Run(self._stages, self._own, on_call=self._on_call)
        own.asked, own.samples = dict(tried.asked), list(tried.samples)
        if own.is_auto:  # A live request need not have had its features read.
            pool = {seat: draft for seat, draft in own.asked.items() if not is_hinted(seat)}
            unread = [seat for seat, d in pool.items() if d.judgement and d.judgement.likeness is None]
            await run.check_seats(unread, with_features=True)
        if own.asked and (seats := planner.unasked(own, list(own.policy.pool))):
            await run.ask_cheap(Plan("cheap", seats=tuple(seats)))
        if plan := planner.hint_to_try(own, could_pay := planner.hints_that_could_pay(own)):
            await run.ask_with_hint(plan)
        return bool(could_pay)

    async def _grade(self, draft: Draft, strong: Draft, *, with_control: bool) -> Grade:
        field = self._own.policy.settings.audit.field
        return await self._judge.grade(draft.answers[0], strong.answers[0], field, with_control=with_control)

    def _to_grade(self) -> tuple[list[Draft], bool]:
        """The answers that a rule could serve, and whether some of them are left out to save verdicts."""
        own, opinions = self._own, self._own.opinions
        if own.policy.settings.mode == "cascade":  # It fits nothing, so only what it served matters.
            return [], False
        seats = [seat for seat, o in opinions.items() if o.features is not None and not is_repeat(seat)]
        standing = own.standing if own.is_auto and len(own.policy.pool) > 1 else None
        # Drawn whatever the answers are, so that the examples that are graded in full stay a fair sample.
        if standing is None or own.random.random() < outlook.share_graded_in_full(standing):
            return [own.asked[seat] for seat in seats], False
        served = {rule.follow(opinions).served for rule in standing.rules}
        return [own.asked[seat] for seat in seats if seat in served or is_hinted(seat)], True

    async def _grade_each(self, drafts: list[Draft], strong: Draft) -> dict[Draft, Grade]:
        """Answers that come to the same share a verdict, and one control does for them all."""
        own, field = self._own, self._own.policy.settings.audit.field
        with_control = bool(drafts) and own.random.random() < outlook.control_share(own.standing)
        grades: dict[Draft, Grade] = {}
        for draft in dict.fromkeys(drafts):
            alike = (g for d, g in grades.items() if agree(d.answers[0], draft.answers[0], field))
            grades[draft] = next(alike, None) or await self._grade(draft, strong, with_control=with_control)
            with_control = with_control and grades[draft].control is None
        return grades

    def _opinions(self, grades: dict[Draft, Grade], drafts: Collection[Draft]) -> dict[str, Opinion]:
        """The pool's, in its order, and then a hint's. A hint that failed is one that did not rescue."""
        own = self._own
        calls = {
            seat: [draft]
            for seat in own.policy.pool
            if (draft := own.asked.get(seat)) and (draft.completion or draft.refused)
        }
        calls.get(next(iter(own.asked), ""), []).extend(own.samples)  # They go with the first seat.
        calls |= {seat: [d for d in drafts if d.call.hint] for seat in filter(is_hinted, own.asked)}
        return {
            seat: replace(
                own.asked[seat].opinion(),
                cost_usd=sum(map(_list_price_usd, paid_for)),
                loss=grades.get(own.asked[seat], _UNGRADED).loss,
            )
            for seat, paid_for in calls.items()
        }

    async def _compare(self, tried: Situation, result: Result, strong: Draft, receipt: Receipt) -> Findings:
        """`tried` is the run that asked the cheap side, and `result` is what it came to."""
        if _met_an_outage(tried):
            return self._spent(receipt)
        could_take_a_hint = await self._ask_the_rest(tried)
        own, is_cheap = self._own, result.outcome in CHEAP_OUTCOMES
        to_grade, is_partial = self._to_grade()
        grades = await self._grade_each([result.draft] * is_cheap + to_grade, strong)
        found, verdicts = self._spent(receipt), self._judge.attempts()
        drafts = dict.fromkeys(tried.drafts + own.drafts)
        opinions = self._opinions(grades, drafts)
        # A request that went only to the strong model shows by itself what going direct costs.
        witnesses = [strong] if tried is own and not turns_since(own.request, "cheap") else list(drafts)
        direct = direct_usage(tried.policy.strong, tried.request, witnesses, strong)
        example = Example(
            terms=tried.policy.terms,
            lineage=lineage(tried.request, tried.policy.terms),
            session=session_digest(tried.request, tried.policy.terms),
            opinions=opinions if tried.is_auto else {},
            could_take_a_hint=could_take_a_hint,
            is_partial=is_partial,
            as_of=own.standing.examples if own.standing else 0,
            cheap_usd=sum(_list_price_usd(d) for d in drafts if d.call.stage != "strong"),
            strong_usd=_direct_usd(strong, direct),
            turn=_turn_costs(tried, strong, direct),
            judge_usd=sum(verdict.cost_usd for verdict in verdicts),
            loss=grades.get(result.draft, _UNGRADED).loss,
            # A live kind's shadow is of a request that the planner chose to keep from the cheap model.
            was_served=is_cheap and not (tried is own and not self._served.plans[0].is_forced),
            is_shadow=tried is own,
            was_judged=any(grade.was_judged for grade in grades.values()),
            was_cut_short=any(d.judgement and d.judgement.gate == "truncated" for d in tried.asked.values()),
            control=next((grade.control for grade in grades.values() if grade.control is not None), None),
        )
        losses = {draft: grade.loss for draft, grade in grades.items()}
        return Findings(
            found.receipt,
            usd(found.spent_usd + example.judge_usd),
            verdicts,
            grades[result.draft].agreed if is_cheap and not strong.refused else None,
            example,
            pair_line(own, drafts, strong, self._of.request_id, losses, result.draft),
        )
