"""The number that an answer ends on. It describes the answer for the risk gate, and is never compared."""

import re
from decimal import Decimal

from gates.comparing.conclusions import Conclusion
from gates.comparing.fields import ANSWER_FIELDS, as_written, field_name
from gates.comparing.final_answer import Document, Final, Stated
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity
from gates.reading.numerals import NUMBER

_TAIL_CHARS = 600
_SIGNED = re.compile(rf"((?<![\w)])-)?\$?({NUMBER.pattern})", re.ASCII)
_HAS_WORD = re.compile(r"\w")


def _numbers(text: str) -> list[Decimal]:
    return [Decimal(sign + digits.replace(",", "")) for sign, digits in _SIGNED.findall(text)]


def _of_value(value: str) -> Decimal | None:
    value = plain(value[:_TAIL_CHARS])
    if found := quantity(value):
        return found.value
    return next(iter(_numbers(value.rpartition("=")[2])), None)


def closing_number(text: str, final: Final | None) -> Decimal | None:
    """The number in the final answer; or, in prose that has none, the last number of the last line."""
    match final:
        case Conclusion():
            return final.quantity.value
        case Stated(values):
            return _of_value(values[-1])
        case Document(dict() as fields):
            answers = (as_written(value) for key, value in fields.items() if field_name(key) in ANSWER_FIELDS)
            return _of_value(next(answers, None) or "")
        case None if "```" not in text and "\ndef " not in f"\n{text}" and "\nclass " not in f"\n{text}":
            lines = filter(_HAS_WORD.search, reversed(text[-_TAIL_CHARS:].splitlines()))
            return next(reversed(_numbers(next(lines, ""))), None)
    return None
