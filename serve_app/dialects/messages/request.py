"""Messages requests, to and from chat."""

from hashlib import sha256
from typing import Any

import msgspec

from serve_app.core.errors import invalid, unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick, refuse_others, tool_result
from serve_app.dialects.messages import blocks
from serve_app.dialects.messages.schemas import enforceable

# The budget that stands for each effort, on models that take a budget.
THINKING_BUDGETS = {"minimal": 1024, "low": 1024, "medium": 4096, "high": 16384, "xhigh": 24576}

ANTHROPIC_ONLY = ("cache_control", "inference_geo", "speed")
_SHARED = ("model", "max_tokens", "stream", "temperature", "top_p", "top_k", *ANTHROPIC_ONLY)
_KNOWN = {
    *_SHARED,
    *("messages", "system", "tools", "tool_choice", "stop_sequences", "thinking"),
    *("output_config", "metadata", "service_tier", "context_management", "hintgate"),
}
_CHAT_ONLY = ("logprobs", "logit_bias", "audio", "web_search_options", "functions")
_MAX_USER_CHARS = 64  # OpenAI refuses a longer `user`.
_TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_TOOL_CHOICE_TYPES = {chat: own for own, chat in _TOOL_CHOICES.items()}


def _turn_to_chat(turn: Json) -> list[Json]:
    content = parts_of(turn["content"])
    if turn["role"] == "assistant":
        others = ("tool_use", *blocks.THINKING_TYPES)
        parts = [blocks.part_from_block(b) for b in content if b["type"] not in others]
        said = {"role": "assistant", "content": content_of(parts) or None}
        return [said | blocks.calls_and_thinking(content)]
    messages, parts = [], []
    for block in content:
        if block["type"] != "tool_result":
            parts.append(blocks.part_from_block(block))
            continue
        result = [blocks.part_from_block(inner) for inner in parts_of(block.get("content"))]
        message, attachments = tool_result(block["tool_use_id"], result)
        messages.append(message | pick(block, "is_error", "cache_control"))
        parts += attachments
    if parts or not messages:
        messages.append({"role": turn["role"], "content": content_of(parts)})
    return messages


def _tool_to_chat(tool: Json) -> Json:
    if tool.get("type") not in (None, "custom"):
        raise unsupported(f"tools: {tool['type']}", "hosted tools run only at their provider")
    if tool.get("defer_loading"):
        raise unsupported("tools.defer_loading")
    function = pick(tool, "name", "description", "strict") | {"parameters": tool["input_schema"]}
    return {"type": "function", "function": function} | pick(tool, "cache_control")


def _effort_of(thinking: Json, output: Json) -> str | None:
    if thinking.get("type") in ("disabled", "between_tools"):
        return "none"
    if budget := thinking.get("budget_tokens"):
        # Rounded down, so that the answer keeps the room that the caller left it.
        return next((e for e in ("high", "medium") if budget >= THINKING_BUDGETS[e]), "low")
    return output.get("effort") or ("medium" if thinking else None)


def _user_of(metadata: Json) -> str | None:
    user: str | None = metadata.get("user_id")
    return sha256(user.encode()).hexdigest() if user and len(user) > _MAX_USER_CHARS else user


def to_chat(request: Json) -> Json:
    refuse_others(request, _KNOWN)
    output = request.get("output_config") or {}
    refuse_others(output, ("format", "effort"), "output_config.")
    for edit in (request.get("context_management") or {}).get("edits") or ():
        if edit.get("keep") != "all":  # Claude Code sends this one, which clears nothing.
            raise unsupported("context_management", "the gateway does not edit a conversation")
    turns = request["messages"]
    if turns and turns[-1]["role"] == "assistant":
        raise unsupported("messages: a last assistant turn", "not every model can continue one")
    if system := request.get("system"):
        turns = [{"role": "system", "content": system}, *turns]

    chat = pick(request, *_SHARED, "hintgate")
    chat["messages"] = [message for turn in turns for message in _turn_to_chat(turn)]
    translated = {
        "stop": request.get("stop_sequences"),
        "user": _user_of(request.get("metadata") or {}),
        "reasoning_effort": _effort_of(request.get("thinking") or {}, output),
        "service_tier": "default" if request.get("service_tier") == "standard_only" else None,
        "tools": [_tool_to_chat(tool) for tool in request.get("tools") or ()],
    }
    chat |= {name: value for name, value in translated.items() if value}
    if choice := request.get("tool_choice"):
        chat["tool_choice"] = _TOOL_CHOICES.get(choice["type"]) or {
            "type": "function",
            "function": {"name": choice["name"]},
        }
        if choice.get("disable_parallel_tool_use"):
            chat["parallel_tool_calls"] = False
    if wanted := output.get("format"):
        schema = {"name": "answer", "schema": wanted["schema"]}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    return chat


