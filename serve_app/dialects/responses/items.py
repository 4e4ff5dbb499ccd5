"""Input and output items, to and from chat's messages."""

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick, text_of, tool_result

# For each kind of chat tool: the item that calls it, and the field that holds the call's input.
CALL_ITEMS = {"function": ("function_call", "arguments"), "custom": ("custom_tool_call", "input")}
TOOL_TYPES = {item: (tool, field) for tool, (item, field) in CALL_ITEMS.items()}


def _part_to_chat(part: Json) -> Json:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": text} | {"refusal": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return {"type": "image_url", "image_url": {"url": url, **pick(part, "detail")}}
        case {"type": "input_file", "file_data": str()}:
            return {"type": "file", "file": pick(part, "filename", "file_data")}
    raise unsupported(part["type"], "send text, an image's URL or data, or a file's data")


def _part_from_chat(part: Json) -> Json:
    match part:
        case {"type": "text", "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": image}:
            return {"type": "input_image", "image_url": image["url"], "detail": image.get("detail", "auto")}
        case {"type": "file", "file": file}:
            return {"type": "input_file", **file}
    raise unsupported(part["type"], "the Responses API takes no such content")


def call_from_item(item: Json) -> Json:
    tool, field = TOOL_TYPES[item["type"]]
    return {"id": item["call_id"], "type": tool, tool: {"name": item["name"], field: item.get(field, "")}}


def item_from_call(call: Json) -> Json:
    tool = "custom" if "custom" in call else "function"
    item, field = CALL_ITEMS[tool]
    return {"type": item, "call_id": call["id"], "name": call[tool]["name"], field: call[tool].get(field, "")}


def to_messages(items: list[Json]) -> list[Json]:
    messages: list[Json] = []
    attachments: list[Json] = []
    for position, item in enumerate(items):
        kind = item.get("type") or "message"
        if kind == "message":
            parts = [_part_to_chat(part) for part in parts_of(item["content"])]
            messages.append({"role": item["role"], "content": content_of(parts)})
        elif kind in TOOL_TYPES:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            messages[-1].setdefault("tool_calls", []).append(call_from_item(item))
        elif kind.removesuffix("_output") in TOOL_TYPES:
            parts = [_part_to_chat(part) for part in parts_of(item["output"])]
            message, attached = tool_result(item["call_id"], parts)
            messages.append(message)
            attachments += attached
            # Nothing may come between the results of one round of calls.
            if attachments and not any("output" in after for after in items[position + 1 : position + 2]):
                messages.append({"role": "user", "content": attachments})
                attachments = []
        else:
            raise unsupported(f"input: {kind}", "only messages, tool calls and their outputs are")
    return messages


def from_messages(messages: list[Json]) -> list[Json]:
    items: list[Json] = []
    call_types: dict[str, str] = {}
    for message in messages:
        role, content = message["role"], message.get("content")
        if role == "tool":
            call_id = message["tool_call_id"]
            kind = call_types.get(call_id, "function_call")
            items.append({"type": f"{kind}_output", "call_id": call_id, "output": text_of(content)})
        elif role == "assistant":
            if text := text_of(content):
                items.append({"role": role, "content": text})
            for call in map(item_from_call, message.get("tool_calls") or ()):
                call_types[call["call_id"]] = call["type"]
                items.append(call)
        else:
            parts = content if isinstance(content, str) else list(map(_part_from_chat, content or ()))
            items.append({"role": role, "content": parts})
    return items
