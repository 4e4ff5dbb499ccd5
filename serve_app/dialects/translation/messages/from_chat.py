"""A Chat request, as a Messages request."""

from serve_app.core.request import Json
from serve_app.dialects.base import content_of, parts_of, pick
from serve_app.dialects.translation import history
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.messages.parts import blocks_of, without_blanks
from serve_app.dialects.translation.messages.schemas import enforceable, plain_object
from serve_app.dialects.translation.messages.to_chat import TOOL_CHOICES
from serve_app.dialects.translation.messages.turns import UNPARSED, write_block

_SHARED = ("model", "stream", "cache_control", "inference_geo", "speed")
_TRANSLATED = {
    *_SHARED,
    *("messages", "max_tokens", "max_completion_tokens", "tools", "tool_choice", "parallel_tool_calls"),
    *(
        "stop",
        "user",
        "service_tier",
        "response_format",
        "reasoning_effort",
        "thinking",
        "n",
        "stream_options",
    ),
}
_ROLES = {"assistant": "assistant", "system": "system", "developer": "system"}
_TOOL_CHOICE_TYPES = {chat: own for own, chat in TOOL_CHOICES.items()}
_SERVICE_TIERS = {"default": "standard_only", "auto": None, None: None}


def _content(message: Json, changes: Changes) -> list[Json]:
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"]}
        blocks = [result | {"content": content_of(blocks_of(message))} | pick(message, "is_error")]
    elif message["role"] == "assistant":
        blocks = without_blanks(list(map(write_block, history.readable_turn(message, "messages", changes))))
        if any(UNPARSED in block.get("input", ()) for block in blocks):
            changes.changed("tool_calls.arguments")
    else:
        blocks = blocks_of(message)
    if message.get("name") and message["role"] != "tool":
        changes.dropped("messages.name")
    if blocks:
        blocks[-1] |= pick(message, "cache_control")
    return blocks


def _turns(messages: list[Json], changes: Changes) -> list[Json]:
    """No two neighbours have one role, and the user's is first."""
    turns: list[Json] = []
    for message in messages:
        role = _ROLES.get(message["role"], "user")
        content = _content(message, changes)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += content
        elif content:
            turns.append({"role": role, "content": content})
    if not turns or turns[0]["role"] != "user":
        turns.insert(0, {"role": "user", "content": parts_of(".")})
    return turns


def _tool(tool: Json, changes: Changes) -> Json:
    function = tool["function"]
    given = {"type": "object", **(function.get("parameters") or {"properties": {}})}
    reduced = enforceable(plain_object(given)) if function.get("strict") else None
    schema = reduced or plain_object(given)
    if schema != given:
        changes.changed("tools.parameters")
    if function.get("strict") and not reduced:
        changes.dropped("tools.strict")
    own = pick(function, "name", "description") | pick(tool, "cache_control") | {"input_schema": schema}
    return own | {"strict": True} if reduced else own


def _tools(chat: Json, changes: Changes) -> Json:
    if isinstance(wanted := chat.get("tool_choice") or "auto", str):
        choice: Json = {"type": _TOOL_CHOICE_TYPES[wanted]}
    else:
        choice = {"type": "tool", "name": wanted["function"]["name"]}
    if chat.get("parallel_tool_calls") is False and choice["type"] != "none":
        choice["disable_parallel_tool_use"] = True
    return {"tools": [_tool(tool, changes) for tool in chat["tools"]], "tool_choice": choice}


def _thinking(effort: str | None, own: Json | None) -> Json | None:
    """Callers that know the model to be Claude send its `own` setting beside Chat's fields."""
    if effort == "none":
        return {"type": "disabled"}
    is_bare_switch = own == {"type": "enabled"}  # DeepSeek's, which has no budget.
    return {"type": "adaptive"} if is_bare_switch or (effort and not own) else own


def _ask_for_json(request: Json, wanted: Json, changes: Changes) -> None:
    schema = (wanted.get("json_schema") or {}).get("schema", {"type": "object"})
    if reduced := enforceable(schema):
        request["output_config"]["format"] = {"type": "json_schema", "schema": reduced}
    else:
        request["system"] += parts_of(history.asking_for_json(schema))
    if reduced != schema:
        changes.changed("response_format")


def from_chat(chat: Json, changes: Changes) -> Json:
    """Sampling settings are left out: most of Claude's models refuse them, and the rest read another scale."""
    history.refuse_chat_only(chat, "Anthropic's API")
    changes.dropped_others(chat, _TRANSLATED)
    if chat.get("service_tier") not in _SERVICE_TIERS:
        changes.dropped("service_tier")
    messages, stop, effort = chat["messages"], chat.get("stop"), chat.get("reasoning_effort")
    leading = history.count_instructions(messages)
    request = pick(chat, *_SHARED) | {
        "max_tokens": chat.get("max_completion_tokens") or chat.get("max_tokens"),
        "system": [block for message in messages[:leading] for block in _content(message, changes)],
        "messages": _turns(messages[leading:], changes),
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "metadata": chat.get("user") and {"user_id": chat["user"]},
        "service_tier": _SERVICE_TIERS.get(chat.get("service_tier")),
        **(_tools(chat, changes) if chat.get("tools") else {}),
        "thinking": _thinking(effort, chat.get("thinking")),
        "output_config": {}
        if effort in (None, "none")
        else {"effort": "low" if effort == "minimal" else effort},
    }
    if (wanted := chat.get("response_format") or {}).get("type") in ("json_object", "json_schema"):
        _ask_for_json(request, wanted, changes)
    return {name: value for name, value in request.items() if value}
