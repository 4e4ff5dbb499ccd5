"""Finds the quantity that a calculation, or a single sentence, comes to without declaring it."""

import re
from itertools import pairwise
from typing import NamedTuple

from gates.comparing.notation import plain
from gates.comparing.quantities import AMOUNT, QUALIFIERS, Quantity, known_unit, same_quantities, value_of

_MAX_WORKING_CHARS = 2000
_MAX_SENTENCE_CHARS = 400
_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*>>")
_SENTENCE_BREAK = re.compile(r"\n\s*|[.!?](?<![DM]r\.)(?<!Ms\.)(?<!Mrs\.) +(?=[A-Z])")
_AMOUNT = re.compile(
    rf"(?=[-+$€£¥₹.\d])(?<![\w.,:/^√{{])(?<!\w-){AMOUNT}(?![\d^(]|[:.,/-]\d| \d| ?[π√\\])"
    r"(?P<gap> ?)(?P<unit>[%°]|[^\W\d]+)?"
)
_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_ARITHMETIC = re.compile(r"\d[^=\n\d]{0,60}?(?:[+*/]| [-x] |(?<=\d)-) ?\(?[$€£]?\.?\d")
_GOES_ON = re.compile(r" ?[-+*/x] ?[$(\d]")
_PREMISE = re.compile(r"(?:Since|If|As|Because|Given) .*, ")
_ASSIGNMENT = re.compile(r"\w [A-Za-z] ?=[^=]*\Z")
_NEGATION = re.compile(r"\b(?:not?|never|cannot|neither)\b|n't\b", re.IGNORECASE)
_BOUND = re.compile(
    r"(?:\b(?:not|under|over|above|below|least|most|than|between|except|up to|minus|negative|(?:half|root) of)"
    r"|[<>≤≥≠]) ?\Z"
)
_BENT = re.compile(r"\b(?:and an? (?:half|quarter)|below zero|is not the)\b")
_WORD = re.compile(r"[^\W\d_]{3,}")
_ENDING = re.compile(r"(?<=...)(?:ing|e?d|e?s|e)\Z")
_STEM_CHARS = 5
_DIRECTIONS = [
    re.compile(rf"\b(?:{words})\b", re.IGNORECASE)
    for words in (
        r"profit|gain\w*|surplus|increas\w+|ris\w+|rose|up|more|higher|larger|older|faster|earlier",
        r"loss|los[te]s?|deficit|decreas\w+|falls?|fell|down|less|fewer|lower|smaller|younger|slower|later",
    )
]
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]*\b|\A[A-Z][a-z]+")
_SMALL_TALK = (
    "the and for are was were has have had will would get you she her his him they their them that this "
    "there therefore thus hence total altogether all both final answer amount number after"
)


class Conclusion(NamedTuple):
    quantity: Quantity
    sentence: str
    working: str = ""
    """The text that led to it. Empty if the sentence stands alone."""


def _amounts(sentence: str, start: int = 0) -> list[re.Match[str]]:
    """Leaves out `2x` and `3rd`, and `5m`, which may be millions."""
    found = _AMOUNT.finditer(sentence, start)
    return [a for a in found if a["gap"] or not a["unit"] or (known_unit(a["unit"]) and a["unit"] != "m")]


def _results(sentence: str) -> list[re.Match[str]]:
    """The amounts after the last equals sign, unless more arithmetic follows it."""
    found = _amounts(sentence, sentence.rindex("=")) if "=" in sentence else []
    return [] if found and _GOES_ON.match(sentence, found[0].end("digits")) else found


def _conclusion(amount: re.Match[str], sentence: str, working: str = "") -> Conclusion | None:
    """None if the words beside the amount bend it, as in "under 12" or "2 and a half"."""
    is_bound = _BOUND.search(sentence[: amount.start()].lower())
    if is_bound or QUALIFIERS.match(amount["unit"] or "") or _BENT.search(sentence, amount.end("digits")):
        return None
    unit = amount["currency"] or known_unit(amount["unit"] or "") or ""
    return Conclusion(Quantity(value_of(amount), unit), sentence, working)


