"""Whether recorded answers are right. Only measuring and fitting may ask; routing never does."""

from typing import NamedTuple

import msgspec

from gates.base import Answer
from gates.comparing import agree, is_comparable
from serve_app.dialects.chat.reply import read_choice
from serve_app.providers.pairs import Pair, Recorded
from serve_app.providers.recorded import play


class Grades(NamedTuple):
    cheap: bool
    strong: bool
    labelled: bool
    """If not, one of the two rests on an assumption: most often, that the strong answer is right."""


def answer_of(recorded: Recorded) -> Answer:
    return read_choice(play(recorded)["choices"][0])


def _reference(pair: Pair, answer: Answer) -> Answer:
    """Text is itself. Anything else is JSON: calls or a call's arguments, if the answer is calls."""
    reference = pair.reference
    if answer.tool_calls and isinstance(reference, dict | list):
        listed = reference if isinstance(reference, list) else [reference]
        name = answer.tool_calls[0].name
        return answer_of(
            Recorded(tool_calls=[c if _is_call(c) else {"name": name, "arguments": c} for c in listed])
        )
    return Answer(reference if isinstance(reference, str) else msgspec.json.encode(reference).decode())


def _is_call(value: object) -> bool:
    match value:
        case {"name": str(), "arguments": _} | {"function": {"name": str()}}:
            return True
    return False


def _by_reference(pair: Pair, answer: Answer, field: str | None) -> bool | None:
    if pair.reference in (None, ""):
        return None
    reference = _reference(pair, answer)
    found = agree(answer, reference, field)
    return agree(answer, reference) if found is None and field else found


def matches(pair: Pair, answer: Answer, field: str | None) -> bool | None:
    """Whether an answer without a label comes to the reference, or else to the strong answer."""
    if (found := _by_reference(pair, answer, field)) is not None:
        return found
    same = agree(answer, answer_of(pair.strong), field)
    return same and pair.strong.correct is not False


def _known(pair: Pair, recorded: Recorded, field: str | None) -> bool | None:
    if recorded.correct is not None or not recorded.has_answer:
        return recorded.correct
    return _by_reference(pair, answer_of(recorded), field)


def grade(pair: Pair, field: str | None) -> Grades | None:
    """Each side by its label, or else the reference, or else the other side. None if nothing grades the cheap one."""
    cheap, strong = _known(pair, pair.cheap, field), _known(pair, pair.strong, field)
    if cheap is not None and strong is not None:
        return Grades(cheap, strong, labelled=True)
    if not (pair.cheap.has_answer and pair.strong.has_answer):
        return None if cheap is None else Grades(cheap, True, labelled=False)
    strong_answer = answer_of(pair.strong)
    same = agree(answer_of(pair.cheap), strong_answer, field)
    if cheap is not None:
        if same or (cheap and same is False):
            return Grades(cheap, cheap and bool(same), labelled=True)
        return Grades(cheap, True, labelled=False)
    # A cheap answer with no final answer is wrong wherever the strong one has one.
    if same is None and not is_comparable(strong_answer, field):
        return None
    if strong is None:
        return Grades(bool(same), True, labelled=False)
    return Grades(strong and bool(same), strong, labelled=strong or bool(same))


def loss_of(pair: Pair, field: str | None) -> int | None:
    """The cheap answer's loss: by labels, or else by a recorded verdict, or else because both come to the same."""
    if (grades := grade(pair, field)) and grades.labelled:
        return grades.strong - grades.cheap
    if pair.cheap.loss is not None:
        return pair.cheap.loss
    return None if grades is None else grades.strong - grades.cheap
