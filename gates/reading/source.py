"""Looking whole values up in a text, in time that grows with the text plus the values."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

import regex

from gates.reading import numerals

# Tool results reach a prompt as JSON text, with its escapes.
_ESCAPE = re.compile(r'(?:\\u[0-9a-fA-F]{4})++|\\[nrt"/]')
_QUOTE = regex.compile(r"[\p{Quotation_Mark}`\N{ACUTE ACCENT}\N{MODIFIER LETTER APOSTROPHE}\N{PRIME}]")
_DASH = regex.compile(r"\p{Dash}")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
# Scripts that put no space between words, or none before a particle.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}\u30fc]]"
_IN_WORD = regex.compile(rf"(?V1){_LETTER}|\p{{Nd}}")
_QUANTITY = re.compile(r"-?((?!0\d)[\d.][\d.,' ]*+)")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_CELL = re.compile(r"[^\W\d],\S|,[^\W\d]")
_CODE = re.compile(r"(?<![\d.,'])(?<!\d )0\d{2,}+")
_JOINERS = ".-/_"


def _unescaped(escape: re.Match[str]) -> str:
    if escape[0][1] == "u":
        return bytes.fromhex(escape[0].replace("\\u", "")).decode("utf-16-be", "replace")
    return " " if escape[0][1].isalpha() else escape[0][1]


def _plain(text: str) -> str:
    """One spelling for what differs only in case, spacing, quote style or Unicode form."""
    text = _QUOTE.sub("'", _INVISIBLE.sub("", text).replace("\N{TRADE MARK SIGN}", ""))
    return " ".join(_DASH.sub("-", unicodedata.normalize("NFKC", text).casefold()).split())


def _continues(edge: str, beyond: str, nearby: str) -> bool:
    """Whether a value is only part of something. `edge` and `beyond` both run outwards from one of its ends."""
    if not beyond or not _IN_WORD.match(edge[-1]):
        return False
    if _IN_WORD.match(beyond[0]):
        return not beyond[0].isdigit() or any(map(str.isdigit, edge))  # The unit in `5kg` is whole.
    if not _IN_WORD.match(beyond[1:]):
        return False
    if edge[-1].isdigit() and beyond[1].isdigit() and beyond[0] in ".,":
        return beyond[0] == "." or not _CELL.search(nearby)
    if beyond[0] == "/" and not beyond[1].isdigit():
        return False  # The end of a URL or a path may be a value of its own.
    return (beyond[0] in _JOINERS and beyond[0] in edge) or (beyond[0] in "+_-" and "@" in edge)


def _is_whole(text: str, start: int, end: int) -> bool:
    value, nearby = text[start:end], text[max(start - 40, 0) : end + 40]
    before, after = text[max(start - 2, 0) : start][::-1], text[end : end + 2]
    if value[0] in "0123456789$€£" and before in ("-", "- "):
        return False  # Its sign is missing.
    if _ISO_DATE.fullmatch(value) and after[:1] == "t":
        after = ""
    first, last = value.partition(" ")[0], value.rpartition(" ")[2]
    return not _continues(first[::-1], before, nearby) and not _continues(last, after, nearby)


def _spellings(value: str) -> Iterator[str]:
    """The value, and for an ISO date the other ways in which that day is written."""
    yield value
    try:
        day = date.fromisoformat(value if _ISO_DATE.fullmatch(value) else "")
    except ValueError:
        return
    year, days = day.year, {str(day.day), f"{day:%d}"}
    yield f"{year}年{day.month}月{day.day}日"
    for d, m in ((day.day, day.month), (f"{day:%d}", f"{day:%m}")):
        for mark in "./-":
            orders = ((year, m, d), *((*two, y) for two in ((d, m), (m, d)) for y in (year, f"{day:%y}")))
            yield from (mark.join(map(str, order)) for order in orders)
    name = f"{day:%B}".lower()
    for month in {name, name[:3], f"{name[:3]}.", *(("sept", "sept.") if name == "september" else ())}:
        for d in days | {f"{day.day}{suffix}" for suffix in ("st", "nd", "rd", "th", ".")}:
            yield from (f"{d} {month} {year}", f"{d} of {month} {year}", f"{d}-{month}-{year}")
            yield from (f"{month} {d}, {year}", f"{month} {d} {year}", f"{d} {month}, {year}")


def _as_number(phrase: str) -> Decimal | None:
    """The value of a string that is only a number. One with leading zeros is a code, not a number."""
    quantity = _QUANTITY.fullmatch(phrase)
    if not quantity or not (numbers := numerals.readings(quantity[1])):
        return None
    return numbers[0].copy_negate() if phrase.startswith("-") else numbers[0]


class Source:
    """A text to look values up in, whatever their case, spacing, quote style or number format."""

    def __init__(self, text: str) -> None:
        self._text = _ESCAPE.sub(_unescaped, text)

    @cached_property
    def _words(self) -> str:
        return _plain(self._text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return numerals.possible(self._text)

    @cached_property
    def _only_in_codes(self) -> set[Decimal]:
        """As text, `2134` is not the postcode `02134`."""
        without_codes, found = _CODE.subn(" ", self._text)
        return self._numbers - numerals.possible(without_codes) if found else set()

    @cached_property
    def _spelled_numbers(self) -> set[Decimal]:
        from text_to_num import alpha2digit

        text = self._text.encode(errors="replace").decode()
        return numerals.possible(alpha2digit(text, "en", threshold=0))

    def _has_number(self, number: Decimal) -> bool:
        return number in self._numbers or number in self._spelled_numbers

    def _found(self, phrases: set[str]) -> set[str]:
        from ahocorasick import Automaton

        automaton, found = Automaton(), set()
        for phrase in phrases:
            automaton.add_word(phrase, phrase)
        automaton.make_automaton()
        for last, phrase in automaton.iter(self._words):
            if phrase not in found and _is_whole(self._words, last + 1 - len(phrase), last + 1):
                found.add(phrase)
        return found

    def has_all(self, values: Iterable[Any]) -> bool:
        """Whether each JSON string and number is in the text. true, false and null are never quoted."""
        wanted = []
        for value in values:
            phrase = _plain(_ESCAPE.sub(_unescaped, value)) if isinstance(value, str) else ""
            if (number := value if isinstance(value, Decimal) else _as_number(phrase)) is not None:
                if not self._has_number(number) or (phrase and number in self._only_in_codes):
                    return False
            elif phrase:
                wanted.append(set(_spellings(phrase)))
        found = self._found(set().union(*wanted)) if wanted else set()
        return not any(found.isdisjoint(spellings) for spellings in wanted)