def of_sentence(text: str, working: str = "") -> Conclusion | None:
    """Of "There are 12 apples": one plain sentence with one number in it."""
    if len(text) > _MAX_SENTENCE_CHARS or len(_NUMBER.findall(text)) != 1 or len(_WORD.findall(text)) < 2:
        return None
    amounts = _amounts(text)
    if not amounts or _SENTENCE_BREAK.search(text) or _NEGATION.search(text) or " or " in text:
        return None
    return _conclusion(amounts[0], text, working)


def _sums(sentences: list[str]) -> list[str]:
    """The sentences that give a result of arithmetic on numbers. `P = 19 * 2` may end in a next line, `P = 38`."""
    found = []
    for before, sentence in pairwise(["", *sentences]):
        left, equals, _ = sentence.rpartition("=")
        carries_on = left.strip() in ("", before.partition("=")[0].strip())
        if equals and (_ARITHMETIC.search(left) or (carries_on and _ARITHMETIC.search(before))):
            found.append(sentence)
    return found


def of_calculation(text: str) -> Conclusion | None:
    """Of a short text that is mostly arithmetic, and whose last number is a result of it."""
    if len(text) > _MAX_WORKING_CHARS or "=" not in text:
        return None
    text = plain(_CALCULATOR_NOTE.sub("", text)).replace("**", "")
    sentences = _SENTENCE_BREAK.split(text)
    last, sums = sentences[-1], _sums(sentences)
    with_digits = sum(bool(_DIGIT.search(sentence)) for sentence in sentences)
    if not sums or with_digits < len(sentences) / 3 or len(last) > _MAX_SENTENCE_CHARS:
        return None
    if _ASSIGNMENT.search(last):  # "… is continuous at x = 1" gives no result.
        return None
    results = {value_of(result) for sentence in sentences[:-1] for result in _results(sentence)}
    if sums[-1] is last:
        # A last sum that takes up no earlier result answers only one of several questions.
        stands_apart = results and results.isdisjoint(map(value_of, _amounts(last)))
        found = [] if stands_apart else _results(last)[:1]
    else:
        premise = _PREMISE.match(last)
        found = [a for a in _amounts(last, premise.end() if premise else 0) if value_of(a) in results]
    # A number after the result may be part of it, as in "3 hours and 45 minutes".
    if len(set(map(value_of, found))) != 1 or _DIGIT.search(last, found[-1].end()):
        return None
    return _conclusion(found[-1], last, text)


def _stems(text: str) -> set[str]:
    words = set(_WORD.findall(text.lower())).difference(_SMALL_TALK.split())
    return {_ENDING.sub("", word)[:_STEM_CHARS] for word in words}


def _conflict(one: str, other: str) -> bool:
    """Whether two sentences may say opposite things, as "up" and "down" do, or "Ann owes Bob" and "Bob owes Ann"."""
    if _NEGATION.search(one) or _NEGATION.search(other):
        return True
    mine, theirs = ([bool(words.search(text)) for words in _DIRECTIONS] for text in (one, other))
    first, second = (list(dict.fromkeys(_NAME.findall(text))) for text in (one, other))
    is_swapped = [name for name in first if name in second] != [name for name in second if name in first]
    letters = [{name for name in names if len(name) == 1} for names in (first, second)]
    is_opposite = any(mine) and any(theirs) and mine != theirs
    return is_opposite or is_swapped or (all(letters) and letters[0] != letters[1])


def same_conclusions(one: Conclusion, other: Conclusion) -> bool | None:
    """Neither says that its number is the whole answer, so their words must fit too: a profit is no loss."""
    verdict = same_quantities(one.quantity, other.quantity)
    words_fit = _stems(one.sentence) <= _stems(other.working) or _stems(other.sentence) <= _stems(one.working)
    return None if verdict and (not words_fit or _conflict(one.sentence, other.sentence)) else verdict
