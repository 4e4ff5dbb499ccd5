"""How alike two cheap answers to one request are."""

from gates.base import Answer, Likeness
from gates.comparing import agree
from gates.reading.features.scanning import all_text, ends, numbers_in, overlap, words_in


def likeness(one: Answer, other: Answer, field: str | None) -> Likeness:
    texts = ends(all_text(one)), ends(all_text(other))
    words, numbers = (overlap(*(set(scan(text)) for text in texts)) for scan in (words_in, numbers_in))
    return Likeness(agree(one, other, field), round(words, 4), round(numbers, 4))
