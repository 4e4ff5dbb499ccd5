"""Requests as they were sent, fine-tuning examples, pairs, and tables of prompts."""

from typing import Any

import msgspec

from serve_app.core.errors import invalid
from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.learning.logs.entry import (
    Entry,
    Place,
    UnusableError,
    body_of,
    decoded,
    recorded_of,
    request_of,
)
from serve_app.providers.pair_spellings import respelled_answer
from serve_app.providers.pairs import Recorded

PROMPT_NAMES = (
    "messages",
    "request",
    "prompt",
    "input",
    "question",
    "query",
    "user_message",
    "message",
    "text",
)
_SYSTEM_NAMES = ("system", "system_prompt", "instructions", "instruction")
_ANSWER_NAMES = ("response", "completion", "output", "answer")
_REFERENCE_NAMES = ("reference", "expected", "expected_output")


def _first(row: Json, names: tuple[str, ...]) -> Any:
    return next(iter(pick(row, *names).values()), None)


def _body(row: Json) -> Json:
    has_system = pick(row, "system", "system_prompt", "instruction")
    is_responses = "input" in row and not (pick(row, "messages", "prompt") or has_system)
    if isinstance(row.get("messages"), list):
        return row
    if is_responses and _is_input(row["input"]):
        return {"max_output_tokens": row.get("max_tokens")} | row
    for name in ("request", "body"):
        if isinstance(sent := decoded(row.get(name)), dict) and pick(sent, "messages", "input"):
            return sent
    if (prompt := _first(row, PROMPT_NAMES)) is None:
        raise invalid("messages", "is missing, and there is no `input` or `prompt`")
    if not str(prompt).strip():
        raise UnusableError("the prompt is empty")
    body = pick(row, "temperature", "max_tokens") | body_of(prompt)
    if "messages" in body and (system := _first(row, _SYSTEM_NAMES)):
        body["messages"] = [{"role": "system", "content": system}, *body["messages"]]
    return body


def _is_input(value: Any) -> bool:
    """Whether Responses would take it as it stands."""
    return isinstance(value, list) or (isinstance(value, str) and bool(value) and decoded(value) is value)


def _sides_of_a_pair(row: Json) -> list[Recorded]:
    strong, cheap = (
        msgspec.convert(respelled_answer(row.get(side), side), Recorded | None) or Recorded()
        for side in ("strong", "cheap")
    )
    return [strong, cheap, *cheap.samples]


def _is_example(body: Json) -> bool:
    """A fine-tuning example ends with its answer. A request that ends so, to begin the answer, has a cap."""
    match body.get("messages"):
        case [_, *_, {"role": "assistant"}]:
            return not pick(body, "max_tokens", "max_completion_tokens", "strong")
    return False


def read(row: Json, place: Place) -> Entry:
    body, reply = _body(row), _first(row, _ANSWER_NAMES)
    if reply is None and _is_example(body):
        body, reply = body | {"messages": body["messages"][:-1]}, body["messages"][-1]
    answer = recorded_of(reply, row.get("model") or body.get("model"), decoded(row.get("usage")) or None)
    others: list[Recorded] = []
    if "strong" in row:
        strong, *others = _sides_of_a_pair(row)
        answer = msgspec.structs.replace(strong, usage=strong.usage or answer.usage)
    return Entry(place, row.get("id"), request_of(body), answer, others, _first(row, _REFERENCE_NAMES))
