"""Running the loop in a Router. Standings live in the ledger, so all Routers follow one, through restarts."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager

from serve_app.cascade.policy import Policy
from serve_app.core.errors import log
from serve_app.core.intervals import wilson
from serve_app.core.standing import Example, Fit, Standing
from serve_app.learning.loop import Loop, first_standing
from serve_app.ledger import standings
from serve_app.ledger.feedback import Feedback, feedback_by_side
from serve_app.ledger.standings import Place, StandingRow
from serve_app.ledger.store import Store
from serve_app.ledger.totals import DAY_S

Fitter = Callable[[list[Example], list[str], float], Awaitable[Fit]]
"""Runs `fit_rule` somewhere that holds up no request."""

_DueFit = tuple[Place, int, list[Example], list[str]]

_INTERVAL_S = 0.5
_FEEDBACK_INTERVAL_S = 5
_STALE_S = 10
_CHANGED = "a model, a gate, the mode or the limit changed"
_LEAST_COMPLAINTS = 5
_ANSWERS_PER_COMPLAINT = 100
"""Taken of strong answers, until there are enough of them to show fewer complaints."""


def _single_out_cheap_answers(sides: Mapping[str, Feedback] | None) -> bool:
    if not sides or (cheap := sides["cheap"]).bad < _LEAST_COMPLAINTS:
        return False
    strong = sides["strong"]
    return wilson(cheap.bad, cheap.answers)[0] > max(
        strong.bad / (strong.answers or 1), 1 / (strong.answers + _ANSWERS_PER_COMPLAINT)
    )


class StandingKeeper:
    def __init__(self, store: Store, policies: Mapping[str, Policy], fitter: Fitter) -> None:
        self._store = store
        self._fitter = fitter
        self._policies = {Place(kind, p.terms): p for kind, p in policies.items() if p.is_watched}
        self.standings: dict[str, Standing] = {
            p.kind: first_standing(p.settings) for p in self._policies.values()
        }
        """By kind, as last read. Until the ledger has answered, nothing is proven."""
        self._versions: dict[Place, int] = {}
        self._synced_at = self._feedback_at = -_STALE_S - _FEEDBACK_INTERVAL_S + 0.0
        self._is_failing = False
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def is_current(self) -> bool:
        return time.monotonic() - self._synced_at < _STALE_S

    async def start(self) -> None:
        if self._policies:
            await self._sync()
            self._tasks.add(asyncio.create_task(self._keep_syncing()))

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _keep_syncing(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL_S)
            await self._sync()

    async def _sync(self) -> None:
        try:
            due = await asyncio.to_thread(self._round)
        except Exception as error:
            if not self._is_failing:
                log.error("The kinds' standings cannot be read, so each stays as it is: %r", error)
            self._is_failing = True
            return
        self._is_failing, self._synced_at = False, time.monotonic()
        for fit in due:
            self._tasks.add(task := asyncio.create_task(self._fit(*fit)))
            task.add_done_callback(self._tasks.discard)

    def _round(self) -> list[_DueFit]:
        """Returns the fits that this Router has claimed."""
        self._store.open()
        with self._store.engine.connect() as connection:
            waiting = standings.with_new_examples(connection, self._policies)
        for place in self._policies.keys() - self._versions.keys():
            self._create(place)
        for place in waiting & self._policies.keys():
            self._count_new_examples(place)
        if time.monotonic() > self._feedback_at + _FEEDBACK_INTERVAL_S:
            self._hear_complaints()
        self._read()
        return [fit for place in self._policies if (fit := self._claim_fit(place))]

    @contextmanager
    def _changing(self, place: Place) -> Iterator[tuple[Loop, StandingRow]]:
        with self._store.writing() as connection:
            standing = (row := StandingRow(connection, place)).read(lock=True)
            assert standing is not None
            yield (loop := Loop(standing, self._policies[place].settings)), row
            row.write(standing)
            for change in loop.changes:
                row.record_change(*change)

    def _create(self, place: Place) -> None:
        with self._store.writing() as connection:
            row = StandingRow(connection, place)
            reason = [_CHANGED] * bool(last_terms := row.last_terms())
            row.create(first_standing(self._policies[place].settings, *reason))
            if last_terms and row.last_terms() != place.terms and (earlier := row.read()):
                row.record_change(earlier.state, "its earlier settings are back, and so is their evidence")

    def _count_new_examples(self, place: Place) -> None:
        with self._changing(place) as (loop, row):
            counted, dropped = [], []
            for request_id, example in row.new_examples(loop.standing.counted_after).items():
                if loop.observe(example):
                    counted.append((request_id, loop.standing.examples, example))
                else:
                    dropped.append(request_id)
            row.number_examples(counted, dropped)

    def _hear_complaints(self) -> None:
        yesterday = (time.time() // DAY_S - 1) * DAY_S
        with self._store.engine.connect() as connection:
            feedback = feedback_by_side(connection, yesterday)
        for place in self._policies:
            if (heard := _single_out_cheap_answers(feedback.get(place.kind))) != self.standings[
                place.kind
            ].has_complaints:
                with self._changing(place) as (loop, _):
                    loop.hear_complaints(heard)
        self._feedback_at = time.monotonic()

    def _read(self) -> None:
        with self._store.engine.connect() as connection:
            for place, version in standings.versions(connection, self._policies).items():
                is_news = place in self._policies and version != self._versions.get(place)
                if is_news and (standing := StandingRow(connection, place).read()):
                    self.standings[place.kind], self._versions[place] = standing, version

    def _claim_fit(self, place: Place) -> _DueFit | None:
        settings = self._policies[place].settings
        if not Loop(self.standings[place.kind], settings).examples_to_fit():
            return None
        with self._store.writing() as connection:
            standing = (row := StandingRow(connection, place)).read(lock=True)
            if (
                standing
                and (count := (loop := Loop(standing, settings)).examples_to_fit())
                and row.claim_fit()
            ):
                return place, standing.fit_after, row.latest_examples(count), loop.seats_to_fit()
        return None

    async def _fit(self, place: Place, fit_after: int, examples: list[Example], seats: list[str]) -> None:
        def adopt(fit: Fit) -> None:
            with self._changing(place) as (loop, row):
                if loop.standing.fit_after == fit_after:  # Or else the evidence was started afresh meanwhile.
                    loop.adopt(fit)
                row.release_fit()

        try:
            max_loss = self._policies[place].settings.max_loss
            await asyncio.to_thread(adopt, await self._fitter(examples, seats, max_loss))
        except Exception as error:
            log.error("A fit for the kind `%s` failed, and will be tried again: %r", place.kind, error)
