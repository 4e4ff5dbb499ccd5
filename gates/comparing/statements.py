"""Finds the answer that a text declares as such: in tags, in a box, or after "the answer is"."""

import re
from operator import attrgetter
from typing import NamedTuple

from gates.comparing.fields import ANSWER_FIELDS, REASONING_BESIDE_AN_ANSWER, field_name
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity
from gates.comparing.values import MAX_VALUE_CHARS, choice
from gates.reading.numerals import NUMBER

_MAX_REMARK_CHARS = 400
"""How much may follow a declared value. With more, the rest is part of the answer too."""
_MAX_BRIEF_CHARS = 500
"""In a longer text, "the answer is" and some words may be a turn of phrase."""
_MAX_STATEMENTS = 12
_BOX = re.compile(r"\\boxed\{((?:[^{}]++|\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\})*+)\}")
_SIGN_BEFORE_BOX = re.compile(r"[-€£¥₹]*\Z")
_UNIT_AFTER_BOX = re.compile(
    r"(?:\$|\\\))?((?:(?!\\boxed|\\end|\\\\| (?:and|more|less|fewer) )[^\n.,$]){0,40})"
)
_PHRASE = re.compile(r"(?:answer|Answer|ANSWER)\**(?: is\b\**:?|:)(?:\*\*(?=\s))?\s{0,4}(?=([^\n]{1,300}))")
_LABELLED = re.compile(r"(?:final |^[#* ]*)\Z", re.IGNORECASE | re.MULTILINE)
_HASHES = re.compile(r"^#### ?([-$]*\d[^\n]{0,40})\Z", re.MULTILINE)
# A full stop after one letter ends a choice only if a sentence plainly follows, and not a surname.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Za-z])\.\**(?: |$)|,? (?:because|since) .*?(?:\. |$)"
    r"|\. (?=(?:I|It|The|This|That|These|We|Here|Let|Since|Because|Option|Explanation:) )"
)
_SECOND_THOUGHT = re.compile(
    r"\b(?:[Ww]ait[,.!]|Actually|[Cc]orrection:|[Oo]n (?:reflection|second)|that(?: is|'s) (?:wrong|incorrect))"
    r"|^[A-J]$",
    re.MULTILINE,
)
_WORD = re.compile(r"(?<![\\\w])(?!sqrt)[^\W\d]{2}")
_KEY = re.compile(r"""["']([^"'\n]{1,40})["']\s*:""")
_LAST_VALUE = re.compile(r'\s*(?:"([^"\n]*)"|(-?[\d.]+))\s*\}')
_TAG = re.compile(r"</(\w+)>")
_RECORD_LINE = re.compile(r"[-* ]*([^\W\d]+(?: [^\W\d]+)?)\**:")


class _Statement(NamedTuple):
    value: str
    end: int


def _are_only_an_answer(keys: list[str]) -> bool:
    return set(map(field_name, keys)) <= ANSWER_FIELDS | REASONING_BESIDE_AN_ANSWER


def is_record(text: str) -> bool:
    """Whether the text is tags or `key: value` lines, of which an answer would be only one field."""
    if "</answer>" in text:
        return not _are_only_an_answer(_TAG.findall(text))
    keys = []
    for line in filter(None, text.splitlines()):
        if not (key := _RECORD_LINE.match(line)):
            return False
        keys.append(key[1])
    return len(keys) > 1 and not _are_only_an_answer(keys)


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


def _in_box(box: re.Match[str]) -> _Statement:
    r"""A number's sign, scale or unit may stand outside its box: `-\boxed{5} million`."""
    text, value = box.string, plain(box[1])
    sign = _SIGN_BEFORE_BOX.search(text, max(0, box.start() - 2), box.start())
    unit = _UNIT_AFTER_BOX.match(text, box.end())
    if not (sign and unit and quantity(value)):
        return _Statement(value, box.end())
    return _Statement(" ".join(plain(sign[0] + value + unit[1].strip("*")).split()), unit.end())


def _in_boxes(text: str) -> list[_Statement]:
    boxes = list(_BOX.finditer(text)) if 0 < text.count("\\boxed{") <= _MAX_STATEMENTS else []
    return [] if sum(len(box[1]) for box in boxes) > MAX_VALUE_CHARS else list(map(_in_box, boxes))


def _after_phrase(phrase: re.Match[str]) -> _Statement | None:
    text, line = phrase.string, phrase[1]
    stop = _SENTENCE_END.search(line)
    said = line[: stop.start()] if stop else line
    if _PHRASE.search(said):  # "Final Answer: The final answer is 5" declares it once.
        return None
    value = plain(said.strip("* ") if said.count("**") == 1 else said)
    if choice(value) or quantity(value) or not _WORD.search(value):
        return _Statement(value, phrase.end() + (stop.end() if stop else len(line)))
    # Words have no sure end: "Mt. Fuji", or "Yes. Take 400 mg." So all that follows is the answer.
    if len(text) <= _MAX_BRIEF_CHARS or _LABELLED.search(text, max(0, phrase.start() - 8), phrase.start()):
        return _Statement(plain(text[phrase.end() :]), phrase.end())
    return None


def _adds_nothing(remark: str, value: str) -> bool:
    is_short = len(remark) <= _MAX_REMARK_CHARS
    return is_short and set(NUMBER.findall(remark)) <= set(NUMBER.findall(value))


def declared(text: str) -> list[str]:
    """Each answer that the text declares, in order. Several may be parts, or second thoughts."""
    boxes = _in_boxes(text)
    phrases = list(filter(None, map(_after_phrase, list(_PHRASE.finditer(text))[-_MAX_STATEMENTS:])))
    found = sorted(boxes + phrases, key=attrgetter("end"))
    if not found:
        return _HASHES.findall(text, max(0, len(text) - 60))
    remark = text[found[-1].end :]
    if _SECOND_THOUGHT.search(remark):
        return []
    if choice(found[-1].value):
        # A letter settles the values that led up to it: "The closest answer is 3.46. The answer is (A)."
        answers = [choice(value) or value for value, _ in found]
        if text.lower().count("answer:") < 2:  # With more, these are the answers to several questions.
            answers = list(filter(choice, answers))
    else:
        answers = [value for value, _ in boxes or phrases] if _adds_nothing(remark, found[-1].value) else []
    return answers[:1] if len(set(answers)) == 1 else answers
