"""Signs in JSON values, tool calls and code."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property
from itertools import islice
from math import log1p
from typing import Any

from gates.base import Answer, Request
from gates.reading import code, json_text, numerals
from gates.reading.features.scanning import Feature, ends, numbers_in, share, words_in

_FENCED = re.compile(r"^```(\w*+)[^\n]*+\n(.*?)(?:^```|\Z)", re.DOTALL | re.MULTILINE)
_MAY_BE_JSON = re.compile(r"\ufeff?\s*+(?:[-\d\"`~\[{]|true|false|null)")
_PLACEHOLDER = re.compile(r"TODO|NotImplemented|^\s*(?:pass|\.\.\.)$", re.MULTILINE)


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


class _Source:
    """Where a value may have come from. It is looser than the `grounded` gate, and several times quicker."""

    def __init__(self, text: str) -> None:
        self._text = _plain(text)

    @cached_property
    def _written(self) -> set[Decimal]:
        return set(numbers_in(self._text))

    @cached_property
    def _spelled(self) -> set[Decimal]:
        return set(numerals.spelled(self._text))

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, str):
            value = _plain(value)
            if not numerals.NUMBER.fullmatch(value) or value.startswith("0"):
                return value in self._text
            [value] = numerals.written(value)
        if not isinstance(value, Decimal):
            return True  # true, false and null are never quoted from a text
        return value.copy_abs() in self._written or value.copy_abs() in self._spelled


def of_values(request: Request, answer: Answer, question: str) -> Iterator[Feature]:
    if not answer.tool_calls and not _MAY_BE_JSON.match(answer.text):
        yield "broken_json", False
        return
    try:
        values = list(islice(json_text.leaves(json_text.documents(answer)), 200))
    except (ValueError, ArithmeticError, RecursionError):
        yield "broken_json", bool(answer.tool_calls) or answer.text.lstrip()[:1] in ("{", "[")
        return
    # A question that is the whole prompt need not be searched twice.
    prompt = ends(request.prompt)
    source = _Source(prompt if prompt == question else prompt + question)
    short = [value for value in values if not isinstance(value, str) or len(value) < 80]
    missing = sum(value not in source for value in short)
    yield "values", log1p(len(values))
    yield "empty_values", share(sum(value in (None, "") for value in values), len(values))
    yield "ungrounded_values", share(missing, len(short))
    yield "any_ungrounded_value", missing > 0


def of_calls(request: Request, answer: Answer, question: str) -> Iterator[Feature]:
    calls = answer.tool_calls
    yield "tools_offered", log1p(len(request.tools))
    yield "calls", log1p(len(calls))
    yield "no_call", not calls
    yield "repeated_call", len(set(calls)) < len(calls)
    yield "question_joins", log1p(len(re.findall(r"\b(?:and|also|then)\b", question.lower())))
    asked = question.lower()

    def fit(name: str) -> float:
        words = words_in(name.lower())
        return share(sum(word[:5] in asked for word in words), len(words))

    if calls:
        chosen = min(fit(call.name) for call in calls)
        yield "tool_name_fit", chosen
        yield "better_named_tool", any(fit(name) > chosen for name in request.tools)


def of_code(text: str) -> Iterator[Feature]:
    blocks = _FENCED.findall(text)
    python = [block for language, block in blocks if language.lower().startswith("py")]
    source = "\n".join(python or [block for _, block in blocks] or [text])
    yield "code_length", log1p(len(source))
    yield "code_branches", log1p(len(re.findall(r"\b(?:if|for|while)\b", source)))
    yield "code_placeholder", bool(_PLACEHOLDER.search(source))
    yield "code_returns", "return" in source
    if code.parse(source) is None:
        yield "code_does_not_parse", 1
