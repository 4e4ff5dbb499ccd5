"""Noting in a conversation's own history which of its turns the strong model did not write.

A client sends the id of every tool call back on each later turn. So a suffix on the ids of a cheap answer
tells any Router what each model's cache holds, with nothing stored. No provider sees the suffix.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from serve_app.core.request import DialectName, Json

MARK = "_hg"
_Place = tuple[Json, str]
"""An object, and the name of its field that may hold a call's id."""


def _objects(value: Any) -> list[Json]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _in_turns(dialect: DialectName, turns: Iterable[Json]) -> Iterator[_Place]:
    """Of calls and their results."""
    for turn in turns:
        if dialect == "responses":
            if str(turn.get("type")).startswith(("function_call", "custom_tool_call")):
                yield turn, "call_id"
        elif dialect == "chat":
            yield turn, "tool_call_id"
            yield from ((call, "id") for call in _objects(turn.get("tool_calls")))
        else:
            for block in _objects(turn.get("content") or turn.get("content_block")):
                if block.get("type") in ("tool_use", "tool_result"):
                    yield block, "id" if block["type"] == "tool_use" else "tool_use_id"


def _turns_of_reply(dialect: DialectName, reply: Json) -> list[Json]:
    if dialect == "chat":
        return [
            choice.get("message") or choice.get("delta") or {} for choice in _objects(reply.get("choices"))
        ]
    if dialect == "responses":
        return _objects(reply.get("item") or (reply.get("response") or reply).get("output"))
    return [reply]


def mark_calls(dialect: DialectName, replies: Iterable[Json]) -> None:
    """In place, in whole replies or the events of a stream."""
    for holder, name in _in_turns(dialect, (t for reply in replies for t in _turns_of_reply(dialect, reply))):
        if isinstance(call_id := holder.get(name), str) and call_id and not call_id.endswith(MARK):
            holder[name] = call_id + MARK


def unmark_calls(dialect: DialectName, request: Json) -> None:
    """In place."""
    turns = _objects(request.get("input" if dialect == "responses" else "messages"))
    for holder, name in _in_turns(dialect, turns):
        if isinstance(call_id := holder.get(name), str):
            holder[name] = call_id.removesuffix(MARK)
