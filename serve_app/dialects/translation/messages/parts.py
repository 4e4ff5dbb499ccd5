"""What a user or a tool sends: text, images and files, to and from Chat's parts."""

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of, pick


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
    media_type = header[5:].partition(";")[0].replace("image/jpg", "image/jpeg")
    return {"type": "base64", "media_type": media_type, "data": data}


def part_from_block(block: Json) -> Json:
    match block:
        case {"type": "text"}:
            part = {"type": "text", "text": block["text"]}
        case {"type": "tool_reference"}:
            part = {"type": "text", "text": f"The tool {block['tool_name']} can now be called."}
        case {"type": "image"}:
            part = {"type": "image_url", "image_url": {"url": _url_of(block["source"])}}
        case {"type": "document", "citations": {"enabled": True}}:
            raise unsupported("citations")
        case {"type": "document", "source": {"type": "text", "data": text}}:
            heading = pick(block, "title", "context").values()
            part = {"type": "text", "text": "\n\n".join([*heading, text])}
        case {"type": "document", "source": {"type": "base64"} as source}:
            file = {"filename": block.get("title") or "document.pdf", "file_data": _url_of(source)}
            part = {"type": "file", "file": file}
        case _:
            raise unsupported(block["type"], "only Anthropic's models can read such a block")
    return part | pick(block, "cache_control")


def _block_from_part(part: Json) -> Json:
    match part:
        case {"type": "text", "text": text}:
            block = {"type": "text", "text": text}
        case {"type": "image_url"}:
            block = {"type": "image", "source": _source_of(part["image_url"]["url"])}
        case {"type": "file", "file": {"file_data": url}}:
            block = {"type": "document", "source": _source_of(url)}
        case _:
            raise unsupported(part["type"], "Anthropic's API takes no such content")
    return block | pick(part, "cache_control")


def without_blanks(blocks: list[Json]) -> list[Json]:
    """A text block that is all white space is a 400."""
    return [block for block in blocks if block["type"] != "text" or block["text"].strip()]


def blocks_of(message: Json) -> list[Json]:
    return without_blanks([_block_from_part(part) for part in parts_of(message.get("content"))])
