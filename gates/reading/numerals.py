"""Numbers as people write them.

`written` and `spelled` read plain English and give one value a number. `readings` and `possible`
read any usual format, and give every value that an ambiguous number, such as 1.200, may have.
"""

import re
from collections.abc import Iterator
from decimal import Decimal

NUMBER = re.compile(r"(?:\d{1,3}(?:,\d{3}){1,10}+(?!\d)|\d++)(?:\.\d++)?|(?<![\w.])\.\d++", re.ASCII)
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve"
_WORDS = {word: Decimal(value) for value, word in enumerate(_SMALL.split())}
_WORD = re.compile(rf"\b(?:{'|'.join(_WORDS)})\b")

SCALES = {
    name: 10**zeros
    for zeros, names in {
        2: "hundred",
        3: "thousand k",
        4: "万",
        5: "lakh",
        6: "million millions millionen millones mio mn m",
        7: "crore",
        8: "亿 億",
        9: "billion milliard milliards milliarden mrd bn b",
        12: "trillion",
    }.items()
    for name in names.split()
}
"""Words and suffixes that multiply the number before them."""

_GROUP_MARKS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{ARABIC THOUSANDS SEPARATOR}"
_GROUP_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_SAME_MARKS = str.maketrans(
    dict.fromkeys(_GROUP_MARKS + _GROUP_SPACES, " ")
    | {"\N{ARABIC DECIMAL SEPARATOR}": ".", "\N{FULLWIDTH FULL STOP}": ".", "\N{FULLWIDTH COMMA}": ","}
)
_MINUS = "-\N{MINUS SIGN}\N{EN DASH}\N{FULLWIDTH HYPHEN-MINUS}"
_WITH_POINT = re.compile(r"(?:\d*|(?!0)\d{1,3}(?:([, ])\d{3})(?:\1\d{3})*|\d\d?(?:,\d\d)+,\d{3})(?:\.\d+)?")
_WITH_COMMA = re.compile(r"(?:\d+|(?!0)\d{1,3}(?:([. ])\d{3})(?:\1\d{3})*)(?:,\d+)?")
_MARKS = ".,\N{ARABIC DECIMAL SEPARATOR}\N{FULLWIDTH FULL STOP}\N{FULLWIDTH COMMA}"
_DIGITS = rf"(?:(?<![\w.])\.)?\d++(?:[{_MARKS}]\d++|[{_GROUP_MARKS}{_GROUP_SPACES}]\d{{3}}(?!\d))*+"
_SPACED = r"(?<![\d.,])\d{1,3}+(?: \d{3}(?!\d)){1,10}+(?:[.,]\d++)?"
_AROUND = (
    rf"(?P<minus>(?<![{_MINUS}\w)%])(?:[{_MINUS}](?:(?:[$€£¥₹]|[A-Z]{{3}})\s?)?|(?i:minus|negative) ))?"
    r"(?P<digits>DIGITS)(?P<exponent>[eE][-+]?\d{1,3}\b)?"
    rf"(?:(?:[^\S\n](?![mb]\b))?(?P<scale>%|[万亿億]|(?i:percent|{'|'.join(SCALES)})\b))?"
)
_NUMERALS = [re.compile(_AROUND.replace("DIGITS", digits)) for digits in (_DIGITS, _SPACED)]
_SHOWS_COMMA = re.compile(r"(?<![\d,])\d++,\d\d?(?![\d,]|\.\d)")
_SHOWS_POINT = re.compile(r"(?<![\d.])\d++\.\d\d?(?!\d|\.\d)")
_ACCOUNTING = re.compile(r"\([$€£¥₹]?\s?\Z")
_CLOSES_DEBIT = re.compile(r"\s?[$€£¥₹]?\)")
_TRAILING_MINUS = re.compile(r"-(?!\S)")
_MAX_CHARS = 100


def written(text: str) -> list[Decimal]:
    """The numbers written in digits, in order and without signs."""
    return [Decimal(digits.replace(",", "")) for digits in NUMBER.findall(text)]


def spelled(text: str) -> list[Decimal]:
    return [_WORDS[word] for word in _WORD.findall(text.lower())]


def readings(digits: str) -> list[Decimal]:
    """What digits and their separators may mean, the English reading first. Empty if they are no number."""
    if digits.isdecimal():
        return [Decimal(digits)]
    digits, found = digits.translate(_SAME_MARKS), []
    if not 0 < len(digits) <= _MAX_CHARS:
        return []
    if _WITH_POINT.fullmatch(digits):
        found.append(Decimal(digits.replace(",", "").replace(" ", "")))
    if _WITH_COMMA.fullmatch(digits):
        found.append(Decimal(digits.replace(".", "").replace(" ", "").replace(",", ".")))
    return list(dict.fromkeys(found))


def _may_be_a_list(text: str, start: int, end: int) -> bool:
    """Whether the commas in text[start:end] may part the cells of a row or the items of a list."""
    before, after = text[max(start - 1, 0) : start], text[end : end + 2]
    is_under_a_row = before == "\n" and "," in text[max(start - 200, 0) : start - 1].rpartition("\n")[2]
    fills_a_line = is_under_a_row and after[:1] in ("", "\r", "\n")
    has_a_neighbour = before == "," or (after[:1] == "," and after[1:] != " ")
    return fills_a_line or has_a_neighbour or (before + after[:1]) in ("[]", "()", "{}")


def _parts(digits: str) -> list[list[Decimal]]:
    """Each number in a row such as 3,12.50 or a date such as 15.01.2024."""
    cells = digits.translate(_SAME_MARKS).split(",")
    return [readings(cell)[:1] or [Decimal(part) for part in re.findall(r"\d+", cell)] for cell in cells]


def _values(match: re.Match[str], commas: bool, points: bool) -> Iterator[Decimal]:
    text, digits, (start, end) = match.string, match["digits"], match.span("digits")
    values = readings(digits)
    if len(values) == 2:
        # The text's other numbers show how to read 1,200 or 1.200.
        english = not commas and ("," in digits or points or text[start - 1 : start] in ("$", "£"))
        values = values[:1] if english else values
    if not values or ("," in digits and _may_be_a_list(text, match.start(), end)):
        first, *others = _parts(digits)
        values += first
        yield from (value for cell in others for value in cell)
    if match["exponent"]:
        values = [value.scaleb(int(match["exponent"][1:])) for value in values]
    if scale := match["scale"]:
        values += [value * SCALES.get(scale.lower(), Decimal("0.01")) for value in values]
    if not match["minus"]:
        yield from values
    in_brackets = _CLOSES_DEBIT.match(text, end) and _ACCOUNTING.search(text, max(start - 3, 0), start)
    if match["minus"] or in_brackets or _TRAILING_MINUS.match(text, end):
        yield from (value.copy_negate() for value in values)


def possible(text: str) -> set[Decimal]:
    """Every value that a whole number in the text may have, with its sign and scale."""
    commas, points = bool(_SHOWS_COMMA.search(text)), bool(_SHOWS_POINT.search(text))
    matches = (match for pattern in _NUMERALS for match in pattern.finditer(text))
    return {value for match in matches for value in _values(match, commas, points)}
