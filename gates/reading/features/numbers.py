"""Signs in how an answer uses numbers."""

import re
from collections.abc import Iterator
from decimal import Decimal
from math import log1p

from gates.reading import numerals
from gates.reading.equations import equations
from gates.reading.features.scanning import Feature, numbers_in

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


def of_numbers(question: str, text: str, final: Decimal | None) -> Iterator[Feature]:
    given, written = set(numbers_in(question)), numbers_in(text)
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
