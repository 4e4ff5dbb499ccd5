"""Chunks, to and from steps."""

from itertools import count

import msgspec

from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.dialects.chat.usage import write_usage
from serve_app.dialects.translation.blocks import Envelope, Step, Text, Thought, ToolCall
from serve_app.dialects.translation.chat import reply, turns


def _is_whole(arguments: list[str]) -> bool:
    try:
        msgspec.json.decode("".join(arguments), type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True


class Reader:
    """Chat's calls may interleave, and blocks cannot. So what begins inside a call waits for the end."""

    def __init__(self) -> None:
        self.envelope: Envelope | None = None
        self._open: str | int | None = None
        """The field, or the index of the call, that is being passed on."""
        self._arguments: list[str] = []
        self._begun_calls: set[int] = set()
        self._unnamed: dict[int, str] = {}
        self._waiting: dict[str | int, list[Step]] = {}
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[Json] = []

    def read(self, event: Json) -> list[Step]:
        self.envelope = self.envelope or reply.read_envelope(event)
        delta = (event.get("choices") or [{}])[0].get("delta") or {}
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name):
                self._reasoning.setdefault(name, []).append(delta[name])
        self._details += delta.get("reasoning_details") or ()
        steps: list[Step] = []
        for name in ("content", "refusal"):
            if text := delta.get(name):
                steps += self._pass(name, [Text("", is_refusal=name == "refusal")], text)
        for fragment in delta.get("tool_calls") or ():
            *opening, call = turns.read_call(fragment)
            assert isinstance(call, ToolCall)
            if call.id and not (call.name or call.text):  # Some servers send the name after the id.
                self._unnamed[fragment["index"]] = call.id
                continue
            call.id = self._unnamed.pop(fragment["index"], call.id)
            text, call.text = call.text, ""
            steps += self._pass(fragment["index"], [*opening, call], text)
        return [*self._thought(), *steps] if steps else []

    def flush(self) -> list[Step]:
        return [*self._thought(), *(step for steps in self._waiting.values() for step in steps)]

    def _thought(self) -> list[Step]:
        state: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        state |= {"reasoning_details": self._details} if self._details else {}
        self._reasoning, self._details = {}, []
        return [Thought("chat", state)] if state else []

    def _pass(self, key: str | int, opening: list[Step], text: str) -> list[Step]:
        more: list[Step] = [text] if text else []
        if key == self._open:
            self._arguments.append(text)
            return more
        if key in self._begun_calls:  # Only white space can follow whole arguments.
            return []
        if self._waiting or (isinstance(self._open, int) and not _is_whole(self._arguments)):
            self._waiting.setdefault(key, opening).extend(more)
            return []
        self._open, self._arguments = key, [text]
        if isinstance(key, int):
            self._begun_calls.add(key)
        return opening + more


class Writer:
    def __init__(self, request: Json) -> None:
        self._head: Json = {}
        self._open: Text | ToolCall = Text("")
        self._commentary: list[str] = []
        self._signature: Json = {}
        self._chars = self._calls = 0
        self._thoughts = count()

    def start(self, envelope: Envelope) -> list[Json]:
        self._head = reply.head(envelope, "chat.completion.chunk")
        return [self._chunk({"role": "assistant", "content": ""})]

    def write(self, step: Step) -> list[Json]:
        if isinstance(step, Thought):
            return self._thought(step)
        if isinstance(step, ToolCall):
            self._open, self._calls = step, self._calls + 1
            call, self._signature = turns.write_call(step) | self._signature, {}
            return [
                *self._release("content"),
                self._chunk({"tool_calls": [{"index": self._calls - 1} | call]}),
            ]
        if isinstance(step, Text):
            self._open, step = step, step.text
        if isinstance(self._open, ToolCall):
            kind, field = turns.input_field(self._open)
            return [self._chunk({"tool_calls": [{"index": self._calls - 1, kind: {field: step}}]})]
        if self._open.is_commentary:
            # Where it belongs depends on whether an answer follows.
            self._commentary.append(step)
            return []
        said = [self._text("refusal" if self._open.is_refusal else "content", step)] if step else []
        return self._release("commentary") + said

    def finish(self, envelope: Envelope) -> list[Json]:
        reason = reply.finish_reason(envelope, has_calls=self._calls > 0)
        usage = self._head | {"choices": [], "usage": write_usage(envelope.usage)}
        return [*self._release("content"), self._chunk({}, reason), usage]

    def _thought(self, thought: Thought) -> list[Json]:
        if thought.dialect == "chat":
            self._signature |= pick(thought.state, "extra_content")
            return [self._chunk(pick(thought.state, *turns.REASONING_FIELDS))]
        # OpenAI's SDK joins any list in a delta by `index`, and raises without one.
        block = turns.placed(thought, self._chars, self._calls) | {"index": next(self._thoughts)}
        return [self._chunk({"thinking_blocks": [block]})]

    def _release(self, field: str) -> list[Json]:
        held, self._commentary = "".join(self._commentary), []
        return [self._text(field, held)] if held else []

    def _text(self, field: str, text: str) -> Json:
        self._chars += len(text) if field == "content" else 0
        return self._chunk({field: text})

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        return self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
