"""Which recorded answer is whose. A pair names its models as their providers do, and a config as it likes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from serve_app.config.settings import Settings
from serve_app.core.rule import is_repeat, model_in, seats_of
from serve_app.providers.pairs import Pair, Recorded


def _bare(model: str) -> str:
    return model.rpartition("/")[2].lower()


def _unclaimed(answers: Iterable[Recorded], seated: dict[str, Recorded]) -> list[Recorded]:
    return [answer for answer in answers if all(answer is not taken for taken in seated.values())]


class Offer(NamedTuple):
    """The pool that some pairs could fill."""

    models: list[str]
    strangers: list[str]
    """Recorded models that the config lacks."""


class Seating:
    def __init__(self, settings: Settings) -> None:
        self._known_as = {name: {_bare(name), _bare(m.model)} for name, m in settings.models.items()}

    def _named(self, recorded: str) -> list[str]:
        return [name for name, known_as in self._known_as.items() if _bare(recorded) in known_as]

    def seated(self, pair: Pair, pool: Sequence[str]) -> dict[str, Recorded]:
        """By seat. `cheap` stands for the first model that no answer names, and a repeat takes a spare sample."""
        answers = [pair.cheap, *pair.cheap.samples]
        seated: dict[str, Recorded] = {}
        firsts = [seat for seat in pool if not is_repeat(seat)]
        for seat in firsts:
            if own := [a for a in _unclaimed(answers, seated) if seat in self._named(a.model)]:
                seated[seat] = own[0]
        unnamed = [seat for seat in firsts if seat not in seated]
        seated |= zip(unnamed, _unclaimed([pair.cheap], seated), strict=False)
        for seat in filter(is_repeat, pool):
            if first := seated.get(model_in(seat)):
                spare = _unclaimed(pair.cheap.samples, seated)
                again = [a for a in spare if _bare(a.model) == _bare(first.model)]
                seated |= zip([seat], again or [a for a in spare if not self._named(a.model)], strict=False)
        return {seat: seated[seat] for seat in pool if seat in seated}

    def offer(self, pairs: Iterable[Pair], models: Sequence[str], strong: str) -> Offer:
        """`models`, and then whoever else answered at least half of the pairs."""
        rows, seats = 0, seats_of(models)
        others: Counter[tuple[str, int]] = Counter()
        for pair in pairs:
            rows += 1
            seated = self.seated(pair, seats)
            seat_of = {_bare(answer.model): model_in(seat) for seat, answer in seated.items()}
            names = [
                seat_of.get(_bare(answer.model)) or next(iter(self._named(answer.model)), answer.model)
                for answer in _unclaimed([pair.cheap, *pair.cheap.samples], seated)
            ]
            others.update((name, names[:place].count(name)) for place, name in enumerate(names))
        usual = [name for (name, _), count in others.items() if 2 * count >= rows and name != strong]
        known = [name for name in usual if name in self._known_as]
        return Offer([*models, *known], [name for name in usual if name not in known])
