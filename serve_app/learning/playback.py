"""Running one recorded pair through the real cascade, with recordings in place of providers."""

import time
from itertools import zip_longest
from pathlib import Path
from random import Random
from typing import NamedTuple

from gates.risk import DIFFICULTY, Risk
from gates.running.chain import Judgement
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import cascade, try_cheap
from serve_app.cascade.planner import Situation
from serve_app.cascade.policy import Policy, policy_of
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Case, LocalBucketer, LocalGates, Stages
from serve_app.config.settings import Settings
from serve_app.core.call import Call, HintChoice, Reply
from serve_app.core.receipt import Receipt
from serve_app.core.request import Request
from serve_app.core.rule import is_hinted, is_repeat
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request, vet_schemas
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


class _Recordings:
    """Both model stages, for one pair."""

    def __init__(self, pair: Pair, policy: Policy, seated: dict[str, Recorded]) -> None:
        self._pair = pair
        self._policy = policy
        self._seated = seated
        for_gates = zip_longest(policy.samplers, pair.cheap.samples[: len(policy.samplers)])
        repeats = [(model, seated.get(seat)) for seat, model in policy.pool.items() if is_repeat(seat)]
        self._samples: list[tuple[Model, Recorded | None]] = [*for_gates, *repeats]

    def _next_sample(self, name: str) -> tuple[Model, Recorded | None]:
        """Each is handed out once. A hinted retry's samples were never recorded."""
        place = next(place for place, (model, _) in enumerate(self._samples) if model.name == name)
        model, recorded = self._samples.pop(place)
        self._samples.append((model, None))
        return model, recorded

    async def __call__(self, call: Call, *listeners: object) -> Reply:
        pair, policy = self._pair, self._policy
        model = policy.strong if call.stage in ("hint", "strong") else policy.cheap
        if hint := recorded_hint(pair, policy, call.hint):
            return hinted_replies(policy, hint, call.input_tokens)[call.stage == "retry"]
        recorded: Recorded | None = None
        if call.stage == "strong":
            recorded = pair.strong
        elif call.stage == "cheap":
            model, recorded = policy.pool[call.model], self._seated.get(call.model)
        elif call.stage == "sample":
            model, recorded = self._next_sample(call.model)
        if recorded is None:
            return model.failed(NOT_RECORDED, call)
        return reply_of(model, recorded, call.input_tokens)


async def _no_text_to_judge(case: Case) -> list[Judgement]:
    features = {DIFFICULTY: case.request.difficulty or 0.5}
    return [Judgement() if case.earlier is None else Judgement(features=features, likeness={})]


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
        self._bucketer, self.gates = LocalBucketer(kinds), LocalGates(kinds)
        self._seating = Seating(settings)
        gates = self.policy.chain.gates.values()
        self._grades_risk = bool(self.policy.rule.steps) or any(isinstance(gate, Risk) for gate in gates)
        self._evidence = Evidence()
        self._random = Random(0)
        self._at = time.time()

    def seated(self, pair: Pair) -> dict[str, Recorded]:
        return self._seating.seated(pair, list(self.policy.pool))

    def stages(self, pair: Pair) -> Stages:
        recordings = _Recordings(pair, self.policy, self.seated(pair))
        return Stages(
            self._bucketer, recordings, self.gates if pair.cheap.has_answer else _no_text_to_judge, recordings
        )

    def _run(self, pair: Pair, request: Request) -> Run:
        return Run(
            self.stages(pair),
            Situation(self.policy, request, self._random, self._evidence, is_rehearsal=True),
        )

    async def play(self, pair: Pair, request: Request) -> Played:
        """A kind in shadow is replayed as if it were live."""
        run = self._run(pair, request)
        result = await cascade(run)
        receipt = receipt_of(run.situation, result.outcome, result.draft, str(pair.id), "")
        if self.policy.settings.learn:
            self._evidence.observe(receipt, self._at)
        if not run.situation.asked:  # The pool was skipped. It is asked off the record, for the curve.
            run = self._run(pair, request)
            await try_cheap(run)
        await run.bucket()
        tried, seated = run.situation, self.seated(pair)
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
