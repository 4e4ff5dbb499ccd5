"""Reduces an answer to the part on which it can be compared."""

import re
from typing import Any, NamedTuple

from gates.base import Answer
from gates.comparing import conclusions, statements
from gates.comparing.conclusions import Conclusion
from gates.comparing.fields import ANSWER_FIELDS, Call, as_written, field_name, without_reasoning
from gates.comparing.notation import plain
from gates.comparing.quantities import quantity
from gates.comparing.values import choice
from gates.reading import json_text, thinking

_MAX_TEXT_CHARS = 256_000
_MAX_JSON_CHARS = 64_000
_MAX_READ_CHARS = 16_000
"""Of other text, only the end is read."""
_MAX_BARE_CHARS = 160
_MAX_BARE_WORDS = 6
_OPENS_JSON = re.compile(r"\ufeff?\s*+(?:(?:`{3,}+|~{3,}+) ?\w*+\s*+)?[\[{]")
_OPENS_WITH_A_VERDICT = re.compile(r"\W{0,3}(?:yes|no)\**[,.:;!]\**\s+\S", re.IGNORECASE)
_CODE = re.compile(
    r"\n(?:def |class |import |(?i:select .* from |update \w+ set |delete from |insert into ))|[;{]\n"
)
_FILLER = re.compile(r"(?:(?:so|thus|therefore),? )?(?:it|that)(?: is|'s) (?=\S*\d)", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]{2,}")


class Calls(NamedTuple):
    calls: list[Call]


class Document(NamedTuple):
    value: Any


class Stated(NamedTuple):
    """Values that are declared to be the answer, or are all of it. Nearly always there is one."""

    values: list[str]


Final = Calls | Document | Stated | Conclusion


def _parsed(text: str) -> list[Any]:
    """The object or array that the text is, in a list; or an empty list."""
    if len(text) > _MAX_JSON_CHARS or not _OPENS_JSON.match(text):
        return []
    try:
        return json_text.documents(Answer(text))
    except ValueError:
        return []


def _of_value(text: str) -> Final | None:
    if documents := _parsed(text):
        return Document(documents[0])
    return Stated([text]) if text else None


def _of_field(found: list[Any]) -> Final | None:
    if len(found) == 1 and (text := as_written(found[0])) is not None:
        return _of_value(text.strip())
    return Document(found) if found else None


def _of_document(document: Any) -> Final:
    if isinstance(document, dict) and len(fields := without_reasoning(document)) == 1:
        [(key, value)] = fields.items()
        if field_name(key) in ANSWER_FIELDS and (text := as_written(value)):
            return Stated([text])
    return Document(document)


def _of_calls(answer: Answer, field: str | None) -> Final | None:
    if sum(len(call.arguments) + len(call.name) + 16 for call in answer.tool_calls) > _MAX_JSON_CHARS:
        return None
    # A custom tool takes free text.
    arguments = [(_parsed(call.arguments or "{}") or [call.arguments])[0] for call in answer.tool_calls]
    if field:
        arguments = [json_text.select(document, field) for document in arguments]
        if not any(arguments):
            return None
    return Calls([(call.name, given) for call, given in zip(answer.tool_calls, arguments, strict=True)])


def _of_sentence(text: str, working: str = "") -> Conclusion | None:
    return None if quantity(text) or choice(text) else conclusions.of_sentence(text, working)


def _of_short_text(text: str) -> Final | None:
    text = plain(text)
    if filler := _FILLER.match(text):
        text = text[filler.end() :]
    is_brief = text and len(_WORD.findall(text)) <= _MAX_BARE_WORDS
    return _of_sentence(text) or (Stated([text]) if is_brief else None)


def _of_text(text: str) -> Final | None:
    if statements.is_record(text):
        return None
    if (tagged := statements.in_tags(text)) is not None:
        return _of_value(tagged)
    if (value := statements.in_broken_json(text)) is not None:
        return _of_value(value)
    if "```" in text or _OPENS_WITH_A_VERDICT.match(text) or _CODE.search(f"\n{text}"):
        return None
    if values := statements.declared(text):
        return (_of_sentence(values[0], text) if len(values) == 1 else None) or Stated(values)
    return conclusions.of_calculation(text) or (
        _of_short_text(text) if len(text) <= _MAX_BARE_CHARS else None
    )


def final_answer(answer: Answer, field: str | None = None) -> Final | None:
    """None for prose, code and what was cut off, which only a judge can compare."""
    try:
        if answer.tool_calls:
            return _of_calls(answer, field)
        if len(answer.text) > _MAX_TEXT_CHARS or answer.finish_reason == "length":
            return None
        text = thinking.visible(answer.text)
        if documents := _parsed(text):
            return _of_field(json_text.select(documents, field)) if field else _of_document(documents[0])
        if len(text) > _MAX_JSON_CHARS and _OPENS_JSON.match(text):
            return None
        return _of_text(text[-_MAX_READ_CHARS:].strip())
    except (ArithmeticError, RecursionError):
        return None
