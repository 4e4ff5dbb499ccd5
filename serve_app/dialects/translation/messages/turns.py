"""An assistant turn's content, to and from blocks."""

import json

import msgspec

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.translation.blocks import Block, Text, Thought, ToolCall
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES, read_thought, write_thought

KNOWN_TYPES = ("text", "tool_use", *THINKING_TYPES)
UNPARSED = "invalid_json"
# Some models leave raw line breaks inside strings. `int` raises for NaN and Infinity.
_LENIENT = json.JSONDecoder(strict=False, parse_constant=int)


def read_turn(content: list[Json]) -> list[Block]:
    blocks: list[Block] = []
    for block in content:
        mark = block.get("cache_control")
        if block["type"] == "text":
            blocks.append(Text(block["text"], cache_control=mark))
        elif block["type"] == "tool_use":
            arguments = msgspec.json.encode(block["input"]).decode()
            blocks.append(ToolCall(block["id"], block["name"], arguments, cache_control=mark))
        elif block["type"] in THINKING_TYPES:
            blocks += read_thought(block)
        else:
            raise unsupported(block["type"], "only Anthropic's models can read such a block")
    return blocks


def parsed_arguments(text: str) -> Json | None:
    """None unless they are a JSON object."""
    try:
        arguments = _LENIENT.decode(text.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def input_object(text: str) -> Json:
    """A past call's arguments may be broken, and must not end its conversation. They go as one string."""
    return {UNPARSED: text} if (arguments := parsed_arguments(text)) is None else arguments


def write_block(block: Block) -> Json:
    if isinstance(block, Thought):
        return write_thought(block)
    mark = {"cache_control": block.cache_control} if block.cache_control else {}
    if isinstance(block, Text):
        return {"type": "text", "text": block.text, **mark}
    return {"type": "tool_use", "id": block.id, "name": block.name, "input": input_object(block.text), **mark}
