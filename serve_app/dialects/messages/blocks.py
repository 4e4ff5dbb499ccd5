"""Content blocks, to and from chat's parts and assistant turns."""

import re

import msgspec

from serve_app.core.errors import invalid, unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of, pick, tool_call

THINKING_TYPES = ("thinking", "redacted_thinking")


def _url_of(source: Json) -> str:
    if source["type"] == "base64":
        return f"data:{source['media_type']};base64,{source['data']}"
    if source["type"] == "url":
        return str(source["url"])
    raise unsupported(f"source.type: {source['type']}")


def _source_of(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "url", "url": url}
    header, _, data = url.partition(",")
    return {"type": "base64", "media_type": header[5:].partition(";")[0], "data": data}


def part_from_block(block: Json) -> Json:
    match block:
        case {"type": "text"}:
            part = {"type": "text", "text": block["text"]}
        case {"type": "image"}:
            part = {"type": "image_url", "image_url": {"url": _url_of(block["source"])}}
        case {"type": "document", "citations": {"enabled": True}}:
            raise unsupported("citations")
        case {"type": "document", "source": {"type": "text", "data": text}}:
            part = {"type": "text", "text": text}
        case {"type": "document", "source": {"type": "base64"} as source}:
            file = {"filename": block.get("title") or "document.pdf", "file_data": _url_of(source)}
            part = {"type": "file", "file": file}
        case _:
            raise unsupported(block["type"], "no such content block can be passed on")
    return part | pick(block, "cache_control")


def _block_from_part(part: Json) -> Json:
    match part:
        case {"type": "text", "text": text} | {"type": "refusal", "refusal": text}:
            block = {"type": "text", "text": text}
        case {"type": "image_url"}:
            block = {"type": "image", "source": _source_of(part["image_url"]["url"])}
        case {"type": "file", "file": {"file_data": url}}:
            block = {"type": "document", "source": _source_of(url)}
        case _:
            raise unsupported(part["type"], "Anthropic's API takes no such content")
    return block | pick(part, "cache_control")


def blocks_from_content(message: Json) -> list[Json]:
    blocks = [b for b in map(_block_from_part, parts_of(message.get("content"))) if b.get("text") != ""]
    if blocks:
        blocks[-1] |= pick(message, "cache_control")
    return blocks


def safe_id(call_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def call_from_block(block: Json) -> Json:
    arguments = msgspec.json.encode(block["input"]).decode()
    return tool_call(block["id"], block["name"], arguments) | pick(block, "cache_control")


def block_from_call(call: Json) -> Json:
    if "function" not in call:
        raise unsupported("custom tool calls", "Anthropic's API has only function tools")
    try:
        arguments = msgspec.json.decode(call["function"].get("arguments") or "{}", type=Json)
    except msgspec.DecodeError:
        raise invalid("tool_calls.function.arguments", "is not a JSON object") from None
    block = {"type": "tool_use", "id": safe_id(call["id"]), "name": call["function"]["name"]}
    return block | {"input": arguments} | pick(call, "cache_control")


def calls_and_thinking(blocks: list[Json]) -> Json:
    """The fields of a chat assistant turn other than its content."""
    fields = {
        "tool_calls": [call_from_block(block) for block in blocks if block["type"] == "tool_use"],
        "thinking_blocks": [block for block in blocks if block["type"] in THINKING_TYPES],
    }
    return {name: value for name, value in fields.items() if value}


def blocks_from_assistant(message: Json) -> list[Json]:
    return [
        # A chat caller's SDK keeps the `index` that a streamed block came with.
        *(pick(block, *block.keys() - {"index"}) for block in message.get("thinking_blocks") or ()),
        *blocks_from_content({**message, "content": message.get("content") or message.get("refusal")}),
        *map(block_from_call, message.get("tool_calls") or ()),
    ]
