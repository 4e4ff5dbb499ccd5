"""The words that the gateway adds to a prompt."""

import math
from typing import Any

from serve_app.core.call import PLAN_REQUEST, Call
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of

_HINT = (
    "\n\nA good answer to this begins as follows.\n<opening>\n{opening}\n</opening>\n"
    "Write that answer in full, from its first word, and do not mention this note."
)
_PLAN = (
    "\n\nHere is a plan for answering this.\n<plan>\n{opening}\n</plan>\n"
    "Follow it, write the answer in full, and do not mention the plan or this note."
)
_WORDS_A_TOKEN = 0.6
"""On the low side, so that a plan ends inside its cap."""


def hint_note(call: Call) -> str | None:
    """What a call adds to the user's turn, to ask for a plan or to hand on a hint."""
    if call.opening is not None:
        return (_PLAN if call.is_about_a_plan else _HINT).format(opening=call.opening)
    words = math.ceil(call.hint_tokens * _WORDS_A_TOKEN)
    return PLAN_REQUEST.format(words=words) if call.is_about_a_plan else None


def with_note(turns: list[Json], note: str, text_type: str = "text") -> list[Json]:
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
