"""Compares two answers by what each comes to."""

from gates.base import Answer
from gates.comparing.conclusions import Conclusion, same_conclusions
from gates.comparing.fields import same_calls, same_documents
from gates.comparing.final_answer import Calls, Document, Final, Stated, final_answer
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity, same_quantities
from gates.comparing.values import MAX_VALUE_CHARS, choice, same_values


def _bears_out(conclusion: Conclusion, value: str) -> bool | None:
    if len(value) > MAX_VALUE_CHARS:
        return None
    if stated := quantity(plain(value)):
        verdict = same_quantities(conclusion.quantity, stated)
        # The sentence may have a unit that is not a known one: "5 volts" is not "5 amps".
        lacks_unit = stated.unit[:1].isalpha() and not conclusion.quantity.unit
        return None if verdict and lacks_unit and f" {stated.unit}" not in conclusion.sentence else verdict
    return None if conclusion.working else same_values(conclusion.sentence, value)


def _same_finals(one: Final | None, other: Final | None) -> bool | None:
    match one, other:
        case Calls(mine), Calls(theirs):
            return same_calls(mine, theirs)
        case Document(first), Document(second):
            return same_documents(first, second)
        case Stated([first]), Stated([second]):
            return same_values(first, second)
        case (Stated([letter]), Stated(letters)) | (Stated(letters), Stated([letter])):
            # One answer shows that one letter was asked for. The other must open and close on the same.
            is_settled = choice(letter) and all(map(choice, letters)) and letters[0] == letters[-1]
            return same_values(letter, letters[-1]) if is_settled else None
        case Stated(first), Stated(second):
            return first == second or None
        case (Conclusion() as conclusion, Stated([value])) | (Stated([value]), Conclusion() as conclusion):
            return _bears_out(conclusion, value)
        case Conclusion() as first, Conclusion() as second:
            if first.working and second.working:
                return same_conclusions(first, second)
            return same_values(first.sentence, second.sentence)
    return None


def compare(one: Answer, other: Answer, first: Final | None, second: Final | None) -> bool | None:
    """`agree`, for a caller that has the final answers already."""
    if bool(one.tool_calls) != bool(other.tool_calls):
        return False
    if one.tool_calls == other.tool_calls and (one.tool_calls or one.text.strip() == other.text.strip()):
        return True
    try:
        return _same_finals(first, second)
    except (ArithmeticError, RecursionError):
        return None


def agree(one: Answer, other: Answer, field: str | None = None) -> bool | None:
    """Whether two answers come to the same thing; None if that cannot be told. `field` is a path into JSON."""
    return compare(one, other, final_answer(one, field), final_answer(other, field))
