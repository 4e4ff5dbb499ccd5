"""Refuses extracted values or tool arguments that occur nowhere in the request."""

from decimal import Decimal
from functools import cached_property
from typing import Any

from gates.base import PASS, Answer, Gate, Request, Verdict, is_prose_turn
from gates.reading import json_text, numerals


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


class Source:
    """A text to look values up in, whatever their case, spacing or number format."""

    def __init__(self, text: str) -> None:
        self._text = _plain(text)

    @cached_property
    def _numbers(self) -> set[Decimal]:
        return {*numerals.written(self._text), *numerals.spelled(self._text)}

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, Decimal):
            return value.copy_abs() in self._numbers
        if not isinstance(value, str):
            return True  # true, false and null are never quoted from a text
        wanted = _plain(value)
        if numerals.NUMBER.fullmatch(wanted) and not wanted.startswith("0"):
            return numerals.written(wanted)[0] in self._numbers
        return wanted in self._text


class Grounded(Gate):
    effort = 1
    reads_prompt = True
    checks_correctness = True

    fields: tuple[str, ...] = ()
    """Dotted paths into the JSON or into each call's arguments. By default, every value."""

    async def check(self, request: Request, answer: Answer) -> Verdict:
        try:
            documents = json_text.documents(answer)
        except ValueError:
            return PASS if is_prose_turn(request, answer) else Verdict("not valid JSON")
        source = Source(request.prompt)
        for path in self.fields or ("",):
            if not all(v in source for v in json_text.leaves(json_text.select(documents, path))):
                return Verdict(f"`{path}` is not in the request" if path else "a value is not in the request")
        return PASS
