"""A stream of Messages events: reading one, and making one from a whole message."""

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects import sse
from serve_app.dialects.base import Said, pick
from serve_app.dialects.messages.reply import arguments_of, error_body, input_of

_GROWING_FIELDS = ("text", "thinking", "partial_json")
_BEGIN_EMPTY = ("text", "thinking")
_ENDING_FIELDS = ("stop_reason", "stop_sequence", "stop_details")


def said_in(events: list[Json]) -> Said:
    text, unseen, has_call, has_more = [], [], False, False
    for event in events:
        if (kind := event.get("type")) == "content_block_delta":
            delta = event["delta"]
            if "text" in delta:
                text.append(delta["text"])
            elif "thinking" in delta or "partial_json" in delta:
                unseen.append(delta.get("thinking") or delta.get("partial_json") or "")
            else:
                has_more = has_more or any(value for name, value in delta.items() if name != "type")
        elif kind == "content_block_start":
            block = event["content_block"]
            text.append(block.get("text") or "" if block["type"] == "text" else "")
            has_call = has_call or block["type"] == "tool_use"
            has_more = has_more or block["type"] not in _BEGIN_EMPTY
    return Said("".join(text), "".join(unseen), has_call, has_more)


class MessageAssembler:
    def __init__(self) -> None:
        self.usage: Json | None = None
        self._message: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: dict[tuple[int, str], list[str]] = {}

    def add(self, event: Json) -> bool:
        match event.get("type"):
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "message_start":
                self._message = dict(event["message"])
                self.usage = self._message.get("usage")
            case "message_delta":
                self._message |= event["delta"]
                self._message |= {n: v for n, v in event.items() if n not in ("type", "delta", "usage")}
                if latest := event.get("usage"):  # Running totals, which may leave the input out.
                    self.usage = (self.usage or {}) | pick(latest, *latest)
                return bool(event["delta"].get("stop_reason"))
        return False

    def _add_delta(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for name, value in delta.items():
            if name in _GROWING_FIELDS:
                self._pieces.setdefault((index, name), []).append(value)
            elif name == "citation":
                self._pieces.setdefault((index, "citations"), []).append(value)
            elif name != "type":
                block[name] = value

    def close(self) -> list[Json]:
        return []

    def whole(self) -> Json | None:
        if not self._message.get("stop_reason"):
            return None
        blocks = {index: dict(block) for index, block in self._blocks.items()}
        for (index, name), pieces in self._pieces.items():
            block = blocks[index]
            if name == "citations":
                block[name] = [*(block.get(name) or ()), *pieces]
            elif name != "partial_json":
                block[name] = (block.get(name) or "") + "".join(pieces)
            elif any(pieces):
                block["input"] = input_of("".join(pieces))
        content = [*(self._message.get("content") or ()), *blocks.values()]
        return self._message | {"content": content, "usage": self.usage}


def _block_events(index: int, block: Json) -> list[Json]:
    deltas: list[Json] = []
    if block["type"] in ("tool_use", "server_tool_use"):
        deltas = [{"type": "input_json_delta", "partial_json": arguments_of(block)}]
        block = block | {"input": {}}
    elif block["type"] in _BEGIN_EMPTY:
        fields = pick(block, block["type"], "signature")
        deltas = [{"type": f"{name}_delta", name: value} for name, value in fields.items()]
        block = block | dict.fromkeys(fields, "")
    return [
        {"type": "content_block_start", "index": index, "content_block": block},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def events_of(message: Json) -> list[Json]:
    ending = {name: message[name] for name in _ENDING_FIELDS if name in message}
    return [
        {"type": "message_start", "message": message | dict.fromkeys(ending) | {"content": []}},
        *(event for index, block in enumerate(message["content"]) for event in _block_events(index, block)),
        {"type": "message_delta", "delta": ending, "usage": message["usage"]},
        {"type": "message_stop"},
    ]


class EventWriter:
    def write(self, events: list[Json]) -> bytes:
        return sse.typed_events(events)

    def finish(self, events: list[Json], reply: Json, receipt: Json) -> bytes:
        if not any(event.get("type") == "message_stop" for event in events):
            events = [*events, {"type": "message_stop"}]
        # The SDK passes on `message_delta` whole, and rebuilds `message_stop`.
        return sse.typed_events(
            event | {"hintgate": receipt} if event.get("type") in ("message_delta", "message_stop") else event
            for event in events
        )

    def fail(self, error: ApiError) -> bytes:
        return sse.typed_events([error_body(error)])

    def keep_alive(self) -> bytes:
        return sse.typed_events([{"type": "ping"}])
