"""The verdicts that recorded pairs lack: those already bought, the price of the rest, and buying them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from random import Random
from typing import NamedTuple

from gates.base import Answer
from gates.running.chain import without_thinking
from serve_app.cascade.drafts import Draft
from serve_app.cascade.policy import Policy
from serve_app.core.request import Request
from serve_app.core.usage import Usage
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.learning.buying.calls import DirectCalls
from serve_app.learning.buying.purchases import Purchases, key_of
from serve_app.learning.controls import CONTROLS_IN_A_ROW, is_failing, is_trusted
from serve_app.learning.grading import answer_of, compare
from serve_app.learning.judge_prompt import judge_body
from serve_app.learning.judging import Judge, damaged
from serve_app.providers.model import Model
from serve_app.providers.pairs import Pair, Recorded, RecordedHint

_VERDICTS_A_CONTROL = 32
_VERDICT_TOKENS, _THOUGHT_TOKENS = 10, 500


class Case(NamedTuple):
    """An answer that a policy could serve in place of the pair's strong one."""

    pair: Pair
    recorded: Recorded | RecordedHint

    @property
    def answer(self) -> Recorded:
        return self.recorded.answer() if isinstance(self.recorded, RecordedHint) else self.recorded

    @property
    def can_be_judged(self) -> bool:
        return self.answer.has_answer and self.pair.strong.has_answer

    def request(self) -> Request:
        return read_request(CHAT, self.pair.request())

    def texts(self) -> tuple[Answer, Answer]:
        return without_thinking(answer_of(self.answer)), without_thinking(answer_of(self.pair.strong))


def question_tokens(case: Case) -> int:
    return read_request(CHAT, judge_body(case.pair.request(), *case.texts())).input_tokens


def price_of_verdicts(judge: Model, count: int, mean_question_tokens: float) -> float:
    """With the controls, and with both orders asked every time, although a tie needs only one."""
    written = _THOUGHT_TOKENS if judge.will_think(None) else _VERDICT_TOKENS
    controls = count and CONTROLS_IN_A_ROW + 1 + count // _VERDICTS_A_CONTROL
    return 2 * (count + controls) * judge.prices.cost_usd(Usage(round(mean_question_tokens), written))


class _DirectJudge(Judge):
    def __init__(self, calls: DirectCalls, model: Model, case: Case, random: Random) -> None:
        super().__init__(calls.stages, model, case.request(), random)
        self._calls = calls

    async def ask(self, question: Request) -> Draft:
        return await self._calls.ask(question, self._model)


class _KeepingJudge(_DirectJudge):
    """Keeps its verdict in each order, so that an interruption between the two loses neither."""

    def __init__(self, calls: DirectCalls, model: Model, case: Case, purchases: Purchases, key: str) -> None:
        super().__init__(calls, model, case, Random(key))
        self._purchases, self._key = purchases, key

    async def first_wins(self, first: Answer, second: Answer) -> int | None:
        verdict: int | None = self._purchases.get(key := key_of(self._key, first))
        if verdict is None and (verdict := await super().first_wins(first, second)) is not None:
            self._purchases.keep(key, verdict)
        return verdict


class Verdicts:
    def __init__(
        self, policy: Policy, purchases: Purchases, servable: Callable[[Pair], Iterable[Recorded]]
    ) -> None:
        """`servable` gives those of a pair's cheap answers that a policy might serve."""
        self._judge, self._field = policy.judge, policy.settings.audit.field
        self._purchases = purchases
        self._servable = servable
        self._judge_key = key_of("judge", policy.judge.settings.model)
        self._controls: list[bool | None] = []

    def _cases(self, pair: Pair) -> Iterator[Case]:
        answers: list[Recorded | RecordedHint] = [*self._servable(pair), *pair.hints]
        return (Case(pair, answer) for answer in answers)

    def _key(self, case: Case) -> str:
        # It counts the times that the judge has failed its controls, so each disowns all verdicts before it.
        failures = self._purchases.get(self._judge_key) or 0
        return key_of(self._judge_key, failures, case.pair.request(), case.texts())

    def _lacks_verdict(self, case: Case) -> bool:
        return case.can_be_judged and compare(case.pair, self._field, case.answer).lacks_verdict

    def filled_in(self, pair: Pair) -> Pair:
        """Gives its answers the verdicts that were bought for them."""
        for case in self._cases(pair) if self._purchases else ():
            if case.recorded.loss is None and case.can_be_judged:
                case.recorded.loss = self._purchases.get(self._key(case))
        return pair

    def missing(self, pair: Pair) -> list[Case]:
        """Leaves the pair as it is, since a verdict bought earlier may yet be disowned."""
        lacking = filter(self._lacks_verdict, self._cases(pair))
        return [
            case for case in lacking if not self._purchases or self._purchases.get(self._key(case)) is None
        ]

    def price_usd(self, cases: list[Case]) -> float:
        tokens = [question_tokens(case) for case in self._distinct(cases)]
        return price_of_verdicts(self._judge, len(tokens), sum(tokens) / (len(tokens) or 1))

    def _distinct(self, cases: list[Case]) -> list[Case]:
        return list({self._key(case): case for case in cases}.values())

    async def buy(
        self, cases: list[Case], calls: DirectCalls, on_progress: Callable[[int, int], None]
    ) -> None:
        """Controls come first, between each few verdicts, and last. A judge that fails them stops `calls`."""
        cases, done = self._distinct(cases), 0
        usable = [case for case in cases if damaged(strong := case.texts()[1]) != strong]
        if cases and not usable:
            return calls.stop("the strong answers are empty, so the judge cannot be checked against them")
        controls = cycle(Random(0).sample(usable, len(usable)))

        async def buy_one(case: Case) -> None:
            nonlocal done
            judge = _KeepingJudge(calls, self._judge, case, self._purchases, key := self._key(case))
            grade = await judge.grade(*case.texts(), self._field, with_control=False)
            if grade.loss is not None:
                self._purchases.keep(key, grade.loss)
            on_progress(done := done + 1, len(cases))

        for start in range(0, len(cases), _VERDICTS_A_CONTROL):
            await self._check(controls, calls)
            await calls.each(cases[start : start + _VERDICTS_A_CONTROL], buy_one)
            if calls.stopped_because:
                return None
        return await self._check(controls, calls) if cases else None

    async def _check(self, controls: Iterator[Case], calls: DirectCalls) -> None:
        async def control(case: Case) -> None:
            _, strong = case.texts()
            loss = await _DirectJudge(calls, self._judge, case, Random()).loss(damaged(strong), strong)
            self._controls.append(None if loss is None else loss == 1)

        while not calls.stopped_because:
            await calls.each([next(controls)], control)
            if is_trusted(self._controls):
                return
            if is_failing([passed is not False for passed in self._controls]):
                self._purchases.keep(self._judge_key, (self._purchases.get(self._judge_key) or 0) + 1)
                calls.stop(
                    f"the judge, `{self._judge.name}`, fails its controls: it does not prefer a whole answer "
                    "to half of one. None of its verdicts is used; name another as the kind's `judge`"
                )
            elif is_failing(self._controls):
                calls.stop(f"the judge, `{self._judge.name}`, gives no verdicts, even on its controls")
