"""How recorded answers compare with the strong model's. Only measuring and fitting may ask; routing never does."""

from typing import Literal, NamedTuple

import msgspec

from gates.base import Answer
from gates.comparing import agree
from gates.running.chain import without_thinking
from serve_app.dialects.chat.reply import read_choice
from serve_app.providers.pairs import Pair, Recorded
from serve_app.providers.recorded import play


class Compared(NamedTuple):
    loss: int | None
    basis: Literal["labels", "verdict", "same", "differ"] | None

    @property
    def lacks_verdict(self) -> bool:
        """Whether the gateway would have asked its judge."""
        return self.basis in ("differ", None)


class Grades(NamedTuple):
    """Whether each answer is right. Under a verdict, right is "not the worse of the two"."""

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


def _label(pair: Pair, recorded: Recorded, field: str | None) -> bool | None:
    if recorded.correct is not None or not recorded.has_answer or pair.reference in (None, ""):
        return recorded.correct
    answer = without_thinking(answer_of(recorded))
    reference = _reference(pair, answer)
    found = agree(answer, reference, field)
    return agree(answer, reference) if found is None and field else found


def _same(one: Recorded, other: Recorded, field: str | None) -> bool | None:
    if not (one.has_answer and other.has_answer):
        return None
    return agree(without_thinking(answer_of(one)), without_thinking(answer_of(other)), field)


def _verdict(pair: Pair, answer: Recorded) -> int | None:
    if answer.loss is None and pair.judge and answer is pair.cheap:
        return pair.judge.loss()
    return answer.loss


def compare(pair: Pair, field: str | None, answer: Recorded | None = None) -> Compared:
    """The loss of `answer`, which is the pair's cheap one unless given, and what it rests on."""
    answer = answer or pair.cheap
    own, strong = _label(pair, answer, field), _label(pair, pair.strong, field)
    if own is not None and strong is not None:
        return Compared(strong - own, "labels")
    same, verdict = _same(answer, pair.strong, field), _verdict(pair, answer)
    if same and not verdict:
        return Compared(0, "same")
    if verdict is not None:
        return Compared(verdict, "verdict")
    if answer is not pair.cheap and _same(answer, pair.cheap, field):
        first = compare(pair, field)
        if not first.lacks_verdict:
            return first
    if same is None:
        return Compared(None, None)
    # A label on one side is often a user's feedback, given without seeing the other answer.
    # It can clear an answer that differs, but never earns it credit to set against real losses.
    return Compared(0 if own or strong is False else 1, "differ")


def loss_of(pair: Pair, field: str | None, answer: Recorded | None = None) -> int | None:
    """1 if the cheap answer (or this sample) is worse than the strong one, -1 if better, None if unknown."""
    return compare(pair, field, answer).loss


def grade(pair: Pair, field: str | None, answer: Recorded | None = None) -> Grades | None:
    """Each side by its label, or else the reference, or else the other side. None if nothing grades the cheap one."""
    answer = answer or pair.cheap
    cheap, strong = _label(pair, answer, field), _label(pair, pair.strong, field)
    if cheap is not None and strong is not None:
        return Grades(cheap, strong, labelled=True)
    loss, basis = compare(pair, field, answer)
    if basis == "same":
        label = strong if cheap is None else cheap
        return Grades(label is not False, label is not False, labelled=label is not None)
    if basis == "differ":
        return Grades(bool(cheap), not cheap and strong is not False, labelled=bool(cheap or strong))
    if loss is None:
        return None if cheap is None else Grades(cheap, True, labelled=False)
    if loss == 0 and False in (cheap, strong):
        return Grades(False, False, labelled=False)
    return Grades(loss < 1, loss > -1, labelled=False)
