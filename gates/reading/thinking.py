"""Telling an answer from the thinking that some models write in front of it."""

import re

import msgspec

_OPENING = re.compile(r"\s*+(?:<(think|thinking)>|\[(THINK)\])", re.IGNORECASE)
_CLOSING = "</think>"
_QUOTES = "`'\""


def _is_json(text: str) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (ValueError, RecursionError):
        return False
    return True


def _lone_closing_tag(text: str) -> int | None:
    """Where a closing tag stands whose opening tag was in the prompt, unless the answer only quotes it."""
    before, tag, after = text.partition(_CLOSING)
    if not tag or "<think>" in before:
        return None
    in_quotes = before and before[-1] in _QUOTES and after.startswith(before[-1])
    in_code = before.count("```") % 2 and after.count("```") % 2
    return None if in_quotes or in_code or _is_json(text) else len(before)


def split(text: str) -> tuple[str, str] | None:
    """The thinking without its tags, and what follows it. None if the text holds no thinking."""
    thoughts: list[str] = []
    position = 0
    while opening := _OPENING.match(text, position):
        tag = f"</{opening[1]}>" if opening[1] else f"[/{opening[2]}]"
        end = text.find(tag, opening.end())
        if end < 0:
            return "".join([*thoughts, text[opening.end() :]]), ""
        thoughts.append(text[opening.end() : end])
        position = end + len(tag)
    if thoughts:
        return "".join(thoughts), text[position:].lstrip()
    if (lone := _lone_closing_tag(text)) is None:
        return None
    return text[:lone], text[lone + len(_CLOSING) :].lstrip()


def visible(text: str) -> str:
    """What follows the thinking: all of a text that has none, and nothing while a block is open."""
    parts = split(text)
    return parts[1] if parts else text
