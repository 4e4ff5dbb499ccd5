"""The answers that a trial needs: found in the log, bought earlier, or still to buy."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from serve_app.cascade.policy import Policy
from serve_app.cascade.run import REPEAT_TEMPERATURE
from serve_app.core.rule import is_repeat
from serve_app.dialects.base import pick
from serve_app.learning.buying.calls import DirectCalls
from serve_app.learning.buying.purchases import Purchases, key_of
from serve_app.learning.logs.entry import Entry
from serve_app.learning.paired import recorded_from
from serve_app.providers.model import Model
from serve_app.providers.pairs import Pair, Recorded

_SNAPSHOT_DATE = re.compile(r"[-@]\d{4}-?\d{2}-?\d{2}$")


def is_model(logged_name: str, model: Model) -> bool:
    """Logs may put a provider before the name, and replies the date of a snapshot after it."""
    logged = logged_name.lower().rpartition("/")[2]
    own = {
        name.lower().rpartition("/")[2] for name in (model.settings.model, model.settings.base_model) if name
    }
    return logged in own or _SNAPSHOT_DATE.sub("", logged) in own


class Seat(NamedTuple):
    """One answer that each pair has."""

    model: Model
    is_repeat: bool
    """Whether it is a further sample of a model that has answered already."""
    temperature: float | None
    key: str


def _seats(policy: Policy) -> Iterator[Seat]:
    """The first cheap answer comes first, since without it the others are not worth buying."""
    own_temperature = policy.sampling.temperature if policy.sampling else None
    for_gates = [(model, own_temperature if model is policy.cheap else None) for model in policy.samplers]
    pool = [(model, REPEAT_TEMPERATURE if is_repeat(seat) else None) for seat, model in policy.pool.items()]
    taken: Counter[str] = Counter()
    for model, temperature in (pool[0], (policy.strong, None), *for_gates, *pool[1:]):
        earlier = taken[model.name]
        taken[model.name] += 1
        key = key_of(model.name, model.settings.model, model.settings.params, earlier, temperature)
        yield Seat(model, earlier > 0, temperature, key)


class Row(NamedTuple):
    entry: Entry
    key: str
    """The same for equal requests, which are asked once."""


class Answers:
    def __init__(self, policy: Policy, purchases: Purchases) -> None:
        self.seats = list(_seats(policy))
        self.failures: Counter[str] = Counter()
        self._purchases = purchases
        self._owners_by_name: dict[str, set[Model]] = {}

    def _owners(self, logged_name: str) -> set[Model]:
        """Two of the kind's may be one model with different `params`, and a log cannot say which answered."""
        if logged_name not in self._owners_by_name:
            self._owners_by_name[logged_name] = {
                s.model for s in self.seats if is_model(logged_name, s.model)
            }
        return self._owners_by_name[logged_name]

    def logged(self, row: Row, seat: Seat) -> Recorded | None:
        for answer in () if seat.is_repeat else (row.entry.answer, *row.entry.other_answers):
            if answer.has_answer and self._owners(answer.model) == {seat.model}:
                # A logged verdict may have been against another strong answer.
                return msgspec.structs.replace(answer, model=seat.model.settings.model, loss=None, samples=[])
        return None

    def _found(self, row: Row, seat: Seat) -> Recorded | None:
        bought = self._purchases.get(row.key + seat.key)
        return self.logged(row, seat) or (bought and msgspec.convert(bought, Recorded))

    def is_complete(self, row: Row) -> bool:
        return all(self._found(row, seat) for seat in self.seats)

    def missing(self, rows: list[Row]) -> list[tuple[Row, list[Seat]]]:
        wanted: dict[str, tuple[Row, list[Seat]]] = {}
        for row in rows:
            if seats := [seat for seat in self.seats if not self._found(row, seat)]:
                earlier = wanted.get(row.key, (row, []))[1]
                wanted[row.key] = row, [seat for seat in self.seats if seat in seats or seat in earlier]
        return list(wanted.values())

    def pair(self, row: Row) -> Pair | None:
        cheap, strong, *samples = (self._found(row, seat) for seat in self.seats)
        if not (cheap and strong):
            return None
        entry, body = row.entry, row.entry.request.body
        cheap.samples = [sample for sample in samples if sample]
        return Pair(
            id=entry.id if isinstance(entry.id, str | int) else f"line-{entry.place.line}",
            messages=body["messages"],
            tests=entry.request.view.tests,
            reference=entry.reference,
            cheap=cheap,
            strong=strong,
            **pick(body, "tools", "tool_choice", "response_format"),
        )

    async def buy(self, rows: list[Row], calls: DirectCalls, on_progress: Callable[[int, int], None]) -> None:
        wanted, done = self.missing(rows), 0

        async def buy_row(row_and_seats: tuple[Row, list[Seat]]) -> None:
            nonlocal done
            row, seats = row_and_seats
            for seat in seats:
                if not await self._buy_one(row, seat, calls) and seat in self.seats[:2]:
                    break
            on_progress(done := done + 1, len(wanted))

        await calls.each(wanted, buy_row)

    async def _buy_one(self, row: Row, seat: Seat, calls: DirectCalls) -> bool:
        failed = f"{row.key}{seat.key} failed"
        has_failed = bool(self._purchases.get(failed))
        draft = await calls.ask(row.entry.request, seat.model, seat.temperature, has_failed=has_failed)
        if not draft.failure:
            answer = recorded_from(draft)
        elif draft.failure.fault == "generation" and seat is not self.seats[1]:
            # The provider threw the cheap answer away. Leaving the row out would flatter the model.
            answer = Recorded(seat.model.settings.model, text="")
        else:
            self.failures[f"`{seat.model.name}` gave no answer ({draft.failure.code})"] += 1
            self._purchases.keep(failed, True)
            return False
        self._purchases.keep(row.key + seat.key, msgspec.to_builtins(answer))
        return True
