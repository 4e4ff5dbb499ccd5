"""Messages events, to and from steps."""

import re

from serve_app.core.request import Json
from serve_app.dialects.translation.blocks import Envelope, Step, Text, Thought, ToolCall, joined
from serve_app.dialects.translation.messages import reply
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES, read_thought, write_thought

_QUOTES_AND_BREAKS = re.compile(r'\\.?|["\x00-\x1f]', re.DOTALL)


class _LineBreakEscaper:
    """Some models leave raw line breaks inside a JSON string. A whole reply loses them by being parsed."""

    def __init__(self) -> None:
        self._in_string = False
        self._backslash = ""

    def __call__(self, fragment: str) -> str:
        text, self._backslash = self._backslash + fragment, ""
        return _QUOTES_AND_BREAKS.sub(self._replace, text)

    def _replace(self, found: re.Match[str]) -> str:
        if found[0] == "\\":  # What it escapes is in the next fragment.
            self._backslash = found[0]
            return ""
        self._in_string ^= found[0] == '"'
        return f"\\u{ord(found[0]):04x}" if self._in_string and found[0] < " " else found[0]


class Reader:
    def __init__(self) -> None:
        self.envelope: Envelope | None = None
        self._block: Json = {"type": None}
        self._pieces: list[str] = []

    def read(self, event: Json) -> list[Step]:
        match event["type"]:
            case "content_block_delta":
                return self._delta(event["delta"])
            case "content_block_start":
                return self._start(event["content_block"])
            case "content_block_stop":
                return self._stop()
            case "message_start":
                self.envelope = reply.read_envelope(event["message"])
        return []

    def flush(self) -> list[Step]:
        return []

    def _start(self, block: Json) -> list[Step]:
        self._block, self._pieces = dict(block), []
        if block["type"] == "tool_use":
            return [ToolCall(block["id"], block["name"], "")]
        return [Text(block.get("text") or "")] if block["type"] == "text" else []

    def _delta(self, delta: Json) -> list[Step]:
        match self._block["type"], delta:
            case ("text", {"text": text}) | ("tool_use", {"partial_json": text}) if text:
                return [text]
            case "thinking", {"thinking": text}:
                self._pieces.append(text)
            case "thinking", {"signature": signature}:
                self._block["signature"] = signature
        return []

    def _stop(self) -> list[Step]:
        block = self._block
        if block["type"] == "thinking":
            block["thinking"] = (block.get("thinking") or "") + "".join(self._pieces)
        return [*read_thought(block)] if block["type"] in THINKING_TYPES else []


class Writer:
    def __init__(self, request: Json) -> None:
        self._steps: list[Step] = []
        self._index = -1
        self._in_call = False
        self._escaped = _LineBreakEscaper()

    def start(self, envelope: Envelope) -> list[Json]:
        message = reply.write_reply([], envelope, {}) | {"stop_reason": None}
        return [{"type": "message_start", "message": message}]

    def write(self, step: Step) -> list[Json]:
        self._steps.append(step)
        if isinstance(step, str):
            return [self._more(step)]
        events = self._stop()
        self._index, self._in_call = self._index + 1, isinstance(step, ToolCall)
        if isinstance(step, Thought):
            return events + self._thought(write_thought(step))
        if isinstance(step, ToolCall):
            events.append(self._start({"type": "tool_use", "id": step.id, "name": step.name, "input": {}}))
        else:
            events.append(self._start({"type": "text", "text": ""}))
        return [*events, self._more(step.text)] if step.text else events

    def finish(self, envelope: Envelope) -> list[Json]:
        message = reply.write_reply(joined(self._steps), envelope, {})
        ending = {name: message[name] for name in ("stop_reason", "stop_sequence")}
        delta = {"type": "message_delta", "delta": ending, "usage": message["usage"]}
        return [*self._stop(), delta, {"type": "message_stop"}]

    def _thought(self, block: Json) -> list[Json]:
        if block["type"] != "thinking":
            return [self._start(block)]
        deltas = [{"type": f"{name}_delta", name: block.get(name, "")} for name in ("thinking", "signature")]
        return [self._start(block | {"thinking": "", "signature": ""}), *map(self._delta, deltas)]

    def _more(self, text: str) -> Json:
        if self._in_call:
            return self._delta({"type": "input_json_delta", "partial_json": self._escaped(text)})
        return self._delta({"type": "text_delta", "text": text})

    def _start(self, block: Json) -> Json:
        return {"type": "content_block_start", "index": self._index, "content_block": block}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _stop(self) -> list[Json]:
        return [{"type": "content_block_stop", "index": self._index}] if self._index >= 0 else []
