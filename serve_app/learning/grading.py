"""Whether recorded answers are right. Only measuring and fitting may ask; routing never does."""

from typing import NamedTuple

from gates.base import Answer
from gates.comparing import agree, is_comparable
from serve_app.dialects.chat.reply import read_choice
from serve_app.providers.pairs import Pair, Recorded
from serve_app.providers.recorded import play


class Grades(NamedTuple):
    cheap: bool
    strong: bool
    labelled: bool
    """If not, the strong answer is taken to be right."""


def answer_of(recorded: Recorded) -> Answer:
    return read_choice(play(recorded)["choices"][0])


def _reference(pair: Pair) -> Answer | None:
    return Answer(str(pair.reference)) if isinstance(pair.reference, str | int | float) else None


def matches(pair: Pair, answer: Answer, field: str | None) -> bool | None:
    """Whether an answer without a label comes to the reference, or else to the strong answer."""
    if (reference := _reference(pair)) and (found := agree(answer, reference)) is not None:
        return found
    return agree(answer, answer_of(pair.strong), field)


def grade(pair: Pair, field: str | None) -> Grades | None:
    """None if there is no label and the answers cannot be compared."""
    if pair.cheap.correct is not None and pair.strong.correct is not None:
        return Grades(pair.cheap.correct, pair.strong.correct, labelled=True)
    if not (pair.cheap.has_answer and pair.strong.has_answer):
        return None
    cheap, strong = answer_of(pair.cheap), answer_of(pair.strong)
    if (reference := _reference(pair)) and (strong_right := agree(strong, reference)) is not None:
        return Grades(bool(agree(cheap, reference)), strong_right, labelled=True)
    # A cheap answer with no final answer is wrong wherever the strong one has one.
    comparable = is_comparable(strong, field)
    return Grades(bool(agree(cheap, strong, field)), True, labelled=False) if comparable else None
