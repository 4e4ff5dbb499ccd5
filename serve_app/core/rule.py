"""A fitted policy: which cheap models to ask, whether to buy a hint, and when an answer is safe to serve.

Tuned weights store these types, and refer to signs by name: add fields and signs, and change none.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from msgspec import Struct, convert

from gates.base import Likeness
from serve_app.core.call import HintChoice

OWN = "own"
"""The sign that holds what an answer shows by itself, as log odds. Every other sign is from 0 to 1."""
_REPEAT_MARK = "#"


def seats_of(models: Sequence[str]) -> list[str]:
    """A name for each place in a pool: the model's own, and `model#2` where it is asked a second time."""
    turns = (models[: place + 1].count(model) for place, model in enumerate(models))
    return [m if turn == 1 else f"{m}{_REPEAT_MARK}{turn}" for m, turn in zip(models, turns, strict=True)]


def model_in(seat: str) -> str:
    return seat.partition(_REPEAT_MARK)[0]


def is_repeat(seat: str) -> bool:
    """A model that is asked again only gives an opinion, so that a receipt's model names one answer."""
    return seat.find(_REPEAT_MARK) > 0


def seat_of(hint: HintChoice) -> str:
    """The answer that a hint leads to is one more opinion, with a seat of its own: `#text 0.2`."""
    return f"{_REPEAT_MARK}{hint.form} {hint.share}"


def is_hinted(seat: str) -> bool:
    return seat.startswith(_REPEAT_MARK)


def hint_in(seat: str) -> HintChoice:
    form, _, share = seat.removeprefix(_REPEAT_MARK).partition(" ")
    return convert({"form": form, "share": share}, HintChoice, strict=False)


class Opinion(Struct, omit_defaults=True):
    """What a rule may know of one cheap answer. It holds no content."""

    features: dict[str, float] | None = None
    """None unless the gates passed it. A refused answer is never served, but still bears others out."""
    likeness: dict[str, Likeness] = {}
    """To each answer that came before it, by seat."""
    cost_usd: float = 0
    loss: int | None = 0
    """Only for fitting: 1 if it is worse than the strong model's, -1 if better, None if that is unknown."""


Opinions = Mapping[str, Opinion]
"""By seat. One that gave no answer is absent."""


def chance(log_odds: float) -> float:
    return 0.5 + math.tanh(log_odds / 2) / 2


class Logistic(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    bias: float = 0
    weights: dict[str, float] = {}

    def log_odds(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(self.weights.get(name, 0) * value for name, value in features.items())

    def at_worst(self, signs: Mapping[str, float]) -> float:
        """A sign that is missing counts for the most that it could, so fewer opinions never lower a risk."""
        return self.log_odds(signs) + sum(max(w, 0) for name, w in self.weights.items() if name not in signs)


def _likeness(opinions: Opinions, one: str, other: str) -> Likeness | None:
    return opinions[one].likeness.get(other) or opinions[other].likeness.get(one)


def signs_of(
    seat: str, asked: Collection[str], opinions: Opinions, own: Mapping[str, float]
) -> dict[str, float]:
    """How the other answers bear on one. `own` has the log odds of each answer that the gates passed."""
    signs = {OWN: own[seat]}
    others = sorted(other for other in asked if other != seat and other in opinions)
    heard = {other: like for other in others if (like := _likeness(opinions, seat, other))}
    for other, like in heard.items():
        doubt = chance(own[other]) if other in own else 1
        signs |= {
            f"agrees {other}": like.same is True,
            f"differs {other}": like.same is False,
            f"words {other}": like.words,
            f"numbers {other}": like.numbers,
            f"doubt {other}": doubt,
            f"agrees_in_doubt {other}": doubt * (like.same is True),
        }
    for one, other in combinations(heard, 2):
        if between := _likeness(opinions, one, other):
            signs[f"outvoted {one} {other}"] = bool(between.same and not heard[one].same)
    return signs


class Step(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    seat: str
    own: Logistic
    """The risk of its answer, by that answer's features alone."""
    threshold: float
    """Once this seat has been asked, the safest answer so far is served if its risk is no higher."""
    risks: dict[str, Logistic]
    """For each answer that could be served by then, over `signs_of`."""


class Ruling(NamedTuple):
    served: str | None
    asked: list[str]
    """The seats that it took to get there."""
    risks: dict[str, float]
    """Of each answer that could have been served, by then."""


class Rule(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    steps: tuple[Step, ...] = ()
    """With none, the pool is asked in its own order, and the first answer that passes the gates is served.

    The last may be a hint, for the pool's first model.
    """

    @property
    def hint(self) -> HintChoice | None:
        return hint_in(self.steps[-1].seat) if self.steps and is_hinted(self.steps[-1].seat) else None

    def order(self, pool: Collection[str]) -> list[str]:
        """The pool's seats that it asks."""
        seats = [step.seat for step in self.steps] or [seat for seat in pool if not is_repeat(seat)]
        return [seat for seat in seats if not is_hinted(seat)]

    def follow(self, opinions: Opinions, asked: Sequence[str] | None = None) -> Ruling:
        """`asked` is the rule's order as far as it has got, if that is not to its end."""
        if asked is None:
            asked = [step.seat for step in self.steps] or self.order(opinions)
        passed = {seat: o.features for seat in asked if (o := opinions.get(seat)) and o.features is not None}
        if not self.steps:
            served = next(iter(passed), None)
            return Ruling(served, list(asked[: asked.index(served) + 1] if served else asked), {})
        own = {s.seat: s.own.log_odds(passed[s.seat]) for s in self.steps if s.seat in passed}
        risks: dict[str, float] = {}
        for count, step in enumerate(self.steps[: len(asked)], 1):
            risks = {
                seat: chance(model.at_worst(signs_of(seat, asked[:count], opinions, own)))
                for seat, model in step.risks.items()
                if seat in passed
            }
            if risks and risks[safest := min(risks, key=risks.__getitem__)] <= step.threshold:
                return Ruling(safest, list(asked[:count]), risks)
        return Ruling(None, list(asked), risks)
