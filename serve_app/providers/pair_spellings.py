"""A line of pairs as people record it, from any of the three APIs, put in the one form that `Pair` has."""

import re
from typing import Any

from serve_app.core.errors import blaming_the_request, invalid
from serve_app.core.request import Json
from serve_app.dialects.base import Dialect, parts_of, pick
from serve_app.dialects.chat import CHAT
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.responses import RESPONSES
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES
from serve_app.dialects.translation.requests import to_chat

_TASK_FIELDS = {
    CHAT.name: (
        *("messages", "tools", "tool_choice", "functions", "function_call", "response_format"),
        *("max_tokens", "max_completion_tokens"),
    ),
    MESSAGES.name: ("messages", "system", "tools", "tool_choice", "output_config", "max_tokens"),
    RESPONSES.name: ("input", "instructions", "tools", "tool_choice", "text", "max_output_tokens"),
}
_SETTINGS = {
    CHAT.name: ("temperature", "top_p", "stop", "reasoning_effort", "verbosity", "parallel_tool_calls"),
    MESSAGES.name: ("temperature", "top_p", "stop_sequences", "thinking"),
    RESPONSES.name: ("temperature", "top_p", "reasoning", "parallel_tool_calls"),
}
_MESSAGES_BLOCKS = ("tool_use", "tool_result", "document", "image", *THINKING_TYPES)
_ANSWER_FIELDS = ("model", "finish_reason", "correct", "loss", "usage", "samples")
_LIKE_AN_ANSWER = re.compile(
    r"(?i)text|content|answer|response|output|complet|message|choice|generat|predict|reply|result|call"
)
_COUNTS = {"prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"}


def _dialect_of(line: Json) -> Dialect:
    if "messages" not in line:
        return RESPONSES if "input" in line else CHAT
    blocks = (block for turn in line["messages"] for block in parts_of(turn.get("content")))
    is_messages = (
        pick(line, "system", "output_config", "stop_sequences")
        or any("input_schema" in tool for tool in line.get("tools") or ())
        or any(block.get("type") in _MESSAGES_BLOCKS for block in blocks)
    )
    return MESSAGES if is_messages else CHAT


def task_as_chat(line: Json, *, with_settings: bool = False) -> Json:
    """The request in a line, without whatever else was logged beside it. Raises ApiError."""
    with blaming_the_request():
        dialect = _dialect_of(line)
        settings = _SETTINGS[dialect.name] if with_settings else ()
        return to_chat(dialect.name, pick(line, *_TASK_FIELDS[dialect.name], *settings), Changes())


def usage_as_chat(usage: Any, place: str) -> Json | None:
    """Messages leaves cached tokens out of `input_tokens`; the other two count them in."""
    if not usage:
        return None
    if not (isinstance(usage, dict) and _COUNTS & usage.keys()):
        raise invalid(
            place,
            "has no count named as Chat Completions, Responses or Messages name theirs",
        )
    for name, count in usage.items():
        if (
            name.endswith("_tokens")
            and count is not None
            and not (type(count) in (int, float) and count >= 0)
        ):
            raise invalid(f"{place}.{name}", "must be a count")
        if name.endswith("_tokens_details") and count and not isinstance(count, dict):
            raise invalid(f"{place}.{name}", "must be an object")
    counts = {name: int(count) if isinstance(count, float) else count for name, count in usage.items()}
    if pick(counts, "prompt_tokens", "completion_tokens"):
        return counts
    if pick(counts, "cache_read_input_tokens", "cache_creation_input_tokens"):
        return CHAT.write_usage(MESSAGES.read_usage(counts))
    renamed = {re.sub("^input", "prompt", re.sub("^output", "completion", n)): c for n, c in counts.items()}
    return pick(renamed, *renamed)


def _from_content(content: Any, place: str) -> Json:
    if not isinstance(content, str | list):
        raise invalid(place, "must be text, or a list of parts")
    parts = parts_of(content)
    for part in parts:
        if part["type"] not in ("text", "output_text", "tool_use", *THINKING_TYPES):
            raise invalid(place, f"has a part of type `{part['type']}`, which cannot be replayed")
    text = "".join(part.get("text", "") for part in parts)
    calls = [part for part in parts if part["type"] == "tool_use"]
    return {"text": text, "tool_calls": calls} if calls else {"text": text}


def _call(call: Json, place: str) -> Json:
    """With its arguments under that name, which is where `Recorded` looks."""
    function = call.get("function") or call.get("custom") or call
    if not isinstance(function.get("name"), str):
        raise invalid(place, "has a call with no `name`")
    if "custom" in call or "arguments" in function:
        return call
    spellings = pick(function, "input", "args", "parameters")
    return pick(call, "id") | {"name": function["name"], "arguments": next(iter(spellings.values()), "")}


def respelled_answer(answer: Any, place: str) -> Any:
    if not isinstance(answer, dict):
        return answer  # `Pair` names what is wrong with it.
    found = pick(answer, "text", "tool_calls")
    if "text" not in found and answer.get("content") is not None:
        found = _from_content(answer["content"], f"{place}.content") | found
    if not found:
        # Replayed as a bare label, the answer would get a made-up length and pass no gate.
        for name, value in answer.items():
            is_unread = name not in _ANSWER_FIELDS and value and isinstance(value, str | list | dict)
            if is_unread and (answer.get("correct") is None or _LIKE_AN_ANSWER.search(name)):
                raise invalid(f"{place}.{name}", "is not read; an answer goes in `text` or `tool_calls`")
    if calls := found.get("tool_calls"):
        found["tool_calls"] = [_call(call, f"{place}.tool_calls") for call in calls]
    samples = answer.get("samples") or []
    return {
        **answer,
        **found,
        "usage": usage_as_chat(answer.get("usage"), f"{place}.usage"),
        "samples": [respelled_answer(sample, f"{place}.samples[{n}]") for n, sample in enumerate(samples)],
    }


def respelled(line: Json) -> Json:
    """Raises ApiError, naming the field, where something recorded could not be used."""
    with blaming_the_request():
        answers = {side: respelled_answer(line[side], side) for side in ("cheap", "strong") if side in line}
        judge = line.get("judge")
        if not (isinstance(judge, dict) and isinstance(judge.get("verdicts"), list)):
            judge = None  # A name or a note there is an annotation like any other.
        return line | task_as_chat(line) | answers | {"judge": judge}
