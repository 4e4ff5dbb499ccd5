"""Thinking blocks. Chat borrows their form for its `thinking_blocks`."""

from serve_app.core.request import Json
from serve_app.dialects.base import pick
from serve_app.dialects.translation.blocks import Thought, is_sealed, unsealed

THINKING_TYPES = ("thinking", "redacted_thinking")


def read_thought(block: Json) -> list[Thought]:
    if is_sealed(block.get("signature")):
        return unsealed(block["signature"])
    return [Thought("messages", pick(block, "thinking", "signature", "data"))]


def write_thought(thought: Thought) -> Json:
    if thought.dialect != "messages":
        return {"type": "thinking", "thinking": "", "signature": thought.sealed()}
    if "data" in thought.state:
        return {"type": "redacted_thinking", "data": thought.state["data"]}
    return {"type": "thinking", **pick(thought.state, "thinking", "signature")}
