"""A Messages request, as a Chat request."""

from serve_app.core.errors import unsupported
from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.chat.turns import write_turn
from serve_app.dialects.translation.history import results_after_calls
from serve_app.dialects.translation.messages.efforts import effort_asked
from serve_app.dialects.translation.messages.parts import part_from_block
from serve_app.dialects.translation.messages.turns import read_turn

TOOL_CHOICES = {"auto": "auto", "none": "none", "any": "required"}
_SHARED = (
    *("model", "max_tokens", "stream", "temperature", "top_p", "top_k"),
    *("cache_control", "inference_geo"),
)
_TRANSLATED = {
    *_SHARED,
    *("messages", "system", "tools", "tool_choice", "stop_sequences", "thinking"),
    *("output_config", "output_format", "metadata", "service_tier"),
}
_TOOL_FIELDS = ("type", "name", "description", "input_schema", "strict", "cache_control")
_BILLING_LINE = "x-anthropic-billing-header:"


def _turn(turn: Json) -> list[Json]:
    content = parts_of(turn["content"])
    if turn["role"] == "assistant":
        return [write_turn(read_turn(content))]
    messages, parts = [], []
    for block in content:
        if block["type"] != "tool_result":
            parts.append(part_from_block(block))
            continue
        result = content_of([part_from_block(inner) for inner in parts_of(block.get("content"))])
        message = {"role": "tool", "tool_call_id": block["tool_use_id"], "content": result}
        messages.append(
            message | pick(block, "cache_control") | ({"is_error": True} if block.get("is_error") else {})
        )
    if parts or (not messages and turn["role"] != "system"):
        messages.append({"role": turn["role"], "content": content_of(parts)})
    return messages


def _messages(request: Json, changes: Changes) -> list[Json]:
    given = parts_of(request.get("system"))
    # Claude Code's note to Anthropic is no instruction, and differs between conversations.
    system = [block for block in given if not block.get("text", "").startswith(_BILLING_LINE)]
    if len(system) < len(given):
        changes.dropped("system.x-anthropic-billing-header")
    turns = [{"role": "system", "content": system}, *request["messages"]]
    return results_after_calls(message for turn in turns for message in _turn(turn))


def _tools(tools: list[Json], changes: Changes) -> list[Json]:
    """Deferred tools are all offered at once, so there is nothing to search for."""
    translated = []
    for tool in tools:
        kind = tool.get("type") or "custom"
        if kind.startswith("tool_search_tool"):
            changes.dropped("tools.tool_search")
            continue
        if kind != "custom":
            raise unsupported(f"tools: {kind}", "only Anthropic's models have this tool")
        changes.dropped_others(tool, _TOOL_FIELDS, "tools.")
        function = pick(tool, "name", "description", "strict") | {"parameters": tool["input_schema"]}
        translated.append({"type": "function", "function": function} | pick(tool, "cache_control"))
    return translated


def to_chat(request: Json, changes: Changes) -> Json:
    """What only Anthropic can honour is among the request's `needs`, which keep it from other models."""
    if request["messages"] and request["messages"][-1]["role"] == "assistant":
        raise unsupported("messages: a last assistant turn", "not every model can continue one")
    thinking = request.get("thinking") or {}
    if thinking.get("display") == "summarized":
        changes.dropped("thinking.display")
    if thinking.get("budget_tokens"):
        changes.changed("thinking")
    output = request.get("output_config") or {}
    changes.dropped_others(request, _TRANSLATED)
    changes.dropped_others(output, ("format", "effort"), "output_config.")
    translated = {
        "stop": request.get("stop_sequences"),
        "user": (request.get("metadata") or {}).get("user_id"),
        "reasoning_effort": effort_asked(request),
        "service_tier": "default" if request.get("service_tier") == "standard_only" else None,
        "tools": _tools(request.get("tools") or [], changes),
    }
    chat = pick(request, *_SHARED) | {"messages": _messages(request, changes)}
    chat |= {name: value for name, value in translated.items() if value}
    if "tools" in chat and (choice := request.get("tool_choice")):
        named = {"type": "function", "function": pick(choice, "name")}
        chat["tool_choice"] = TOOL_CHOICES.get(choice["type"], named)
        if choice.get("disable_parallel_tool_use"):
            chat["parallel_tool_calls"] = False
    if wanted := output.get("format") or request.get("output_format"):
        schema = {"name": "answer", "schema": wanted["schema"]}
        chat["response_format"] = {"type": "json_schema", "json_schema": schema}
    return chat
