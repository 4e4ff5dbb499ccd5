"""Compares two short values: choices, quantities, dates, formulas, lists and names."""

import re
from collections.abc import Iterable

from gates.comparing.maths import same_formulas
from gates.comparing.moments import is_moment, same_moments
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity, same_quantities

MAX_VALUE_CHARS = 4000
_MAX_ITEMS = 4
_CHOICE = re.compile(r"(?:[Oo]ption )?(?:([A-Z])|\(([A-Za-z])\)|\(?([A-J])\)(?:[:,]? (?P<gloss>.*))?)")
_ANOTHER_CHOICE = re.compile(r"\b[A-J]\)|^(?:and |or |but |is (?:not|wrong|incorrect)|[A-J]$)")
_CAPITALISED = re.compile(r"[^\W\d_](?:[a-zß-ÿ\u0430-\u044f]{2,}\b|[a-z] )")
_WORD = re.compile(r"[^\W\d_]{2}")
_WORDS_AND_INDENTS = re.compile(r"\S+|\n[ \t]*")
_SIGNS_AND_LINES = re.compile(r"\w+|\S|\n")
_NAMED = re.compile(r"([A-Za-z]) ?= ?([^=,]+)")
_TUPLE = re.compile(r"([(\[])([^()\[\]]{3,60})([)\]])")
_LETTER = re.compile(r"[^\W\d_]")
_MAY_BE_A_SET = re.compile(r", |^\{")
_DIGITS = re.compile(r"-?\d+")
# Scripts from Thai onwards put no spaces between words, so a long run may be a sentence.
_LABEL = re.compile(r"[!-\u0dff]{1,200}|\S{1,4}")
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}


def all_same(verdicts: Iterable[bool | None]) -> bool | None:
    """Different if any part is, and the same only if every part is."""
    found: bool | None = True
    for verdict in verdicts:
        if verdict is False:
            return False
        found = found and verdict
    return found


def choice(text: str) -> str | None:
    """The letter of `B`, `(b)` or `(B) Paris`. `J. K. Rowling` has none."""
    found = _CHOICE.fullmatch(text)
    if not found or _ANOTHER_CHOICE.search(found["gloss"] or ""):
        return None
    return (found[1] or found[2] or found[3]).upper()


def is_label(text: str) -> bool:
    """Whether the text is one word, id or address, and so cannot be another wording of something."""
    return bool(_LABEL.fullmatch(text)) and len(text.split()) == 1


def _tokens(text: str) -> list[str]:
    """Spaces count only among words. A first word's capital does not, but that of `Mb` or `MW` does."""
    if text.lower() in _YES_OR_NO:
        return [text.lower()]
    if _CAPITALISED.match(text):
        text = text[0].lower() + text[1:]
    return (_WORDS_AND_INDENTS if _WORD.search(text) else _SIGNS_AND_LINES).findall(text.replace("\r", ""))


def _same_tuples(one: str, other: str) -> bool | None:
    """Of points and intervals, item by item."""
    first, second = _TUPLE.fullmatch(one), _TUPLE.fullmatch(other)
    if not first or not second or first.group(1, 3) != second.group(1, 3):
        return None
    mine, theirs = ([item.strip() for item in found[2].split(",")] for found in (first, second))
    return all_same(map(_same_plain, mine, theirs)) if 1 < len(mine) == len(theirs) <= _MAX_ITEMS else None


def _same_digits(one: str, other: str) -> bool | None:
    """Of texts without letters. The same digits with other signs between them may be another format."""
    if "".join(_DIGITS.findall(one)) == "".join(_DIGITS.findall(other)):
        return None
    is_reordered = sorted(_tokens(one)) == sorted(_tokens(other)) and all(
        map(_MAY_BE_A_SET.search, (one, other))
    )
    is_arithmetic = any(sign in one + other for sign in "+*^√")
    return None if is_reordered or is_arithmetic else False


def _same_words(one: str, other: str) -> bool | None:
    first, second = one.casefold().rstrip("!"), other.casefold().rstrip("!")
    if first in _YES_OR_NO and second in _YES_OR_NO:
        return None if _YES_OR_NO[first] == _YES_OR_NO[second] else False
    is_plain = is_label(one) and is_label(other) and not re.search(r"[\\^(]", one + other)
    return False if is_plain and first != second else None


def _same_plain(one: str, other: str) -> bool | None:
    if _tokens(one) == _tokens(other):
        return True
    letters = choice(one), choice(other)
    if all(letters):
        return letters[0] == letters[1]
    if is_moment(one) and is_moment(other):
        return same_moments(one, other)
    first, second = quantity(one), quantity(other)
    if first and second:
        is_share_and_number = {first.unit, second.unit} == {"%", ""} and first.value == second.value
        return None if is_share_and_number else same_quantities(first, second)
    formulas = (f"{q.value:f}" if q and not q.unit else text for q, text in ((first, one), (second, other)))
    for compare, texts in ((same_formulas, formulas), (_same_tuples, (one, other))):
        if (verdict := compare(*texts)) is not None:
            return verdict
    match bool(_LETTER.search(one)), bool(_LETTER.search(other)):
        case True, True if not (first or second or any(letters)):
            return _same_words(one, other)
        case False, False if "/" not in one + other:
            return _same_digits(one, other)
    return None


def same_values(one: str, other: str) -> bool | None:
    if max(len(one), len(other)) > MAX_VALUE_CHARS:
        return one == other or None
    one, other = plain(one), plain(other)
    if not one or not other:
        return None
    # `x = 5` is 5, but it is not `y = 5`.
    first, second = _NAMED.fullmatch(one), _NAMED.fullmatch(other)
    if first and second and first[1] != second[1]:
        return None
    return _same_plain(first[2] if first else one, second[2] if second else other)
