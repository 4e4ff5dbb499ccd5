"""A stream of Responses events: reading one, and making one from a whole response."""

from collections.abc import Iterator

from serve_app.core.errors import ApiError
from serve_app.core.request import Json, Request
from serve_app.dialects import sse
from serve_app.dialects.base import Said
from serve_app.dialects.responses.reply import INPUT_FIELDS, is_call

_ENDINGS = ("response.completed", "response.incomplete")
INPUT_EVENTS = {"function_call": "function_call_arguments", "custom_tool_call": "custom_tool_call_input"}
_PART_FIELDS = {"output_text": "text", "refusal": "refusal"}


def said_in(events: list[Json]) -> Said:
    text, unseen, has_call, has_more = [], [], False, False
    for event in events:
        kind = event.get("type") or ""
        if kind == "response.output_text.delta":
            text.append(event["delta"])
            has_more = has_more or bool(event.get("logprobs"))
        elif kind.endswith(".delta"):
            unseen.append(str(event.get("delta") or ""))
        elif kind in ("response.output_item.added", "response.output_item.done"):
            has_call = has_call or is_call(event["item"])
            has_more = has_more or kind == "response.output_item.done"
    return Said("".join(text), "".join(unseen), has_call, has_more)


class ResponseAssembler:
    def __init__(self) -> None:
        self.usage: Json | None = None
        self._items: list[Json] = []
        self._response: Json | None = None

    def add(self, event: Json) -> bool:
        kind = event.get("type")
        if kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind in _ENDINGS or kind == "response.failed":
            self._response = event["response"]
            self.usage = event["response"].get("usage")
        return kind in _ENDINGS

    def close(self) -> list[Json]:
        return []

    def whole(self) -> Json | None:
        # Codex asks the provider not to repeat in the last event what it has already sent.
        return self._response and self._response | {"output": self._response.get("output") or self._items}


def _part_events(place: Json, part: Json) -> Iterator[tuple[str, Json]]:
    field = _PART_FIELDS.get(kind := part["type"])
    yield "content_part.added", place | {"part": part | {field: ""} if field else part}
    if field:
        scores = {"logprobs": part.get("logprobs") or []}
        yield f"{kind}.delta", place | scores | {"delta": part[field]}
        yield f"{kind}.done", place | scores | {field: part[field]}
    yield "content_part.done", place | {"part": part}


def _item_events(index: int, item: Json) -> Iterator[tuple[str, Json]]:
    place, field = {"item_id": item.get("id"), "output_index": index}, INPUT_FIELDS.get(item["type"])
    emptied: Json = {field: ""} if field else {"content": []} if item["type"] == "message" else {}
    begun = item | emptied | {"status": "in_progress"} if emptied else item
    yield "output_item.added", {"output_index": index, "item": begun}
    if field:
        kind = INPUT_EVENTS[item["type"]]
        yield f"{kind}.delta", place | {"delta": item[field]}
        yield f"{kind}.done", place | {"name": item["name"], field: item[field]}
    elif item["type"] == "message":
        for position, part in enumerate(item["content"]):
            yield from _part_events(place | {"content_index": position}, part)
    yield "output_item.done", {"output_index": index, "item": item}


def events_of(response: Json) -> list[Json]:
    begun: Json = response | {
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    events = [
        *((kind, {"response": begun}) for kind in ("created", "in_progress")),
        *(event for index, item in enumerate(response["output"]) for event in _item_events(index, item)),
        (response["status"], {"response": response}),
    ]
    return [
        {"type": f"response.{kind}", "sequence_number": number, **fields}
        for number, (kind, fields) in enumerate(events)
    ]


class EventWriter:
    def __init__(self, request: Request) -> None:
        self._is_codex = "originator" in request.headers
        self._response: Json | None = None
        self._sequence_number = -1

    def write(self, events: list[Json]) -> bytes:
        for event in events:
            self._response = event.get("response", self._response)
            self._sequence_number = event.get("sequence_number", self._sequence_number + 1)
        return sse.typed_events(events)

    def finish(self, events: list[Json], reply: Json, receipt: Json) -> bytes:
        added = {"hintgate": receipt}
        return sse.typed_events(
            event | {"response": event["response"] | added} | added
            if event.get("type") in _ENDINGS
            else event
            for event in events
        )

    def fail(self, error: ApiError) -> bytes:
        details = {"code": error.code, "message": error.message, "param": error.param}
        # Codex reads the code to tell a context that is too long from a fault worth retrying.
        code = {400: error.code, 429: "rate_limit_exceeded"}.get(error.status, "server_error")
        failed = {"status": "failed", "error": {"code": code, "message": error.message}}
        events: list[Json] = [
            # The SDK raises only for a nested `error`; the API's own event has the fields flat.
            {"type": "error", **details, "error": details},
            {"type": "response.failed", "response": (self._response or {}) | failed},
        ]
        first = self._sequence_number + 1
        return sse.typed_events(event | {"sequence_number": n} for n, event in enumerate(events, first))

    def keep_alive(self) -> bytes:
        # Codex counts only events as life, and OpenAI's SDK raises at any event before the response's first.
        if self._is_codex or self._response:
            return sse.typed_events([{"type": "keepalive", "sequence_number": max(self._sequence_number, 0)}])
        return sse.COMMENT
