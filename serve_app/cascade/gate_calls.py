"""Putting one request's answers to the gates."""

from msgspec.structs import replace

from gates.base import Answer
from gates.running.chain import Judgement, Subject
from serve_app.cascade.drafts import UNGATED, Draft
from serve_app.cascade.policy import Policy
from serve_app.cascade.stages import Case, GateStage, StageLostError
from serve_app.core.request import Request


class GateCalls:
    def __init__(self, gates: GateStage, policy: Policy, request: Request) -> None:
        self._gates = gates
        self._policy = policy
        self._request = request

    async def _ask(
        self,
        answers: tuple[Answer, ...],
        subject: Subject,
        difficulty: float | None = None,
        earlier: dict[str, Answer] | None = None,
    ) -> list[Judgement]:
        view = self._request.view
        reads_prompt = (earlier is not None or self._policy.chain.reads_prompt) and subject != "opening"
        view = replace(view, messages=view.messages if reads_prompt else (), difficulty=difficulty)
        try:
            return await self._gates(Case(self._policy.kind, view, answers, subject, earlier))
        except StageLostError:
            return [UNGATED] * len(answers)

    async def check_opening(self, text: str) -> Judgement:
        [judgement] = await self._ask((Answer(text),), "opening")
        return judgement

    async def check(
        self,
        draft: Draft,
        subject: Subject,
        samples: tuple[Answer, ...] = (),
        difficulty: float | None = None,
        *,
        earlier: dict[str, Answer] | None = None,
    ) -> None:
        """Gives a draft that has an answer its verdict: the worst of its choices'."""
        if draft.completion is None:
            return
        answers = tuple(replace(answer, samples=samples) for answer in draft.answers)
        judgements = await self._ask(answers, subject, difficulty, earlier)
        draft.judgement = max(judgements, key=lambda j: (j.binding, j.reason is not None))
        if not draft.sent and any(judgement.repaired for judgement in judgements):
            repaired = (j.repaired or answer for answer, j in zip(draft.answers, judgements, strict=True))
            draft.completion = draft.completion.edited(tuple(repaired))
