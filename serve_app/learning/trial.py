"""A trial: turning a log into graded pairs, by buying whatever the log lacks."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgspec

from serve_app.cascade.policy import Policy
from serve_app.config.settings import Settings
from serve_app.core.errors import UserError
from serve_app.core.usage import TYPICAL_OUTPUT_TOKENS, Usage
from serve_app.dialects.reading import vet_schemas
from serve_app.learning.buying.answers import Answers, Row
from serve_app.learning.buying.calls import DirectCalls
from serve_app.learning.buying.purchases import Purchases, key_of
from serve_app.learning.buying.verdicts import Case, Verdicts, price_of_verdicts
from serve_app.learning.logs import Log
from serve_app.learning.seating import Seating
from serve_app.providers.pairs import Pair, blaming_the_line, written

_WRITTEN_BY_A_TRIAL = "trial"
_JUDGES_INSTRUCTION_TOKENS = 200


class Quote(NamedTuple):
    """What is still to buy. Verdicts are an upper limit, since answers that plainly agree need none."""

    answers: Counter[str]
    answers_usd: float
    verdicts: int
    verdicts_usd: float


def _rows(log: Log, most: int | None) -> list[Row]:
    rows = (Row(entry, key_of(entry.request.body)) for entry in log)
    if most is None:
        return list(rows)
    # A random sample that a larger one contains, so that raising the limit wastes nothing.
    chosen = heapq.nsmallest(most, rows, key=lambda row: key_of(row.key, row.entry.place.line))
    return sorted(chosen, key=lambda row: row.entry.place)


async def _vet(rows: list[Row]) -> None:
    for row in rows:
        if row.entry.request.schemas:
            with blaming_the_line(*row.entry.place):
                await vet_schemas(row.entry.request)


class Trial:
    def __init__(
        self, settings: Settings, policy: Policy, log: Log, out: Path, max_requests: int | None
    ) -> None:
        self.purchases = Purchases(out)
        if out.exists() and out.stat().st_size and not self.purchases.get(_WRITTEN_BY_A_TRIAL):
            raise UserError(f"--out would overwrite {out}, which no trial wrote")
        self.rows = _rows(log, max_requests)
        asyncio.run(_vet(self.rows))
        self.answers = Answers(policy, self.purchases)
        self._policy, self._out = policy, out
        seating, seats = Seating(settings), list(policy.pool)
        self._verdicts = Verdicts(policy, self.purchases, lambda pair: seating.seated(pair, seats).values())

    def reused(self) -> int:
        return sum(bool(self.answers.logged(row, seat)) for row in self.rows for seat in self.answers.seats)

    def _pairs(self) -> Iterator[Pair]:
        return filter(None, map(self.answers.pair, self.rows))

    def quote(self) -> Quote:
        answers: Counter[str] = Counter()
        answers_usd = 0.0
        for row, seats in self.answers.missing(self.rows):
            logged = row.entry.usage(TYPICAL_OUTPUT_TOKENS)
            usage = Usage(logged.input_tokens, logged.output_tokens)  # Nothing of it is cached any longer.
            answers.update(seat.model.name for seat in seats)
            answers_usd += sum(seat.model.prices.cost_usd(usage) for seat in seats)
        return Quote(answers, answers_usd, *self._verdicts_quote())

    def _verdicts_quote(self) -> tuple[int, float]:
        known: list[Case] = []
        tokens: dict[str, int] = {}  # Equal requests need a verdict each if their logged answers differ.
        for row in self.rows:
            if self.answers.is_complete(row) and (pair := self.answers.pair(row)):
                known += self._verdicts.missing(pair)
            else:
                usage = row.entry.usage(TYPICAL_OUTPUT_TOKENS)
                question = _JUDGES_INSTRUCTION_TOKENS + usage.input_tokens + 2 * usage.visible_tokens
                tokens[key_of(row.key, row.entry.answer)] = question
        to_come = len(tokens) * len(self._policy.pool)
        to_come_usd = price_of_verdicts(
            self._policy.judge, to_come, sum(tokens.values()) / (len(tokens) or 1)
        )
        return len(known) + to_come, self._verdicts.price_usd(known) + to_come_usd

    async def buy_verdicts(self, calls: DirectCalls, on_progress: Callable[[int, int], None]) -> None:
        missing = [case for pair in self._pairs() for case in self._verdicts.missing(pair)]
        await self._verdicts.buy(missing, calls, on_progress)

    def write(self) -> int:
        """Writes every pair that has both answers, and returns how many. The file is never seen half written."""
        self.purchases.keep(_WRITTEN_BY_A_TRIAL, True)
        partial, count = self._out.with_name(f".{uuid4().hex}{self._out.suffix}"), 0
        try:
            with written(partial) as file:
                for pair in self._pairs():
                    file.write(msgspec.json.encode(self._verdicts.filled_in(pair)) + b"\n")
                    count += 1
            if count:
                partial.replace(self._out)
        finally:
            partial.unlink(missing_ok=True)
        return count
