"""Finds the answer that a text declares as such: in tags, in a box, or after "the answer is"."""

import re
from itertools import groupby
from operator import itemgetter

from gates.comparing.fields import ANSWER_FIELDS, REASONING_BESIDE_AN_ANSWER, field_name
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity
from gates.comparing.values import MAX_VALUE_CHARS, choice

_MAX_REMARK_CHARS = 400
"""How much may follow a declared value. With more, the rest is part of the answer too."""
_MAX_BRIEF_CHARS = 500
"""In a longer text, "the answer is" and some words may be a turn of phrase."""
_MAX_STATEMENTS = 12
_BOX = re.compile(r"\\boxed\{((?:[^{}]++|\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\})*+)\}")
_PHRASE = re.compile(r"(?:answer|Answer|ANSWER)\**(?: is\b\**:?|:)(?:\*\*(?=\s))?\s{0,4}(?=([^\n]{1,300}))")
_LABELLED = re.compile(r"(?:final |^[#* ]*)\Z", re.IGNORECASE | re.MULTILINE)
_HASHES = re.compile(r"^#### ?([-$]*\d[^\n]{0,40})\Z", re.MULTILINE)
# A full stop after one capital ends a choice only if a sentence plainly follows, and not a surname.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DM]r)(?<!\bSt)\.\**(?: |$)|,? (?:because|since|which) "
    r"|\. (?:I|It|The|This|That|These|We|Here|Let|Since|Because|Option|Explanation:) "
)
_WORD = re.compile(r"(?<![\\\w])(?!sqrt)[^\W\d]{3}")
_KEY = re.compile(r'"([\w ]{1,40})"\s*:')
_LAST_VALUE = re.compile(r'\s*(?:"([^"\n]*)"|(-?[\d.]+))\s*\}')


def in_tags(text: str) -> str | None:
    """What the last `<answer>` tags hold, unless earlier ones hold something else."""
    found = [part.partition("</answer>") for part in text.split("<answer>")[1:]]
    held = {inside.strip() for inside, closed, _ in found if closed}
    return held.pop() if len(held) == 1 and found[-1][1] else None


def in_broken_json(text: str) -> str | None:
    """The answer field of an object that holds only reasoning besides, but does not parse."""
    keys = list(_KEY.finditer(text)) if '":' in text else []
    if not keys or field_name(keys[-1][1]) not in ANSWER_FIELDS:
        return None
    value = _LAST_VALUE.match(text, keys[-1].end())
    if not value or any(field_name(key[1]) not in REASONING_BESIDE_AN_ANSWER for key in keys[:-1]):
        return None
    return (value[1] or value[2] or "").replace("\\\\", "\\")


def _in_boxes(text: str) -> list[tuple[str, int]]:
    boxes = list(_BOX.finditer(text)) if 0 < text.count("\\boxed{") <= _MAX_STATEMENTS else []
    if sum(len(box[1]) for box in boxes) > MAX_VALUE_CHARS:
        return []
    # What follows a box can be its scale or unit: `\boxed{5} million`.
    return [(box[1] + _unit_after(text, box.end()), box.end()) for box in boxes]


def _unit_after(text: str, position: int) -> str:
    found = re.match(r"(?:\$|\\\))? ([A-Za-z]+)\.?\s*\Z", text[position : position + 40])
    return f" {found[1]}" if found else ""


def _is_exact(value: str) -> bool:
    return bool(choice(value) or quantity(value) or not _WORD.search(value))


def _after_phrases(text: str) -> list[tuple[str, int]]:
    found = []
    for phrase in list(_PHRASE.finditer(text))[-_MAX_STATEMENTS:]:
        said = _SENTENCE_END.split(phrase[1], maxsplit=1)[0]
        is_labelled = _LABELLED.search(text, max(0, phrase.start() - 8), phrase.start())
        if _PHRASE.search(said):  # "Final Answer: The final answer is 5" declares it once.
            continue
        if said.count("**") == 1:
            said = said.strip("* ")
        if is_labelled or len(text) <= _MAX_BRIEF_CHARS or _is_exact(plain(said)):
            found.append((said, phrase.end() + len(said)))
    return found


def declared(text: str) -> list[str]:
    """Each answer that the text declares, in order. Several may be parts, or second thoughts."""
    boxes, phrases = _in_boxes(text), _after_phrases(text)
    found = [(plain(said), end) for said, end in sorted(boxes + phrases, key=itemgetter(1))]
    if found and choice(found[-1][0]):
        # A letter settles the values that led up to it: "The closest answer is 3.46. The answer is (A)."
        answers = [letter for said, _ in found if (letter := choice(said))]
    elif found and len(text) - found[-1][1] <= _MAX_REMARK_CHARS:
        answers = [plain(said) for said, _ in boxes or phrases]
    else:
        answers = _HASHES.findall(text, max(0, len(text) - 60))
    return [answer for answer, _ in groupby(answers)]
