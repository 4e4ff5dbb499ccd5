"""Making a Messages history acceptable to the model that is about to read it."""

from collections.abc import Iterator
from itertools import groupby

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.translation.blocks import is_sealed
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES
from serve_app.providers.fitting.ids import CallIds
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.wording import as_reminder


def _blocks(content: list[Json], ids: CallIds, request: Outgoing) -> Iterator[Json]:
    for block in content:
        kind = block["type"]
        if kind == "tool_use":
            yield block | {"id": ids.of_call(block["id"])}
        elif kind == "tool_result":
            yield block | {"tool_use_id": ids.of_result(block["tool_use_id"])}
        elif kind in THINKING_TYPES and (is_sealed(block.get("signature")) or not request.keeps_reasoning):
            request.changes.dropped("messages.reasoning")
        else:
            yield block


def _as_user_text(run: list[Json], request: Outgoing) -> list[Json]:
    request.changes.changed("messages.system")
    blocks = []
    for turn in run:
        request.changes.dropped_others(turn, ("role", "content"), "messages.")
        blocks += (as_reminder if turn["role"] == "system" else parts_of)(turn["content"])
    blocks.sort(key=lambda block: block["type"] != "tool_result")
    return [{"role": "user", "content": blocks}] if blocks else []


def _place_instructions(run: list[Json], request: Outgoing) -> list[Json]:
    """`run` is what stands between two assistant turns. Claude reads system turns only at its end."""
    system = [turn for turn in run if turn["role"] == "system"]
    if not system:
        return run
    if request.quirks.system_turns == "first" or len(system) == len(run):
        return _as_user_text(run, request)
    placed = [turn for turn in run if turn["role"] != "system"] + system
    if any(before is not after for before, after in zip(run, placed, strict=True)):
        request.changes.changed("messages.system")
    return placed


def fit_history(request: Outgoing) -> None:
    ids = CallIds(request.changes, None, unique=True)
    turns = []
    for turn in request.body["messages"]:
        if isinstance(content := turn["content"], list) and content:
            turn = turn | {"content": list(_blocks(content, ids, request))}
            if not turn["content"]:
                continue
        turns.append(turn)
    runs = groupby(turns, lambda turn: turn["role"] == "assistant")
    request.body["messages"] = [turn for _, run in runs for turn in _place_instructions(list(run), request)]