def _without_blanks(content: list[Json]) -> list[Json]:
    """A text block that is all white space is a 400."""
    return [block for block in content if not block.get("text", "").isspace()]


def _turns_from_chat(messages: list[Json]) -> tuple[list[Json], list[Json]]:
    """The system blocks, and turns that alternate, starting with the user."""
    system: list[Json] = []
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message["role"] == "assistant" else "user"
        if message["role"] in ("system", "developer"):
            system += _without_blanks(blocks.blocks_from_content(message))
            continue
        if message["role"] == "tool":
            result: Json = {"type": "tool_result", "tool_use_id": blocks.safe_id(message["tool_call_id"])}
            result["content"] = content_of(blocks.blocks_from_content(pick(message, "content")))
            content = [result | pick(message, "is_error", "cache_control")]
        elif role == "assistant":
            content = blocks.blocks_from_assistant(message)
        else:
            content = blocks.blocks_from_content(message)
        content = _without_blanks(content)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += content
        elif content:
            turns.append({"role": role, "content": content})
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": parts_of(".")})
    return system, turns


def _tool_from_chat(tool: Json) -> Json:
    if "function" not in tool:
        raise unsupported(f"tools: {tool.get('type')}", "Anthropic's API has only function tools")
    function = tool["function"]
    schema = {"type": "object", **(function.get("parameters") or {"properties": {}})}
    own = pick(function, "name", "description") | pick(tool, "cache_control")
    if function.get("strict") and (reduced := enforceable(schema)):
        return own | {"input_schema": reduced, "strict": True}
    return own | {"input_schema": schema}


def _tools_from_chat(chat: Json) -> Json:
    tools = [_tool_from_chat(tool) for tool in chat["tools"]]
    wanted: Any = chat.get("tool_choice") or "auto"
    match wanted:
        case {"allowed_tools": {"mode": mode, "tools": allowed}}:
            names = {tool["function"]["name"] for tool in allowed}
            tools = [tool for tool in tools if tool["name"] in names]
            choice: Json = {"type": _TOOL_CHOICE_TYPES[mode]}
        case {"function": {"name": name}}:
            choice = {"type": "tool", "name": name}
        case str(mode):
            choice = {"type": _TOOL_CHOICE_TYPES[mode]}
        case _:
            raise invalid("tool_choice", "names no function")
    if chat.get("parallel_tool_calls") is False and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    return {"tools": tools, "tool_choice": choice}


def from_chat(chat: Json) -> Json:
    """Thinking depends on the model, so it is left to the model's quirks."""
    for name in _CHAT_ONLY:
        if chat.get(name):
            raise unsupported(name, "Anthropic's API has no such parameter")
    request = pick(chat, "model", "max_tokens", "stream", *ANTHROPIC_ONLY)
    system, request["messages"] = _turns_from_chat(chat["messages"])
    if chat.get("tools"):
        request |= _tools_from_chat(chat)
    if stop := chat.get("stop"):
        request["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    if user := chat.get("user"):
        request["metadata"] = {"user_id": user}
    if chat.get("service_tier") == "default":
        request["service_tier"] = "standard_only"

    wanted = chat.get("response_format") or {}
    if wanted.get("type") in ("json_object", "json_schema"):
        schema = (wanted.get("json_schema") or {}).get("schema", {"type": "object"})
        if reduced := enforceable(schema):
            request["output_config"] = {"format": {"type": "json_schema", "schema": reduced}}
        else:
            text = msgspec.json.encode(schema).decode()
            system += parts_of(f"Reply with JSON alone. It must fit this JSON Schema: {text}")
    return request | ({"system": system} if system else {})
