"""Running one recorded pair through the real cascade, with recordings in place of providers."""

import time
from collections.abc import Hashable
from functools import partial
from itertools import zip_longest
from pathlib import Path
from random import Random
from typing import NamedTuple

from gates.risk import DIFFICULTY, Risk
from gates.running.chain import Judgement
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.difficulty import Difficulty
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import cascade, try_cheap
from serve_app.cascade.planner import Situation
from serve_app.cascade.policy import Policy, policy_of
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Case, LocalBucketer, LocalGates, Question, Stages
from serve_app.config.settings import Settings
from serve_app.core.call import Call, HintChoice, Reply
from serve_app.core.receipt import Receipt
from serve_app.core.request import Request
from serve_app.core.rule import is_hinted, is_repeat
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request, vet_schemas
from serve_app.learning.grading import loss_of
from serve_app.learning.seating import Seating
from serve_app.providers.client import priced
from serve_app.providers.model import Model
from serve_app.providers.pairs import Pair, Recorded, RecordedHint, blaming_the_line
from serve_app.providers.recorded import NOT_RECORDED, play


async def request_of(pair: Pair, path: Path, line: int) -> Request:
    with blaming_the_line(path, line):
        request = read_request(CHAT, pair.request())
        await vet_schemas(request)
    return request


def reply_of(model: Model, recorded: Recorded, input_tokens: int) -> Reply:
    """A recording at the config's prices. One with only a label is taken to be of typical length."""
    if not recorded.has_answer:
        usage = recorded.usage or {"completion_tokens": TYPICAL_OUTPUT_TOKENS}
        recorded = Recorded(text=f"An answer by {model.name}, whose text was not recorded.", usage=usage)
    return priced(model, play(recorded), input_tokens)


def recorded_hints(pair: Pair, policy: Policy) -> list[RecordedHint]:
    """Those that this policy could have bought. Hinted samples are never recorded, so one that samples has none."""
    takers = (None, policy.cheap.settings.model)
    return [] if policy.samplers else [hint for hint in pair.hints if hint.model in takers]


def recorded_hint(pair: Pair, policy: Policy, choice: HintChoice | None) -> RecordedHint | None:
    return next((h for h in recorded_hints(pair, policy) if h.choice == choice), None) if choice else None


def hinted_replies(policy: Policy, hint: RecordedHint, input_tokens: int) -> list[Reply]:
    """The strong model's and then, unless that was a whole answer, the cheap one's."""
    is_whole = hint.hint == hint.text and hint.form != "plan"
    finish = "stop" if is_whole or hint.form == "plan" else "length"
    bought = Recorded(text=hint.hint, finish_reason=finish, usage=hint.hint_usage)
    written = hint.text.removeprefix(hint.hint.rstrip()) if hint.form == "prefill" else hint.text
    retry = Recorded(text=written, usage=hint.usage)
    replies = [reply_of(policy.strong, bought, input_tokens)]
    return replies if is_whole else [*replies, reply_of(policy.cheap, retry, input_tokens)]


async def _no_text_to_judge(case: Case) -> list[Judgement]:
    features = {DIFFICULTY: case.request.difficulty or 0.5}
    return [Judgement() if case.earlier is None else Judgement(features=features, likeness={})]


