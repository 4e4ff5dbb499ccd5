"""Quick ways through a text, which all the features share."""

import re
from collections.abc import Set
from decimal import Decimal

from gates.base import Answer
from gates.reading import numerals

Feature = tuple[str, float]

_MAX_CHARS = 4000
_WORD = re.compile(r"[^\W\d_]{3,}")
_ASCII_WORD = re.compile(r"[a-zA-Z]{3,}")
_DIGIT_RUN = re.compile(r"[0-9][0-9.,]*")
_BARE_FRACTION = re.compile(r"\.(?<![0-9]\.)[0-9]")


def all_text(answer: Answer) -> str:
    return answer.text + "".join(f"\n{call.name} {call.arguments}" for call in answer.tool_calls)


def ends(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else f"{text[:half]}\n{text[-half:]}"


def share(part: int, whole: int) -> float:
    return part / whole if whole else 0


def overlap(one: Set[object], other: Set[object]) -> float:
    return share(len(one & other), len(one | other))


def words_in(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def numbers_in(text: str) -> list[Decimal]:
    """`numerals.written`, spared the words, which take most of its time. `.5` needs what precedes it."""
    return numerals.written(text if _BARE_FRACTION.search(text) else " ".join(_DIGIT_RUN.findall(text)))
