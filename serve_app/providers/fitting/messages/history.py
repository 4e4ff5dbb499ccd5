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


def _is_foreign(thinking: Json, request: Outgoing) -> bool:
    return is_sealed(thinking.get("signature")) or not request.keeps_reasoning


def _blocks(content: list[Json], ids: CallIds, request: Outgoing) -> Iterator[Json]:
    for block in content:
        kind = block["type"]
        if kind == "tool_use":
            yield block | {"id": ids.of_call(block["id"])}
        elif kind == "tool_result":
            yield block | {"tool_use_id": ids.of_result(block["tool_use_id"])}
        elif kind in THINKING_TYPES and _is_foreign(block, request):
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


def _with_readable_blocks(turns: list[Json], request: Outgoing) -> list[Json]:
    ids = CallIds(request.changes, None, unique=True)
    written = [b for turn in turns if turn["role"] == "assistant" for b in parts_of(turn["content"])]
    has_foreign = any(_is_foreign(block, request) for block in written if block["type"] in THINKING_TYPES)
    if not has_foreign and ids.would_keep([block["id"] for block in written if block["type"] == "tool_use"]):
        return turns
    fitted = []
    for turn in turns:
        if not (isinstance(content := turn["content"], list) and content):
            fitted.append(turn)
        elif blocks := list(_blocks(content, ids, request)):
            fitted.append(turn | {"content": blocks})
    return fitted


def _ending_for_claude(turns: list[Json], request: Outgoing) -> list[Json]:
    """OpenAI answers after a last assistant turn. Older Claudes continue it, and those that think refuse it."""
    if request.quirks.thinks and not request.quirks.prefill:
        request.changes.changed("messages.assistant")
        return [*turns, {"role": "user", "content": parts_of("Go on.")}]
    *blocks, last = turns[-1]["content"]
    last = last | {"text": last["text"].rstrip()} if last["type"] == "text" else last
    return [*turns[:-1], turns[-1] | {"content": [*blocks, last]}]


def fit_history(request: Outgoing) -> None:
    turns = _with_readable_blocks(request.body["messages"], request)
    places = [n for n, turn in enumerate(turns) if turn["role"] == "system"]
    roles = [turn["role"] for turn in turns] + ["assistant"]
    are_in_place = all(roles[n - 1] == "user" and roles[n + 1] == "assistant" for n in places)
    if places and (request.quirks.system_turns == "first" or not are_in_place):
        runs = groupby(turns, lambda turn: turn["role"] == "assistant")
        turns = [turn for _, run in runs for turn in _place_instructions(list(run), request)]
    if request.is_translated and turns[-1]["role"] == "assistant":
        turns = _ending_for_claude(turns, request)
    request.body["messages"] = turns
