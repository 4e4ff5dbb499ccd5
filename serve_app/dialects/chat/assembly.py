"""Building a whole completion from a stream of chunks."""

import secrets
import time

from serve_app.core.request import Json
from serve_app.dialects.base import text_of

TEXT_FIELDS = frozenset({"content", "refusal", "reasoning", "reasoning_content"})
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

    def add(self, piece: Json) -> None:
        """Take in one piece, renumbering its tool calls."""
        self.finish_reason = piece.get("finish_reason") or self.finish_reason
        if piece.get("logprobs"):
            _extend(self._logprobs, piece["logprobs"])
        delta = piece.get("delta") or {}
        if not isinstance(delta.get("content"), str | None):
            delta["content"] = text_of(delta["content"])
        for name, value in delta.items():
            if not value:
                continue
            if name in TEXT_FIELDS and isinstance(value, str):
                self._texts.setdefault(name, []).append(value)
            elif name == "tool_calls":
                for fragment in value:
                    self._add_call(fragment)
            else:
                _extend(self._others, {name: value})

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


class ChunkAssembler:
    def __init__(self, model: str) -> None:
        self.usage: Json | None = None
        self._envelope = envelope_of(new_completion(model, {}, None))
        self._choices: dict[int, _Choice] = {}

    def add(self, event: Json) -> bool:
        self.usage = event.get("usage") or (event.get("x_groq") or {}).get("usage") or self.usage
        if tier := event.get("service_tier"):
            self._envelope["service_tier"] = tier
        if not (pieces := event.get("choices")):
            return False
        if not self._choices:
            self._envelope |= {name: event[name] for name in _ENVELOPE_FIELDS if event.get(name)}
        event["object"] = self._envelope["object"]
        for name in ("id", "created", "model"):
            if not event.get(name):
                event[name] = self._envelope[name]
        is_ending = False
        for piece in pieces:
            index, delta = piece.setdefault("index", 0), piece.get("delta") or {}
            piece["delta"] = delta
            if index not in self._choices:
                self._choices[index] = _Choice()
                delta["role"] = "assistant"
            elif delta.get("role"):  # Clients join whatever strings they are sent twice.
                del delta["role"]
            self._choices[index].add(piece)
            is_ending = is_ending or bool(piece.setdefault("finish_reason", None))
        return is_ending

    def close(self) -> list[Json]:
        """After tool calls, some servers give no finish reason."""
        pieces = [
            {"index": index, "delta": {}, "finish_reason": "tool_calls"}
            for index, choice in self._choices.items()
            if choice.calls and choice.finish_reason is None
        ]
        return [{"choices": pieces}] if pieces else []

    def whole(self) -> Json | None:
        if not self._choices or not all(choice.finish_reason for choice in self._choices.values()):
            return None
        choices = [choice.whole(index) for index, choice in sorted(self._choices.items())]
        return {**self._envelope, "object": "chat.completion", "choices": choices, "usage": self.usage}
