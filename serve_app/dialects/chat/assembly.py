"""Between a stream of chunks and a whole completion, in both directions."""

import secrets
import time

from serve_app.core.request import Json
from serve_app.dialects.base import text_of

_TEXT_FIELDS = frozenset({"content", "refusal", "reasoning", "reasoning_content"})
_ENVELOPE_FIELDS = ("id", "created", "model", "service_tier", "system_fingerprint")


def new_completion(model: str, message: Json, finish_reason: str | None, **fields: object) -> Json:
    return {
        "id": f"chatcmpl-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": model,
        "choices": [
            {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish_reason}
        ],
        **fields,
    }


def new_chunk(delta: Json, finish_reason: str | None = None, **fields: object) -> Json:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}], **fields}


def envelope_of(completion: Json) -> Json:
    fields = {name: completion[name] for name in _ENVELOPE_FIELDS if name in completion}
    return {**fields, "object": "chat.completion.chunk"}


def chunks_of(completion: Json) -> list[Json]:
    """A finished answer as the chunks that lead up to its finish."""
    chunks = []
    for choice in completion["choices"]:
        delta = {name: value for name, value in choice["message"].items() if value is not None}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        piece = {"index": choice["index"], "delta": delta, "finish_reason": None}
        if choice.get("logprobs"):
            piece["logprobs"] = choice["logprobs"]
        chunks.append({**envelope_of(completion), "choices": [piece]})
    return chunks


def _extend(whole: Json, piece: Json) -> None:
    """Add a fragment of a call: arguments and lists grow, and the rest is said once."""
    for name, value in piece.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif isinstance(value, list):
            whole.setdefault(name, []).extend(value)
        elif name in ("arguments", "input"):
            text = whole.pop(name, "")  # With no other reference to it, a string grows in place.
            text += value or ""
            whole[name] = text
        elif value is not None and not whole.get(name):
            whole[name] = value


class _Choice:
    def __init__(self) -> None:
        self.finish_reason: str | None = None
        self.calls: list[Json] = []
        self._texts: dict[str, list[str]] = {}
        self._others: Json = {}
        self._logprobs: Json = {}
        self._position_by_index: dict[object, int] = {}
        self._position_by_id: dict[str, int] = {}

    def add(self, piece: Json) -> bool:
        """Take in one piece, renumbering its tool calls. Returns whether it said anything."""
        self.finish_reason = piece.get("finish_reason") or self.finish_reason
        piece["finish_reason"] = None
        if piece.get("logprobs"):
            _extend(self._logprobs, piece["logprobs"])
        said = False
        delta = piece.get("delta") or {}
        if not isinstance(delta.get("content"), str | None):
            delta["content"] = text_of(delta["content"])
        for name, value in delta.items():
            if not value:
                continue
            said = True
            if name in _TEXT_FIELDS and isinstance(value, str):
                self._texts.setdefault(name, []).append(value)
            elif name == "tool_calls":
                for fragment in value:
                    self._add_call(fragment)
            else:
                _extend(self._others, {name: value})
        return said

    def _add_call(self, fragment: Json) -> None:
        # Some servers give every call index 0, so a new id starts a new call; others repeat one id.
        index, call_id = fragment.pop("index", None), fragment.get("id")
        position = self._position_by_index.get(index)
        if position is not None and call_id:
            position = self._position_by_id.get(f"{index} {call_id}")
        elif position is not None and (fragment.get("function") or {}).get("name"):
            # Gemini's calls may have no ids, and come whole.
            arguments = self.calls[position].get("function", {}).get("arguments", "")
            is_unmarked = call_id == "" or index is None
            position = None if is_unmarked and arguments.endswith("}") else position
        if position is None:
            position = len(self.calls)
            fragment["id"] = call_id = call_id or new_call_id()
            fragment.setdefault("type", "function")
            self._position_by_id[f"{index} {call_id}"] = position
            self.calls.append({})
        else:
            # Clients join whatever strings they are sent twice.
            fragment.pop("id", None)
            if self.calls[position].get("function", {}).get("name"):
                (fragment.get("function") or {}).pop("name", None)
        self._position_by_index[index] = position
        _extend(self.calls[position], fragment)
        fragment["index"] = position

    def whole(self, index: int) -> Json:
        message = {"role": "assistant", "content": None, **self._others}
        message |= {name: "".join(pieces) for name, pieces in self._texts.items()}
        if self.calls:
            message["tool_calls"] = self.calls
        choice = {"index": index, "message": message, "finish_reason": self.finish_reason}
        return {**choice, "logprobs": self._logprobs} if self._logprobs else choice


def new_call_id() -> str:
    return f"call_{secrets.token_hex(12)}"


class Assembler:
    """Builds a completion from chunks, and tidies them for passing on."""

    def __init__(self, model: str) -> None:
        self.usage: Json | None = None
        self._envelope = envelope_of(new_completion(model, {}, None))
        self._started = False
        self._choices: dict[int, _Choice] = {}

    def add(self, chunk: Json) -> Json | None:
        """The chunk without its finish and usage, which only a whole answer earns; None if empty."""
        self.usage = chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self.usage
        if not self._started:
            self._envelope |= {name: chunk[name] for name in _ENVELOPE_FIELDS if chunk.get(name)}
        elif tier := chunk.get("service_tier"):
            self._envelope["service_tier"] = tier
        pieces = []
        for piece in chunk.get("choices") or ():
            index = piece.setdefault("index", 0)
            if index not in self._choices:
                self._choices[index] = _Choice()
                piece["delta"] = {**(piece.get("delta") or {}), "role": "assistant"}
            elif piece.get("delta"):
                piece["delta"].pop("role", None)
            if self._choices[index].add(piece):
                pieces.append(piece)
        if not pieces:
            return None
        self._started = True
        return {**self._envelope, "choices": pieces}

    def end_of_stream(self) -> None:
        """The server said it was done. After tool calls, some give no finish reason."""
        for choice in self._choices.values():
            if choice.calls and choice.finish_reason is None:
                choice.finish_reason = "tool_calls"

    @property
    def finished(self) -> bool:
        return bool(self._choices) and all(c.finish_reason for c in self._choices.values())

    def completion(self) -> Json:
        choices = [choice.whole(index) for index, choice in sorted(self._choices.items())]
        return {**self._envelope, "object": "chat.completion", "choices": choices, "usage": self.usage}
