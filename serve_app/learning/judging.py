"""Grading an answer against the strong model's: by comparing them if that settles it, and else by a judge."""

from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from gates.base import Answer, ToolCall
from gates.comparing import agree
from gates.reading import json_text
from gates.running.chain import without_thinking
from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.model_calls import ModelCalls, OnCall
from serve_app.cascade.stages import Stages
from serve_app.core.errors import ApiError, blaming_the_request
from serve_app.core.receipt import Attempt
from serve_app.core.request import Json, Request
from serve_app.dialects.base import pick
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.requests import to_chat
from serve_app.learning.judge_prompt import addresses_the_judge, judge_body
from serve_app.providers.model import Model

_FIRST_WINS = {"first": 1, "neither": 0, "second": -1}


class Grade(NamedTuple):
    loss: int | None
    agreed: bool | None
    """What comparing alone found."""
    was_judged: bool = False
    control: bool | None = None


def chat_view(request: Request) -> Json:
    """The request in Chat Completions' shape or, if it has none, its text alone."""
    try:
        with blaming_the_request():
            return to_chat(request.dialect, request.body, Changes())
    except ApiError:
        return {"messages": [{"role": role, "content": text} for role, text in request.view.messages]}


def damaged(answer: Answer) -> Answer:
    """Its first half. Any judge that reads will prefer the whole."""
    calls = tuple(
        ToolCall(call.name, call.arguments[: len(call.arguments) // 2]) for call in answer.tool_calls
    )
    return replace(answer, text=answer.text[: len(answer.text.rstrip()) // 2], tool_calls=calls)


class Judge:
    """One request's verdicts. The calls that they took are in `drafts`."""

    def __init__(
        self, stages: Stages, model: Model, request: Request, random: Random, on_call: OnCall | None = None
    ) -> None:
        self.drafts: list[Draft] = []
        self._stages = stages
        self._model = model
        self._request = request
        self._random = random
        self._on_call = on_call

    def attempts(self) -> tuple[Attempt, ...]:
        return attempts_of(self.drafts)

    def question(self, first: Answer, second: Answer) -> Request:
        # The judge reads the prompt too, so it is held to the same region.
        body = judge_body(chat_view(self._request), first, second) | pick(self._request.body, "inference_geo")
        return read_request(CHAT, body, self._request.size)

    async def ask(self, question: Request) -> Draft:
        calls = ModelCalls(self._stages, question, self.drafts, self._on_call, can_wait=True)
        return await calls.ask_until_answered(
            "judge", self._model, None, self._random, self._model.settings.retries
        )

    async def first_wins(self, first: Answer, second: Answer) -> int | None:
        """1 if the judge prefers the first, -1 if the second, 0 if neither, and None if it gives no verdict."""
        draft = await self.ask(self.question(first, second))
        try:
            [verdict] = json_text.documents(without_thinking(draft.answers[0]))
            return _FIRST_WINS[verdict["better"]]
        except (ValueError, LookupError, TypeError):
            return None

    async def loss(self, answer: Answer, standard: Answer) -> int | None:
        """An answer is worse or better only if it is so in both orders, so a tie needs no second call."""
        orders = [(standard, answer, 1), (answer, standard, -1)]
        self._random.shuffle(orders)
        losses = set()
        for first, second, sign in orders:
            if not (verdict := await self.first_wins(first, second)):
                return verdict
            losses.add(verdict * sign)
        return losses.pop() if len(losses) == 1 else 0

    async def grade(
        self, answer: Answer, standard: Answer, field: str | None, *, with_control: bool
    ) -> Grade:
        answer, standard = without_thinking(answer), without_thinking(standard)
        if agreed := agree(answer, standard, field):
            return Grade(0, agreed)
        if addresses_the_judge(answer) and not addresses_the_judge(standard):
            return Grade(1, agreed)
        if (loss := await self.loss(answer, standard)) is None:
            return Grade(None, agreed, was_judged=True)
        is_controlled = with_control and damaged(standard) != standard
        control = await self.loss(damaged(standard), standard) if is_controlled else None
        return Grade(loss, agreed, True, None if control is None else control == 1)
