"""The items that a model writes, to and from blocks."""

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of, pick
from serve_app.dialects.responses.reply import INPUT_FIELDS
from serve_app.dialects.translation.blocks import Block, Text, Thought, ToolCall, is_sealed, unsealed


def call_type(call: ToolCall) -> str:
    return "custom_tool_call" if call.is_free_text else "function_call"


def read_part(part: Json, item: Json) -> Text:
    is_refusal = part["type"] == "refusal"
    return Text(part["refusal" if is_refusal else "text"], item.get("phase") == "commentary", is_refusal)


def read_item(item: Json) -> list[Block]:
    kind = item.get("type") or "message"
    if kind == "message":
        return [read_part(part, item) for part in parts_of(item["content"])]
    if kind in INPUT_FIELDS:
        text, is_free_text = item.get(INPUT_FIELDS[kind]) or "", kind == "custom_tool_call"
        return [ToolCall(item["call_id"], item["name"], text, is_free_text, item.get("namespace"))]
    if kind != "reasoning" or not item.get("encrypted_content"):
        return []
    if is_sealed(item["encrypted_content"]):
        return [*unsealed(item["encrypted_content"])]
    return [Thought("responses", pick(item, "summary", "encrypted_content"))]


def write_call(call: ToolCall) -> Json:
    kind = call_type(call)
    namespace = {"namespace": call.namespace} if call.namespace else {}
    return {"type": kind, "call_id": call.id, "name": call.name, **namespace, INPUT_FIELDS[kind]: call.text}


def write_thought(thought: Thought) -> Json:
    """Never with an id, which could name another caller's stored item."""
    if thought.dialect != "responses":
        return {"type": "reasoning", "summary": [], "encrypted_content": thought.sealed()}
    return {"type": "reasoning", "summary": [], **pick(thought.state, "summary", "encrypted_content")}
