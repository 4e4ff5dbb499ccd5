"""The part of an answer on which two answers can be compared."""

import re
from collections.abc import Hashable
from decimal import Decimal
from typing import Any

from gates.base import Answer
from gates.reading import json_text, numerals

_ANSWER_FIELDS = ("final_answer", "answer")
_SHORT_WORDS = 6
MARKED = re.compile(r"(?:####|\\boxed\{|\banswer(?: is:?|\"?:))[ *\"]*([^\n]{1,80})", re.IGNORECASE)
_CHOICE = re.compile(r"[(*\s]*([A-J])(?:[).:*}\"]|\s*\Z)")
_SIGNED = re.compile(rf"((?<![\w)])-)?\$?({numerals.NUMBER.pattern})", re.ASCII)
_QUANTITY = re.compile(rf"[$€£]?{_SIGNED.pattern} ?%?\.?", re.ASCII)


def _number(match: re.Match[str]) -> Decimal:
    return Decimal((match[1] or "") + match[2].replace(",", ""))


def _canonical(value: Any) -> Hashable:
    match value:
        case dict():
            return frozenset((name, _canonical(child)) for name, child in value.items())
        case list():
            return tuple(map(_canonical, value))
        case str() if quantity := _QUANTITY.fullmatch(value.strip()):
            return _number(quantity)
        case str():
            return " ".join(value.casefold().split()).strip(".!*\"'")
        case Decimal():
            return value
    return repr(value)


def _from_phrase(phrase: str, *, last: bool) -> Hashable | None:
    if choice := _CHOICE.match(phrase):
        return choice[1].lower()
    if numbers := list(_SIGNED.finditer(phrase)):
        return _number(numbers[-1 if last else 0])
    return _canonical(phrase) or None if len(phrase.split()) <= _SHORT_WORDS else None


def _from_prose(text: str) -> Hashable | None:
    if marked := MARKED.findall(text[-600:]):
        return _from_phrase(marked[-1], last="=" in marked[-1])
    if "```" in text or re.search(r"^(?:def|class) ", text, re.MULTILINE):
        return None
    lines = [line for line in text[-600:].splitlines() if re.search(r"\w", line)]
    if not lines:
        return None
    found = _from_phrase(lines[-1], last=True)
    # A short closing line, such as a signature, says nothing about a long answer.
    return found if len(lines) == 1 or isinstance(found, Decimal) else None


def final_answer(answer: Answer, field: str | None = None) -> Hashable | None:
    """The tool calls, JSON (or its `field`), choice or closing number; None if there is none."""
    try:
        return _final_answer(answer, field)
    except (ArithmeticError, RecursionError):
        return None


def _final_answer(answer: Answer, field: str | None) -> Hashable | None:
    try:
        documents = json_text.documents(answer)
    except ValueError:
        return None if answer.tool_calls else _from_prose(answer.text)
    if field:
        return _canonical(json_text.select(documents, field)) or None
    if answer.tool_calls:
        calls = [(c.name, _canonical(d)) for c, d in zip(answer.tool_calls, documents, strict=True)]
        return frozenset((call, calls.count(call)) for call in calls)
    [document] = documents
    for name in _ANSWER_FIELDS:
        if isinstance(document, dict) and name in document:
            value = document[name]
            if isinstance(value, str) and len(numerals.written(value)) == 1:
                return _from_phrase(value, last=True)
            return _canonical(value)
    return _canonical(document)


def agree(one: Answer, other: Answer, field: str | None = None) -> bool | None:
    """Whether two answers come to the same thing; None if they cannot be compared."""
    if bool(one.tool_calls) != bool(other.tool_calls):
        return False
    first, second = final_answer(one, field), final_answer(other, field)
    return None if first is None or second is None else first == second
