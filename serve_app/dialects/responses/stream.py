"""Responses stream events, to and from chat chunks."""

from itertools import count

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects import sse
from serve_app.dialects.base import pick
from serve_app.dialects.chat.assembly import new_chunk
from serve_app.dialects.responses import items, reply

_INPUT_EVENTS = {
    "function_call": "response.function_call_arguments",
    "custom_tool_call": "response.custom_tool_call_input",
}
_CALL_DELTAS = {f"{prefix}.delta": items.TOOL_TYPES[item] for item, prefix in _INPUT_EVENTS.items()}
_TEXT_DELTAS = {f"response.{kind}.delta": field for field, (kind, _) in reply.PARTS.items()}


def read_event(event: Json) -> Json | None:
    match kind := event["type"]:
        case _ if kind in _TEXT_DELTAS:
            return new_chunk({_TEXT_DELTAS[kind]: event["delta"]})
        case _ if kind in _CALL_DELTAS:
            tool, field = _CALL_DELTAS[kind]
            fragment = {"index": event["output_index"], tool: {field: event["delta"]}}
            return new_chunk({"tool_calls": [fragment]})
        case "response.output_item.added" if event["item"]["type"] in items.TOOL_TYPES:
            call = {"index": event["output_index"], **items.call_from_item(event["item"])}
            return new_chunk({"tool_calls": [call]})
        case "response.created":
            return new_chunk({}, **pick(event["response"], "id", "model"))
        case "response.completed" | "response.incomplete":
            whole = reply.to_chat(event["response"])
            finish_reason = whole["choices"][0]["finish_reason"]
            return new_chunk({}, finish_reason, **pick(whole, "usage", "service_tier"))
        case "response.failed":
            return {"error": event["response"].get("error") or "The response failed."}
        case "error":
            return {"error": event}
    return None


class EventWriter:
    """Text goes out live; a refusal and tool calls follow whole."""

    def __init__(self, request: Json) -> None:
        self._request = request
        self._sequence = count()
        self._response: Json | None = None
        self._text_item: Json | None = None

    def write(self, chunks: list[Json]) -> bytes:
        events = []
        for chunk in chunks:
            if self._response is None:
                self._response = reply.empty_response(chunk, self._request)
                events += [
                    self._event(f"response.{s}", response=self._response) for s in ("created", "in_progress")
                ]
            if text := chunk["choices"][0]["delta"].get("content"):
                if self._text_item is None:
                    self._text_item = reply.message_item(chunk, "content", "in_progress", [])
                    events += self._open_message(0, self._text_item, "content")
                events.append(self._text("delta", 0, self._text_item, "content", text))
        return sse.typed_events(events)

    def finish(self, completion: Json, receipt: Json) -> bytes:
        response = reply.from_chat(completion, self._request)
        events = []
        for index, item in enumerate(response["output"]):
            events += self._end_message(index, item) if item["type"] == "message" else self._call(index, item)
            events.append(self._event("response.output_item.done", output_index=index, item=item))
        response["hintgate"] = receipt
        events.append(self._event(f"response.{response['status']}", response=response, hintgate=receipt))
        return sse.typed_events(events)

    def fail(self, error: ApiError) -> bytes:
        details = {"code": error.code, "message": error.message, "param": error.param}
        # The SDK raises only for a nested `error`; the API's own event has the fields flat.
        events = [self._event("error", **details, error=details)]
        failed = {"status": "failed", "error": {"code": "server_error", "message": error.message}}
        events.append(self._event("response.failed", response=(self._response or {}) | failed))
        return sse.typed_events(events)

    def _event(self, kind: str, **fields: object) -> Json:
        return {"type": kind, "sequence_number": next(self._sequence), **fields}

    def _in_part(self, kind: str, index: int, item: Json, **fields: object) -> Json:
        return self._event(kind, item_id=item["id"], output_index=index, content_index=0, **fields)

    def _text(self, step: str, index: int, item: Json, field: str, text: str) -> Json:
        kind, name = reply.PARTS[field]
        said = {"delta" if step == "delta" else name: text}
        return self._in_part(f"response.{kind}.{step}", index, item, logprobs=[], **said)

    def _open_message(self, index: int, item: Json, field: str) -> list[Json]:
        empty = {**item, "status": "in_progress", "content": []}
        return [
            self._event("response.output_item.added", output_index=index, item=empty),
            self._in_part("response.content_part.added", index, item, part=reply.new_part(field, "")),
        ]

    def _end_message(self, index: int, item: Json) -> list[Json]:
        [part] = item["content"]
        field = "refusal" if part["type"] == "refusal" else "content"
        text = part[reply.PARTS[field][1]]
        events = []
        if field == "refusal":
            events = self._open_message(index, item, field)
            events.append(self._text("delta", index, item, field, text))
        events.append(self._text("done", index, item, field, text))
        return [*events, self._in_part("response.content_part.done", index, item, part=part)]

    def _call(self, index: int, item: Json) -> list[Json]:
        prefix, (_, field) = _INPUT_EVENTS[item["type"]], items.TOOL_TYPES[item["type"]]
        place = {"item_id": item["id"], "output_index": index}
        empty = {**item, field: "", "status": "in_progress"}
        return [
            self._event("response.output_item.added", output_index=index, item=empty),
            self._event(f"{prefix}.delta", **place, delta=item[field]),
            self._event(f"{prefix}.done", **place, name=item["name"], **{field: item[field]}),
        ]
