"""What Bedrock's Converse API answers, as Chat completions and chunks."""

import msgspec

from serve_app.core.request import Json
from serve_app.core.usage import Usage
from serve_app.dialects.base import tool_call
from serve_app.dialects.chat.assembly import new_chunk, new_completion
from serve_app.dialects.chat.usage import count, write_usage

# Any other, such as `malformed_tool_use`, is a failed generation.
_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
}


def _finish_reason(ending: Json) -> str:
    return _FINISH_REASONS.get(ending["stopReason"], "error")


def _usage(holder: Json) -> Json:
    """`inputTokens` leaves out what the cache read or wrote."""
    usage = holder.get("usage") or {}
    reads, writes = count(usage, "cacheReadInputTokens"), count(usage, "cacheWriteInputTokens")
    prompt = count(usage, "inputTokens") + reads + writes
    return write_usage(Usage(prompt, count(usage, "outputTokens"), reads, writes))


def completion(reply: Json, model: str) -> Json:
    blocks = reply["output"]["message"]["content"]
    message: Json = {"content": "".join(block.get("text", "") for block in blocks) or None}
    thoughts = (
        block.get("reasoningContent", {}).get("reasoningText", {}).get("text", "") for block in blocks
    )
    if reasoning := "".join(thoughts):
        message["reasoning_content"] = reasoning
    if uses := [block["toolUse"] for block in blocks if "toolUse" in block]:
        message["tool_calls"] = [
            tool_call(use["toolUseId"], use["name"], msgspec.json.encode(use["input"]).decode())
            for use in uses
        ]
    return new_completion(model, message, _finish_reason(reply), usage=_usage(reply))


class Chunks:
    """Of one stream."""

    def __init__(self) -> None:
        self._lacks_arguments = False

    def of(self, kind: str, event: Json) -> Json | None:
        """None for an event that Chat has no word for."""
        index = {"index": event.get("contentBlockIndex")}
        match kind, event:
            case "contentBlockStart", {"start": {"toolUse": use}}:
                self._lacks_arguments = True
                return new_chunk({"tool_calls": [index | tool_call(use["toolUseId"], use["name"], "")]})
            case "contentBlockDelta", {"delta": {"toolUse": {"input": fragment}}} if fragment:
                return self._arguments(index, fragment)
            case "contentBlockStop", _ if self._lacks_arguments:
                return self._arguments(index, "{}")
            case "contentBlockDelta", {"delta": {"text": text}}:
                return new_chunk({"content": text})
            case "contentBlockDelta", {"delta": {"reasoningContent": {"text": text}}}:
                return new_chunk({"reasoning_content": text})
            case "messageStop", _:
                return new_chunk({}, _finish_reason(event))
            case "metadata", _:
                return {"choices": [], "usage": _usage(event)}
        return None

    def _arguments(self, index: Json, fragment: str) -> Json:
        self._lacks_arguments = False
        return new_chunk({"tool_calls": [index | {"function": {"arguments": fragment}}]})
