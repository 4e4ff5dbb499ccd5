"""Signs in the words of a question and its answer."""

import re
from collections.abc import Iterator
from math import log1p

from gates.reading.features.scanning import Feature, share, words_in

_COMPARISON = re.compile(r"\b(?:than|twice|times|as many|as much)\b")
_WORD_GROUPS = {
    "backtracks": "wait actually however mistake oops correction instead incorrect sorry apologize",
    "guesses": "assume assuming probably maybe perhaps likely might unclear approximately about",
    "objects": "cannot impossible unknown insufficient enough information",
    "rounds": "round rounded rounding nearest",
}
_SIGN_WORDS = {name: frozenset(words.split()) for name, words in _WORD_GROUPS.items()}


def of_words(question: str, text: str) -> Iterator[Feature]:
    asked, words = set(words_in(question.lower())), words_in(text.lower())
    said = set(words)
    lines = [line for line in text.splitlines() if line.strip()]
    yield "question_length", log1p(len(question))
    yield "question_sentences", log1p(question.count(". ") + question.count("?"))
    yield "question_comparisons", log1p(len(_COMPARISON.findall(question)))
    yield "answer_length", log1p(len(text))
    yield "answer_lines", log1p(len(lines))
    yield "repeated_lines", 1 - share(len(set(lines)), len(lines)) if lines else 0
    yield "distinct_words", share(len(said), len(words))
    yield "question_words_used", share(len(asked & said), len(asked))
    yield "new_words", share(len(said - asked), len(said))
    yield "ends_mid_sentence", text.rstrip()[-1:].isalpha() or text.rstrip()[-1:] in ",:"
    for name, signs in _SIGN_WORDS.items():
        yield name, not signs.isdisjoint(said - asked)
