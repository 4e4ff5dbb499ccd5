"""Signs in how other cheap answers to the same request compare with this one."""

from collections.abc import Iterator
from itertools import combinations
from math import log1p

from gates.base import Answer
from gates.comparing.answers import compare
from gates.comparing.final_answer import Final, final_answer
from gates.reading.features.closing_number import closing_number
from gates.reading.features.scanning import Feature, all_text, ends, overlap, words_in


def of_samples(answer: Answer, final: Final | None, field: str | None) -> Iterator[Feature]:
    others = [(sample, final_answer(sample, field)) for sample in answer.samples]
    votes = [compare(answer, sample, final, theirs) for sample, theirs in others]
    dissenting = [
        other for other, vote in zip(others, votes, strict=True) if not vote and other[1] is not None
    ]
    agreeing = votes.count(True)
    without_final = sum(theirs is None and closing_number(s.text, None) is None for s, theirs in others)
    said = set(words_in(ends(all_text(answer))))
    theirs = [set(words_in(ends(all_text(sample)))) for sample in answer.samples]
    yield "samples_agreeing", agreeing / len(others)
    yield "no_sample_agrees", agreeing == 0
    yield "samples_differing", votes.count(False) / len(others)
    yield (
        "samples_agree_on_another",
        any(compare(a, b, x, y) for (a, x), (b, y) in combinations(dissenting, 2)),
    )
    yield "samples_without_final", without_final / len(others)
    yield ("samples_word_overlap", sum(overlap(said, t) for t in theirs) / len(theirs))
    yield "samples_length", log1p(sum(len(all_text(s)) for s in answer.samples) / len(others))
