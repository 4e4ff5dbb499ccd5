"""General signs of a wrong answer, for the `risk` gate. None is particular to a task or a model.

Tuned weights refer to these by name: never change what a name means; add a new one.
"""

import ast
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations, islice
from math import log1p

from gates.base import Answer, Request
from gates.comparing.answers import compare
from gates.comparing.final_answer import Final, final_answer
from gates.reading import json_text, numerals
from gates.reading.closing_number import closing_number
from gates.reading.code import code_in
from gates.reading.equations import equations
from gates.reading.source import Source

Feature = tuple[str, float]

_MAX_CHARS = 4000
_WORD = re.compile(r"[^\W\d_]{3,}")
_ASCII_WORD = re.compile(r"[a-zA-Z]{3,}")
_DIGIT_RUN = re.compile(r"[0-9][0-9.,]*")
_BARE_FRACTION = re.compile(r"\.(?<![0-9]\.)[0-9]")
_CODE = re.compile(r"^(?:```(?!json)\w|def |class |import |function )", re.MULTILINE)
_COMPARISON = re.compile(r"\b(?:than|twice|times|as many|as much)\b")
_RESULT = re.compile(r"= ?\$?(\d[\d,]*+(?:\.\d++)?+)(?! ?[-+*/x])", re.ASCII)
_MARKED = re.compile(r"(?:####|\\boxed\{|\banswer(?: is:?|\"?:))[^\n]", re.IGNORECASE)
_OPERATIONS = {
    "sums": "+",
    "differences": "-",
    "products": "*",
    "quotients": "/",
    "brackets": "(",
    "percentages": "%",
}
_WORD_GROUPS = {
    "backtracks": "wait actually however mistake oops correction instead incorrect sorry apologize",
    "guesses": "assume assuming probably maybe perhaps likely might unclear approximately about",
    "objects": "cannot impossible unknown insufficient enough information",
    "rounds": "round rounded rounding nearest",
}
_SIGN_WORDS = {name: frozenset(words.split()) for name, words in _WORD_GROUPS.items()}


def _ends(text: str) -> str:
    half = _MAX_CHARS // 2
    return text if len(text) <= _MAX_CHARS else f"{text[:half]}\n{text[-half:]}"


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0


def _words(text: str) -> list[str]:
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def _numbers(text: str) -> list[Decimal]:
    """`numerals.written`, spared the words, which take most of its time. `.5` needs what precedes it."""
    return numerals.written(text if _BARE_FRACTION.search(text) else " ".join(_DIGIT_RUN.findall(text)))


def _of_words(question: str, text: str) -> Iterator[Feature]:
    asked, words = set(_words(question.lower())), _words(text.lower())
    said = set(words)
    lines = [line for line in text.splitlines() if line.strip()]
    yield "question_length", log1p(len(question))
    yield "question_sentences", log1p(question.count(". ") + question.count("?"))
    yield "question_comparisons", log1p(len(_COMPARISON.findall(question)))
    yield "answer_length", log1p(len(text))
    yield "answer_lines", log1p(len(lines))
    yield "repeated_lines", 1 - _share(len(set(lines)), len(lines)) if lines else 0
    yield "distinct_words", _share(len(said), len(words))
    yield "question_words_used", _share(len(asked & said), len(asked))
    yield "new_words", _share(len(said - asked), len(said))
    yield "ends_mid_sentence", text.rstrip()[-1:].isalpha() or text.rstrip()[-1:] in ",:"
    for name, signs in _SIGN_WORDS.items():
        yield name, not signs.isdisjoint(said - asked)


def _of_numbers(question: str, text: str, final: Decimal | None) -> Iterator[Feature]:
    given, written = set(_numbers(question)), _numbers(text)
    used = set(written)
    unused = len(given - used)
    yield "question_numbers", log1p(len(given))
    yield "question_has_parts", "%" in question or "/" in question or " half" in question
    yield "unused_numbers", log1p(unused)
    yield "any_unused_number", unused > 0
    yield "unused_spelled_numbers", bool(set(numerals.spelled(question)) - used - {1})
    yield "new_numbers", log1p(len(used - given))
    yield "new_fractions", log1p(sum(n != n.to_integral_value() for n in used - given))
    results = list(equations("\n".join(line for line in text.splitlines() if "=" in line)))
    yield "equations", log1p(len(results))
    yield "any_wrong_equation", False in results
    for name, sign in _OPERATIONS.items():
        yield name, log1p(text.count(sign))
    yield "endless_decimals", bool(re.search(r"\.\d{3}", text))
    yield "final_is_marked", bool(_MARKED.search(text[-200:]))
    if final is not None:
        yield "final_is_fraction", final != final.to_integral_value()
        yield "final_is_not_positive", final <= 0
        yield "final_is_given", final in given
        yield "final_size", log1p(min(abs(float(final)), 1e12))
        yield "final_mentions", log1p(written.count(final))
        yield "final_is_largest", bool(used) and final >= max(used)
        yield "final_has_decimals", final.as_tuple().exponent != 0
        worked_out = [Decimal(digits.replace(",", "")) for digits in _RESULT.findall(text)]
        yield "final_is_worked_out", final in worked_out
        yield "final_is_last_result", worked_out[-1:] == [final]