class Recording:
    """One pair in place of all four stages. Each result is kept, since `replay --online` may draw it again."""

    def __init__(self, playback: "Playback", pair: Pair, request: Request) -> None:
        self.pair, self.request = pair, request
        self.seated = playback.seated(pair)
        self._playback, self._policy = playback, playback.policy
        self._difficulty: Difficulty | None = None
        self._judgements: dict[Hashable, list[Judgement]] = {}
        self._replies: dict[tuple[str, int], Reply] = {}
        self._losses: dict[HintChoice | str, int | None] = {}

    def reply(self, model: Model, recorded: Recorded) -> Reply:
        if (key := (model.name, id(recorded))) not in self._replies:
            self._replies[key] = reply_of(model, recorded, self.request.input_tokens)
        return self._replies[key]

    def loss_of(self, draft: Draft) -> int | None:
        if (key := draft.call.hint or draft.model.name) not in self._losses:
            hint = recorded_hint(self.pair, self._policy, draft.call.hint)
            answer = hint.answer() if hint else self.seated.get(draft.model.name)
            self._losses[key] = loss_of(self.pair, self._policy.settings.audit.field, answer)
        return self._losses[key]

    def stages(self) -> Stages:
        """For one request, in which each sample is handed out once."""
        policy = self._policy
        for_gates = zip_longest(policy.samplers, self.pair.cheap.samples[: len(policy.samplers)])
        repeats = [(model, self.seated.get(seat)) for seat, model in policy.pool.items() if is_repeat(seat)]
        models = partial(self._answer, [*for_gates, *repeats])
        return Stages(self._bucket, models, self._judge, models)

    async def _bucket(self, question: Question) -> Difficulty:
        self._difficulty = self._difficulty or await self._playback.bucketer(question)
        return self._difficulty

    async def _judge(self, case: Case) -> list[Judgement]:
        earlier = None if case.earlier is None else tuple(case.earlier.items())
        if (key := (case.subject, case.answers, case.request.difficulty, earlier)) not in self._judgements:
            gates = self._playback.gates if self.pair.cheap.has_answer else _no_text_to_judge
            self._judgements[key] = await gates(case)
        return self._judgements[key]

    async def _answer(
        self, samples: list[tuple[Model, Recorded | None]], call: Call, *listeners: object
    ) -> Reply:
        pair, policy = self.pair, self._policy
        model = policy.strong if call.stage in ("hint", "strong") else policy.cheap
        if hint := recorded_hint(pair, policy, call.hint):
            return hinted_replies(policy, hint, call.input_tokens)[call.stage == "retry"]
        recorded: Recorded | None = None
        if call.stage == "strong":
            recorded = pair.strong
        elif call.stage == "cheap":
            model, recorded = policy.pool[call.model], self.seated.get(call.model)
        elif call.stage == "sample":
            place = next(place for place, (each, _) in enumerate(samples) if each.name == call.model)
            model, recorded = samples.pop(place)
            samples.append((model, None))  # A hinted retry's samples were never recorded.
        return self.reply(model, recorded) if recorded else model.failed(NOT_RECORDED, call)


def _doubts(draft: Draft) -> tuple[bool, bool, float]:
    risk = draft.judgement.risk if draft.judgement else None
    return (
        draft.call.stage != "cheap" or not draft.completion,
        not draft.accepted,
        1 if risk is None else risk,
    )


class Played(NamedTuple):
    receipt: Receipt
    first: Recorded
    """The answer of the pool's first model."""
    favoured: Recorded
    """The cheap answer that was served or, if none was, that came nearest."""
    asking_usd: float
    """What the cheap side costs, up to that point."""
    risk: float
    """A higher risk is escalated sooner."""


class Playback:
    def __init__(self, settings: Settings, kind: str) -> None:
        self.policy = policy_of(settings, kind)
        kinds = {kind: self.policy.settings}
        self.bucketer, self.gates = LocalBucketer(kinds), LocalGates(kinds)
        self._seating = Seating(settings)
        gates = self.policy.chain.gates.values()
        self._grades_risk = bool(self.policy.rule.steps) or any(isinstance(gate, Risk) for gate in gates)
        self._evidence = Evidence()
        self._random = Random(0)
        self._at = time.time()

    def seated(self, pair: Pair) -> dict[str, Recorded]:
        return self._seating.seated(pair, list(self.policy.pool))

    def _run(self, recording: Recording) -> Run:
        situation = Situation(self.policy, recording.request, self._random, self._evidence, is_rehearsal=True)
        return Run(recording.stages(), situation)

    async def play(self, pair: Pair, request: Request) -> Played:
        """A kind in shadow is replayed as if it were live."""
        run = self._run(recording := Recording(self, pair, request))
        result = await cascade(run)
        receipt = receipt_of(run.situation, result.outcome, result.draft, str(pair.id), "")
        if self.policy.settings.learn:
            self._evidence.observe(receipt, self._at)
        if not run.situation.asked:  # The pool was skipped. It is asked off the record, for the curve.
            run = self._run(recording)
            await try_cheap(run)
        await run.bucket()
        tried, seated = run.situation, recording.seated
        tried.asked = {seat: draft for seat, draft in tried.asked.items() if not is_hinted(seat)}
        favoured = min(tried.asked.values(), key=lambda d: (d is not result.draft, *_doubts(d)), default=None)
        return Played(
            receipt,
            seated.get(self.policy.cheap.name, pair.cheap),
            seated.get(favoured.model.name, pair.cheap) if favoured else pair.cheap,
            sum(draft.reply.cost_usd for draft in (*tried.asked.values(), *tried.samples)),
            self._risk(pair, tried),
        )

    def _risk(self, pair: Pair, tried: Situation) -> float:
        score = tried.score or 0
        if not pair.cheap.has_answer or self.policy.settings.bucketer.strong_above is not None:
            return score
        if self._grades_risk:
            return 1.0 if tried.least_risk is None else tried.least_risk
        return (score + (not any(draft.accepted for draft in tried.asked.values()))) / 2
