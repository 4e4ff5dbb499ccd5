"""A fitted Chat request, as Bedrock's Converse API takes it."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter

import msgspec

from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of, text_of
from serve_app.dialects.translation.messages.turns import input_object

_INFERENCE = {
    "max_tokens": "maxTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "stop": "stopSequences",
}
_OWN_FIELDS = ("guardrailConfig", "performanceConfig", "requestMetadata")
_TRANSLATED = {
    "model",
    "messages",
    "stream",
    "tools",
    "tool_choice",
    "response_format",
    *_INFERENCE,
    *_OWN_FIELDS,
}
_DATA_URL = re.compile(r"data:\w+/(png|jpeg|gif|webp|pdf);base64,")
_NO_ARGUMENTS = {"type": "object", "properties": {}}


def _attachment(part: Json) -> Json:
    kind = part["type"]
    url = (part[kind].get("url") or part[kind].get("file_data")) if kind in ("image_url", "file") else None
    if not (found := _DATA_URL.match(url or "")):
        message = f"This model takes images and PDFs as base64 `data:` URLs, and not this `{kind}` part."
        raise ApiError(400, "unsupported_content", message, param="messages")
    data = found.string[found.end() :]
    block = {"format": found[1], "source": {"bytes": data}}
    if found[1] != "pdf":
        return {"image": block}
    return {"document": block}


def _name_documents(blocks: Iterable[Json]) -> None:
    """Each needs a name, of few kinds of character, that no other has."""
    for number, document in enumerate((block["document"] for block in blocks if "document" in block), 1):
        document["name"] = f"Document {number}"


def _call(call: Json, has_tools: bool) -> Json:
    name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
    if not has_tools:
        return {"text": f"Called {name} with {arguments}"}
    return {"toolUse": {"toolUseId": call["id"], "name": name, "input": input_object(arguments)}}


def _blocks(message: Json, has_tools: bool) -> list[Json]:
    """Converse refuses blank text, and past calls unless tools are offered; then they are told in words."""
    if message["role"] == "tool":
        text = text_of(message.get("content"))
        result = {"toolUseId": message["tool_call_id"], "content": [{"text": text}]}
        return [{"toolResult": result} if has_tools else {"text": f"The call returned: {text}"}]
    blocks = [
        {"text": part[part["type"]]} if part["type"] in ("text", "refusal") else _attachment(part)
        for part in parts_of(message.get("content"))
    ]
    calls = [_call(call, has_tools) for call in message.get("tool_calls") or ()]
    return [block for block in blocks if "text" not in block or block["text"].strip()] + calls


def _tool(function: Json) -> Json:
    spec = {"name": function["name"], "inputSchema": {"json": function.get("parameters") or _NO_ARGUMENTS}}
    return {"toolSpec": spec | ({"description": said} if (said := function.get("description")) else {})}


def _tool_config(body: Json) -> Json | None:
    choice = body.get("tool_choice")
    if choice == "none" or not body.get("tools"):
        return None
    config: Json = {"tools": [_tool(tool["function"]) for tool in body["tools"]]}
    if choice == "required":
        config["toolChoice"] = {"any": {}}
    elif isinstance(choice, dict):
        config["toolChoice"] = {"tool": {"name": choice["function"]["name"]}}
    return config


def _output_config(wanted: Json) -> Json:
    schema = {"name": wanted["name"], "schema": msgspec.json.encode(wanted.get("schema", {})).decode()}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}


def to_converse(body: Json) -> Json:
    """Fields that Converse lacks go to the model itself, which takes or refuses them."""
    body = {name: value for name, value in body.items() if value is not None}
    if isinstance(body.get("stop"), str):
        body["stop"] = [body["stop"]]
    tools, answer_format = _tool_config(body), body.get("response_format", {})
    system, turns = [], []
    for message in body["messages"]:
        blocks = _blocks(message, bool(tools))
        if message["role"] == "system":
            system += blocks
        else:
            turns += [("assistant" if message["role"] == "assistant" else "user", block) for block in blocks]
    _name_documents(block for _, block in turns)
    if turns and turns[0][0] == "assistant":  # Converse takes no conversation that opens with a greeting.
        turns.insert(0, ("user", {"text": "Begin."}))
    if answer_format.get("type") == "json_object":  # Converse has no such mode.
        system.append({"text": "Answer with JSON alone, and no code fence."})
    request = {
        "system": system,
        "messages": [
            {"role": role, "content": [block for _, block in run]}
            for role, run in groupby(turns, itemgetter(0))
        ],
        "inferenceConfig": {theirs: body[ours] for ours, theirs in _INFERENCE.items() if ours in body},
        "toolConfig": tools,
        "outputConfig": (wanted := answer_format.get("json_schema")) and _output_config(wanted),
        "additionalModelRequestFields": {name: body[name] for name in body if name not in _TRANSLATED},
        **{name: body.get(name) for name in _OWN_FIELDS},
    }
    return {name: value for name, value in request.items() if value}
