"""Messages stream events, to and from chat chunks."""

import msgspec

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects import sse
from serve_app.dialects.base import pick, tool_call
from serve_app.dialects.chat.assembly import new_chunk
from serve_app.dialects.messages import reply
from serve_app.dialects.messages.blocks import THINKING_TYPES


class EventReader:
    def __init__(self) -> None:
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}

    def __call__(self, event: Json) -> Json | None:
        match event["type"]:
            case "content_block_delta":
                delta = self._delta(event["index"], event["delta"])
            case "content_block_start":
                delta = self._start(event["index"], event["content_block"])
            case "content_block_stop":
                delta = self._stop(event["index"])
            case "message_start":
                message = event["message"]
                self._usage = message.get("usage") or {}
                usage = self._usage and reply.usage_to_chat(self._usage, {})
                return new_chunk({}, usage=usage, **pick(message, "id", "model"))
            case "message_delta":
                # Counts are running totals, and may leave the input out.
                latest = event.get("usage") or {}
                self._usage |= pick(latest, *latest)
                finish_reason = reply.finish_reason_of(event["delta"].get("stop_reason"))
                usage = self._usage and reply.usage_to_chat(self._usage, event["delta"])
                return new_chunk(pick(event["delta"], "stop_sequence"), finish_reason, usage=usage)
            case _:
                return None
        return new_chunk(delta) if delta else None

    def _start(self, index: int, block: Json) -> Json | None:
        self._blocks[index] = block
        if block["type"] == "tool_use":
            return {"tool_calls": [{"index": index, **tool_call(block["id"], block["name"], "")}]}
        return {"content": block["text"]} if block.get("text") else None

    def _delta(self, index: int, delta: Json) -> Json | None:
        block = self._blocks[index]
        match delta:
            case {"type": "text_delta", "text": text}:
                return {"content": text}
            case {"partial_json": fragment} if fragment and block["type"] == "tool_use":
                block["has_arguments"] = True
                return {"tool_calls": [{"index": index, "function": {"arguments": fragment}}]}
            case {"type": "thinking_delta", "thinking": text}:
                block["thinking"] = block.get("thinking", "") + text
            case {"type": "signature_delta", "signature": signature}:
                block["signature"] = signature
        return None

    def _stop(self, index: int) -> Json | None:
        block = self._blocks.pop(index)
        if block["type"] == "tool_use" and "has_arguments" not in block:
            return {"tool_calls": [{"index": index, "function": {"arguments": "{}"}}]}
        return {"thinking_blocks": [block]} if block["type"] in THINKING_TYPES else None


class EventWriter:
    """Text goes out live. Blocks cannot interleave as chat's calls can, so calls go out whole."""

    def __init__(self) -> None:
        self._started = False
        self._index = -1
        self._in_text = False

    def write(self, chunks: list[Json]) -> bytes:
        events = []
        for chunk in chunks:
            if not self._started:
                self._started = True
                events.append({"type": "message_start", "message": reply.empty_message(chunk)})
            delta = chunk["choices"][0]["delta"]
            for block in delta.get("thinking_blocks") or ():
                events += self._whole_block(block)
            if text := delta.get("content") or delta.get("refusal"):
                if not self._in_text:
                    events.append(self._start({"type": "text", "text": ""}))
                    self._in_text = True
                events.append(self._delta({"type": "text_delta", "text": text}))
        return sse.typed_events(events)

    def finish(self, completion: Json, receipt: Json) -> bytes:
        message = reply.from_chat(completion)
        events = self._end_text()
        for block in message["content"]:
            if block["type"] == "tool_use":
                events += self._whole_block(block)
        ending = {name: message[name] for name in ("stop_reason", "stop_sequence")}
        # The SDK passes on `message_delta` whole, and rebuilds `message_stop`.
        events.append(
            {"type": "message_delta", "delta": ending, "usage": message["usage"], "hintgate": receipt}
        )
        events.append({"type": "message_stop", "hintgate": receipt})
        return sse.typed_events(events)

    def fail(self, error: ApiError) -> bytes:
        return sse.typed_events([reply.error_body(error)])

    def _whole_block(self, block: Json) -> list[Json]:
        deltas: list[Json] = []
        if block["type"] == "tool_use":
            arguments = msgspec.json.encode(block["input"]).decode()
            deltas = [{"type": "input_json_delta", "partial_json": arguments}]
            block = {**block, "input": {}}
        elif block["type"] == "thinking":
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in ("thinking", "signature")]
            block = {**block, "thinking": "", "signature": ""}
        return [*self._end_text(), self._start(block), *map(self._delta, deltas), self._stop()]

    def _end_text(self) -> list[Json]:
        was_in_text, self._in_text = self._in_text, False
        return [self._stop()] if was_in_text else []

    def _start(self, block: Json) -> Json:
        self._index += 1
        return {"type": "content_block_start", "index": self._index, "content_block": block}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _stop(self) -> Json:
        return {"type": "content_block_stop", "index": self._index}
