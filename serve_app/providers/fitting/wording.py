"""The words that the gateway adds to a prompt."""

from typing import Any

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of

_HINT = (
    "\n\nA good answer to this begins as follows.\n<opening>\n{opening}\n</opening>\n"
    "Write that answer in full, from its first word, and do not mention this note."
)


def with_hint(turns: list[Json], opening: str, *, prefilled: bool, text_type: str = "text") -> list[Json]:
    if prefilled:
        return [*turns, {"role": "assistant", "content": opening}]
    note = _HINT.format(opening=opening)
    if turns[-1].get("role") != "user":
        return [*turns, {"role": "user", "content": note.lstrip()}]
    # Joined to the user's turn, since some chat templates refuse two in a row.
    content = turns[-1].get("content") or ""
    noted = content + note if isinstance(content, str) else [*content, {"type": text_type, "text": note}]
    return [*turns[:-1], {**turns[-1], "content": noted}]


def as_reminder(content: Any) -> list[Json]:
    """Instructions as parts of a user turn, marked as Claude Code marks them for its older models."""
    return [
        {**part, "text": f"<system-reminder>\n{part['text']}\n</system-reminder>"} if "text" in part else part
        for part in parts_of(content)
    ]


def demanding_a_call(name: str | None) -> str:
    return f"You must call the tool {name}." if name else "You must call a tool."
