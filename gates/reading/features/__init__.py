"""General signs of a wrong answer, for the `risk` gate. None is particular to a task or a model.

Tuned weights refer to these by name: never change what a name means; add a new one.
"""

import re

from gates.base import Answer, Request
from gates.comparing.final_answer import final_answer
from gates.reading.features.closing_number import closing_number
from gates.reading.features.numbers import of_numbers
from gates.reading.features.samples import of_samples
from gates.reading.features.scanning import all_text, ends
from gates.reading.features.structure import of_calls, of_code, of_values
from gates.reading.features.wording import of_words

_CODE = re.compile(r"^(?:```(?!json)\w|def |class |import |function )", re.MULTILINE)


def features(request: Request, answer: Answer, field: str | None = None) -> dict[str, float]:
    """A feature that does not apply to this answer is left out, and counts as zero."""
    question, text = ends(request.question), ends(all_text(answer))
    final = final_answer(answer, field)
    number = closing_number(answer.text, final)
    found = {
        "no_final_answer": float(final is None and number is None),
        "cut_off": float(answer.finish_reason == "length"),
    }
    found.update(of_words(question, text))
    found.update(of_numbers(question, text, number))
    found.update(of_values(request, answer, question))
    if request.tools:
        found.update(of_calls(request, answer, question))
    if _CODE.search(text):
        found.update(of_code(text))
    if answer.samples:
        found.update(of_samples(answer, final, field))
    return found