def _of_values(request: Request, answer: Answer, question: str) -> Iterator[Feature]:
    try:
        values = list(islice(json_text.leaves(json_text.documents(answer)), 200))
    except (ValueError, ArithmeticError, RecursionError):
        yield "broken_json", bool(answer.tool_calls) or answer.text.lstrip()[:1] in ("{", "[")
        return
    source = Source(_ends(request.prompt) + question)
    short = [value for value in values if not isinstance(value, str) or len(value) < 80]
    missing = sum(value not in source for value in short)
    yield "values", log1p(len(values))
    yield "empty_values", _share(sum(value in (None, "") for value in values), len(values))
    yield "ungrounded_values", _share(missing, len(short))
    yield "any_ungrounded_value", missing > 0


def _of_calls(request: Request, answer: Answer, question: str) -> Iterator[Feature]:
    calls = answer.tool_calls
    yield "tools_offered", log1p(len(request.tools))
    yield "calls", log1p(len(calls))
    yield "no_call", not calls
    yield "repeated_call", len(set(calls)) < len(calls)
    yield "question_joins", log1p(len(re.findall(r"\b(?:and|also|then)\b", question.lower())))
    asked = question.lower()

    def fit(name: str) -> float:
        words = _words(name.lower())
        return _share(sum(word[:5] in asked for word in words), len(words))

    if calls:
        chosen = min(fit(call.name) for call in calls)
        yield "tool_name_fit", chosen
        yield "better_named_tool", any(fit(name) > chosen for name in request.tools)


def _of_code(text: str) -> Iterator[Feature]:
    code = code_in(text)
    yield "code_length", log1p(len(code))
    yield "code_branches", log1p(len(re.findall(r"\b(?:if|for|while)\b", code)))
    yield (
        "code_placeholder",
        bool(re.search(r"TODO|NotImplemented|^\s*(?:pass|\.\.\.)$", code, re.MULTILINE)),
    )
    yield "code_returns", "return" in code
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        yield "code_does_not_parse", 1


def _comes_to_nothing(final: Final | None, number: Decimal | None) -> bool:
    return final is None and number is None


def _of_samples(answer: Answer, final: Final | None, field: str | None) -> Iterator[Feature]:
    others = [(sample, final_answer(sample, field)) for sample in answer.samples]
    votes = [compare(answer, sample, final, theirs) for sample, theirs in others]
    dissenting = [
        other for other, vote in zip(others, votes, strict=True) if not vote and other[1] is not None
    ]
    agreeing = votes.count(True)
    without_final = sum(_comes_to_nothing(theirs, closing_number(s.text, theirs)) for s, theirs in others)
    said = set(_words(_ends(_all_text(answer))))
    theirs = [set(_words(_ends(_all_text(sample)))) for sample in answer.samples]
    yield "samples_agreeing", agreeing / len(others)
    yield "no_sample_agrees", agreeing == 0
    yield "samples_differing", votes.count(False) / len(others)
    yield (
        "samples_agree_on_another",
        any(compare(a, b, x, y) for (a, x), (b, y) in combinations(dissenting, 2)),
    )
    yield "samples_without_final", without_final / len(others)
    yield ("samples_word_overlap", sum(_share(len(said & t), len(said | t)) for t in theirs) / len(theirs))
    yield "samples_length", log1p(sum(len(_all_text(s)) for s in answer.samples) / len(others))


def _all_text(answer: Answer) -> str:
    return answer.text + "".join(f"\n{call.name} {call.arguments}" for call in answer.tool_calls)


def features(request: Request, answer: Answer, field: str | None = None) -> dict[str, float]:
    """A feature that does not apply to this answer is left out, and counts as zero."""
    question, text = _ends(request.question), _ends(_all_text(answer))
    final = final_answer(answer, field)
    number = closing_number(answer.text, final)
    found = {
        "no_final_answer": float(_comes_to_nothing(final, number)),
        "cut_off": float(answer.finish_reason == "length"),
    }
    found.update(_of_words(question, text))
    found.update(_of_numbers(question, text, number))
    found.update(_of_values(request, answer, question))
    if request.tools:
        found.update(_of_calls(request, answer, question))
    if _CODE.search(text):
        found.update(_of_code(text))
    if answer.samples:
        found.update(_of_samples(answer, final, field))
    return found
