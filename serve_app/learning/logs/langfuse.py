"""Langfuse's observations, as its pages, its API and its scheduled exports give them."""

from typing import Any

import msgspec

from serve_app.core.request import Json
from serve_app.learning.logs.entry import (
    Entry,
    Place,
    UnusableError,
    body_of,
    decoded,
    recorded_of,
    request_of,
)
from serve_app.learning.logs.litellm import is_incomplete


def recognises(row: Json) -> bool:
    return "type" in row and not row.keys().isdisjoint(("traceId", "trace_id", "traceid"))


def _settings(row: Json) -> Json:
    """Langfuse's OpenAI wrapper writes a missing cap as "Infinity", and the schema into the metadata."""
    logged = decoded(row.get("modelparameters")) or {}
    settings = {
        name: value
        for name, value in logged.items()
        if not (name.startswith("max_") and type(value) is not int)
    }
    metadata = decoded(row.get("metadata"))
    if isinstance(metadata, dict) and "response_format" in metadata:
        settings["response_format"] = metadata["response_format"]
    nested = {name: decoded(value) for name, value in settings.items()}
    is_schema = isinstance(nested.get("response_format"), dict)
    return {name: value for name, value in nested.items() if is_schema or name != "response_format"}


def _usage(details: Json) -> Json | None:
    """Each token is under one name only, such as `input` or `input_cached_tokens`."""

    def total(*words: str) -> int:
        return sum(count or 0 for name, count in details.items() if any(word in name for word in words))

    if not total("input"):
        return None
    return {
        "prompt_tokens": total("input"),
        "completion_tokens": total("output"),
        "prompt_tokens_details": {"cached_tokens": total("cached", "cache_read")},
    }


def _reply(output: Any) -> Any:
    """An output that is no message is the answer itself, which Langfuse parses if it is JSON."""
    match reply := decoded(output):
        case {"role": _} | {"choices": _} | {"object": "response"} | None:
            return reply
        case [{"role": "assistant"} as message]:
            return message
        case [{"type": str()}, *_] | {"type": "function_call" | "reasoning"}:
            return None  # Loose blocks or items, whose shape depends on the integration. It is asked again.
    return output if isinstance(output, str) else msgspec.json.encode(output).decode()


def read(logged: Json, place: Place) -> Entry:
    # Pages and the API write `modelParameters`, and scheduled exports `model_parameters`.
    row = {name.replace("_", "").lower(): value for name, value in logged.items()}
    if str(row["type"]).upper() != "GENERATION":
        raise UnusableError("it is not a generation")
    if not row.get("input") or is_incomplete(row["input"]):
        raise UnusableError("Langfuse has no whole input for it")
    if "@@@langfuseMedia" in str(row["input"]):
        raise UnusableError("its attachments are not in the export")
    is_whole = row.get("level") != "ERROR" and not is_incomplete(row.get("output"))
    answer = recorded_of(
        _reply(row.get("output")) if is_whole else None,
        row.get("providedmodelname") or row.get("model"),
        _usage(decoded(row.get("usagedetails")) or {}),
    )
    return Entry(place, row.get("id"), request_of(_settings(row) | body_of(row["input"])), answer)
