"""Responses events, to and from steps."""

from itertools import count

from msgspec.structs import replace

from serve_app.core.request import Json
from serve_app.dialects.responses.reply import INPUT_FIELDS
from serve_app.dialects.responses.stream import INPUT_EVENTS
from serve_app.dialects.translation.blocks import Block, Envelope, Step, Text, Thought, ToolCall, joined
from serve_app.dialects.translation.responses import reply, turns

_CALL_DELTAS = {f"response.{name}.delta" for name in INPUT_EVENTS.values()}
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")


class Reader:
    """Items may interleave, and blocks cannot. So one that begins inside another waits for the end."""

    def __init__(self) -> None:
        self.envelope: Envelope | None = None
        self._open: int | None = None
        self._waiting: dict[int, list[Json]] = {}
        self._item: Json = {}
        self._streaming: str | None = None
        """The kind of delta that the latest item has had."""

    def read(self, event: Json) -> list[Step]:
        if (index := event.get("output_index")) is not None:
            if index != self._open and (self._waiting or self._open is not None):
                self._waiting.setdefault(index, []).append(event)
                return []
            self._open = None if event["type"] == "response.output_item.done" else index
        return self._steps(event)

    def flush(self) -> list[Step]:
        return [step for events in self._waiting.values() for event in events for step in self._steps(event)]

    def _steps(self, event: Json) -> list[Step]:
        kind = event["type"]
        if kind in _TEXT_DELTAS or kind in _CALL_DELTAS:
            begins, self._streaming = kind != self._streaming, kind
            if begins and kind in _TEXT_DELTAS:
                return [Text(event["delta"], self._item.get("phase") == "commentary", "refusal" in kind)]
            return [event["delta"]]
        if kind == "response.created":
            self.envelope = reply.read_envelope(event["response"])
        elif kind == "response.output_item.added":
            self._item, self._streaming = event["item"], None
            if field := INPUT_FIELDS.get(self._item["type"]):
                return [*turns.read_item(self._item | {field: ""})]
        elif kind == "response.output_item.done" and not self._streaming:
            # Reasoning, or an item that came whole.
            field = INPUT_FIELDS.get(event["item"]["type"])
            return [event["item"][field]] if field else [*turns.read_item(event["item"])]
        return []


def _delta_name(block: Text | ToolCall) -> str:
    if isinstance(block, ToolCall):
        return INPUT_EVENTS[turns.call_type(block)]
    return "refusal" if block.is_refusal else "output_text"


class Writer:
    def __init__(self, request: Json) -> None:
        self._request = request
        self._sequence = count()
        self._envelope = Envelope("", "")
        self._done: list[Block] = []
        self._open: list[Step] = []
        self._place: Json = {}

    def start(self, envelope: Envelope) -> list[Json]:
        self._envelope = envelope
        response = reply.write_reply([], envelope, self._request) | {"status": "in_progress", "usage": None}
        return [self._event(name, response=response) for name in ("created", "in_progress")]

    def write(self, step: Step) -> list[Json]:
        if isinstance(step, str):
            self._open.append(step)
            block = self._open[0]
            assert isinstance(block, Text | ToolCall)
            return [self._event(f"{_delta_name(block)}.delta", **self._place, delta=step)]
        events = self._close("completed")
        if isinstance(step, Thought):
            return events + self._begin(step)
        events += self._begin(replace(step, text=""))
        return events + self.write(step.text) if step.text else events

    def finish(self, envelope: Envelope) -> list[Json]:
        events = self._close("completed" if envelope.finish_reason == "stop" else "incomplete")
        response = reply.write_reply(self._done, envelope, self._request)
        return [*events, self._event(response["status"], response=response)]

    def _begin(self, block: Block) -> list[Json]:
        self._open, index = [block], len(self._done)
        item = reply.write_item(block, self._envelope, index, "in_progress")
        self._place = {"item_id": item["id"], "output_index": index}
        if not isinstance(block, Text):
            return [self._event("output_item.added", output_index=index, item=item)]
        self._place |= {"content_index": 0, "logprobs": []}
        return [
            self._event("output_item.added", output_index=index, item=item | {"content": []}),
            self._event("content_part.added", **self._place, part=reply.write_part(block)),
        ]

    def _close(self, status: str) -> list[Json]:
        if not self._open:
            return []
        [block], index, events = joined(self._open), len(self._done), []
        self._done.append(block)
        self._open = []
        if isinstance(block, Text):
            said = {"refusal" if block.is_refusal else "text": block.text}
            events.append(self._event(f"{_delta_name(block)}.done", **self._place, **said))
            events.append(self._event("content_part.done", **self._place, part=reply.write_part(block)))
        elif isinstance(block, ToolCall):
            said = {"name": block.name, INPUT_FIELDS[turns.call_type(block)]: block.text}
            events.append(self._event(f"{_delta_name(block)}.done", **self._place, **said))
        item = reply.write_item(block, self._envelope, index, status)
        return [*events, self._event("output_item.done", output_index=index, item=item)]

    def _event(self, kind: str, /, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._sequence), **fields}
