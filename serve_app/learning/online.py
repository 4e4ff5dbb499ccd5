"""Running the loop of `mode: auto` over a recording. The recorded labels or verdicts stand in for the judge."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from random import Random
from typing import Any

from gates.base import Answer
from serve_app.cascade import planner
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import cascade
from serve_app.cascade.planner import Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.call import Call, Reply
from serve_app.core.loss import Loss
from serve_app.core.receipt import CHEAP_OUTCOMES, Receipt, usd
from serve_app.core.standing import Example
from serve_app.learning import outlook
from serve_app.learning.judging import Grade, Judge, damaged
from serve_app.learning.lineage import Prompts
from serve_app.learning.loop import Loop, first_standing
from serve_app.learning.playback import Playback, Recording, reply_of
from serve_app.learning.rule_fitting import fit_rule
from serve_app.learning.side_runs import Comparison
from serve_app.providers.pairs import Recorded
from serve_app.providers.recorded import NOT_RECORDED


class _RecordedJudge(Judge):
    """Is sent, and pays for, what a real judge would be. Its model replies with the recorded verdict."""

    def __init__(self, stages: Stages, served: Situation) -> None:
        super().__init__(
            stages._replace(strong=self._reply), served.policy.judge, served.request, served.random
        )
        self.recorded_loss: int | None = None
        self._strong = Answer()
        self._better: str | None = None

    async def loss(self, answer: Answer, standard: Answer) -> int | None:
        self._strong = standard
        return await super().loss(answer, standard)

    async def first_wins(self, first: Answer, second: Answer) -> int | None:
        other, sign = (second, 1) if first is self._strong else (first, -1)
        loss = 1 if other == damaged(self._strong) else self.recorded_loss
        self._better = None if loss is None else ("neither", "first", "second")[loss * sign]
        return await super().first_wins(first, second)

    async def _reply(self, call: Call, *listeners: object) -> Reply:
        if self._better is None:
            return self._model.failed(NOT_RECORDED, call)
        return reply_of(self._model, Recorded(text=f'{{"better": "{self._better}"}}'), call.input_tokens)


class _RecordedComparison(Comparison):
    def __init__(
        self, stages: Stages, served: Situation, of: Receipt, loss_of_draft: Callable[[Draft], int | None]
    ) -> None:
        self._recorded_judge = _RecordedJudge(stages, served)
        self._loss_of_draft = loss_of_draft
        super().__init__(stages, served, of, self._recorded_judge)

    async def _grade(self, draft: Draft, strong: Draft, *, with_control: bool) -> Grade:
        self._recorded_judge.recorded_loss = self._loss_of_draft(draft)
        return await super()._grade(draft, strong, with_control=with_control)


@dataclass
class _Stretch:
    cost_usd: float = 0
    watch_usd: float = 0
    strong_usd: float = 0
    loss: Loss = field(default_factory=Loss)

    def summary(self) -> dict[str, Any]:
        return {
            "cost_usd": usd(self.cost_usd),
            "watch_usd": usd(self.watch_usd),
            "strong_cost_usd": usd(self.strong_usd),
            "cost_ratio": self.cost_usd / self.strong_usd if self.strong_usd else None,
            "loss": self.loss.summary(),
        }


class OnlineReplay:
    def __init__(self, playback: Playback, seed: int) -> None:
        self._playback, self._policy = playback, playback.policy
        self._random = Random(seed)
        self._evidence = Evidence()
        self._loop = Loop(first_standing(self._policy.settings), self._policy.settings)
        self._examples: list[Example] = []
        self._seen: set[int] | None = set()

    def drawn(self, rows: list[Recording], count: int) -> list[Recording]:
        """Rows drawn at random, with replacement. Each draw stands for a new prompt like the recorded one."""
        self._seen = None
        return self._random.choices(rows, k=count)

    async def _serve(self, recording: Recording) -> dict[str, Any]:
        policy, standing = self._policy, self._loop.standing
        pair, stages, state = recording.pair, recording.stages(), standing.state
        situation = Situation(policy, recording.request, self._random, self._evidence, standing)
        result = await cascade(Run(stages, situation))
        receipt = receipt_of(situation, result.outcome, result.draft, str(pair.id), "")
        self._evidence.observe(receipt, 0)
        is_cheap, watch_usd = result.outcome in CHEAP_OUTCOMES, 0.0

        strong = recording.reply(policy.strong, pair.strong)
        if planner.is_to_be_compared(situation, result.outcome):
            findings = await _RecordedComparison(stages, situation, receipt, recording.loss_of).findings(
                result
            )
            watch_usd = findings.spent_usd
            if findings.example:
                self._learn(findings.example)
        return {
            "id": pair.id,
            "state": state,
            "outcome": receipt.outcome,
            "served_by": receipt.served_by,
            "cost_usd": usd(receipt.cost_usd + watch_usd),
            "watch_usd": watch_usd,
            "strong_usd": usd(strong.cost_usd),
            "loss": recording.loss_of(result.draft) if is_cheap else 0,
        }

    def _learn(self, example: Example) -> None:
        standing, counted_after = self._loop.standing, self._loop.standing.counted_after
        if self._seen is not None:
            example.note_if_repeat(self._seen)
        if self._loop.observe(example):
            self._examples.append(example)
        if count := self._loop.examples_to_fit():
            seats, max_loss = self._loop.seats_to_fit(), self._policy.settings.max_loss
            self._loop.adopt(fit_rule(self._examples[-count:], seats, max_loss))
        if self._seen and standing.counted_after != counted_after:
            self._seen = {
                digest for kept in self._examples[standing.counted_after :] for digest in kept.digests
            }

    async def run(
        self,
        rows: Iterable[Recording],
        count: int,
        on_row: Callable[[dict[str, Any]], object] | None,
    ) -> dict[str, Any]:
        await self._playback.gates.start()
        whole, last_third = _Stretch(), _Stretch()
        outcomes: Counter[str] = Counter()
        changes: list[dict[str, Any]] = []
        prompts = Prompts()
        for number, recording in enumerate(rows, 1):
            row = await self._serve(recording)
            is_repeat = self._seen is not None and prompts.has_seen(recording.request)
            for stretch in (whole, last_third)[: 1 + (3 * number > 2 * count)]:
                stretch.cost_usd += row["cost_usd"]
                stretch.watch_usd += row["watch_usd"]
                stretch.strong_usd += row["strong_usd"]
                stretch.loss = stretch.loss.plus(row["loss"], is_repeat=is_repeat)
            outcomes[row["outcome"]] += 1
            changes += [{"after": number, **c._asdict()} for c in self._loop.changes[len(changes) :]]
            if on_row:
                on_row(row)
        standing = self._loop.standing
        return {
            "requests": count,
            "outcomes": dict(outcomes),
            **whole.summary(),
            "last_third": last_third.summary(),
            "max_loss": standing.max_loss,
            "state": standing.state,
            "reason": standing.reason,
            **outlook.still_to_prove(standing),
            "hints_tried": outlook.hints_tried(standing),
            "live_after": next((change["after"] for change in changes if change["state"] == "live"), None),
            "changes": changes,
        }
