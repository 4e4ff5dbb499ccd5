"""Numbers as people write them."""

import re
from decimal import Decimal

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3}){1,10}+(?!\d)|\d++)(?:\.\d++)?|(?<![\w.])\.\d++", re.ASCII)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: Decimal(value) for value, word in enumerate(_SMALL.split())}
_WORD = re.compile(rf"\b(?:{'|'.join(_WORDS)})\b")


def written(text: str) -> list[Decimal]:
    """The numbers written in digits, in order and without signs."""
    return [Decimal(digits.replace(",", "")) for digits in NUMBER.findall(text)]


def spelled(text: str) -> list[Decimal]:
    return [_WORDS[word] for word in _WORD.findall(text.lower())]
