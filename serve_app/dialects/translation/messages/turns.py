"""An assistant turn's content, to and from blocks."""

import json

import msgspec

from serve_app.core.errors import invalid, unsupported
from serve_app.core.request import Json
from serve_app.dialects.translation.blocks import Block, Text, Thought, ToolCall
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES, read_thought, write_thought

KNOWN_TYPES = ("text", "tool_use", *THINKING_TYPES)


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


def _input_of(call: ToolCall) -> Json:
    try:
        # Not strict, since some models leave raw line breaks inside strings.
        arguments = json.loads(call.text.strip() or "{}", strict=False, parse_constant=int)
    except ValueError:
        arguments = None
    if not isinstance(arguments, dict):
        raise invalid("tool_calls.function.arguments", "is not a JSON object")
    return arguments


def write_block(block: Block) -> Json:
    if isinstance(block, Thought):
        return write_thought(block)
    mark = {"cache_control": block.cache_control} if block.cache_control else {}
    if isinstance(block, Text):
        return {"type": "text", "text": block.text, **mark}
    return {"type": "tool_use", "id": block.id, "name": block.name, "input": _input_of(block), **mark}
