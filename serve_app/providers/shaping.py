"""Fitting a call to its model's quirks, and choosing the dialect to send it in."""

from serve_app.config.quirks import Quirks
from serve_app.core.call import Call
from serve_app.core.request import Json
from serve_app.dialects.base import Dialect, parts_of
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.request import output_cap
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.messages.request import ANTHROPIC_ONLY, THINKING_BUDGETS
from serve_app.dialects.responses import RESPONSES
from serve_app.providers.model import Model

_DIALECTS = {"anthropic": MESSAGES, "openai_responses": RESPONSES}
_SET_HERE = ("max_tokens", "max_completion_tokens", "stream", "stream_options")
_ANTHROPIC_DEFAULT_CAP = 32000


def _dialect_for(model: Model, body: Json) -> Dialect:
    # Going to Responses is better than ignoring a caller who asked for both tools and thinking.
    asks_to_think = body.get("reasoning_effort") not in (None, "none")
    tools = model.quirks.tools
    needs_responses = tools == "responses_only" or (tools == "without_thinking" and asks_to_think)
    if body.get("tools") and needs_responses and model.server != "openrouter":
        return RESPONSES
    return _DIALECTS.get(model.settings.api, CHAT)


def takes_many_choices(model: Model, body: Json) -> bool:
    return model.quirks.many_choices and _dialect_for(model, body) is CHAT


def _without(source: Json, names: tuple[str, ...]) -> Json:
    if source.keys().isdisjoint(names):
        return source
    return {name: value for name, value in source.items() if name not in names}


def _without_anthropic_fields(body: Json, quirks: Quirks) -> Json:
    marks = () if quirks.cache_control else ("cache_control",)
    messages = []
    for message in body["messages"]:
        message = _without(message, ("thinking_blocks", "stop_sequence", "is_error", *marks))
        for name in ("content", "tool_calls"):
            if marks and isinstance(message.get(name), list):
                message = {**message, name: [_without(part, marks) for part in message[name]]}
        messages.append(message)
    body = {**body, "messages": messages}
    if marks and body.get("tools"):
        body["tools"] = [_without(tool, marks) for tool in body["tools"]]
    return _without(body, ANTHROPIC_ONLY) if marks else body


def _fit_anthropic(request: Json, body: Json, quirks: Quirks) -> None:
    request.setdefault("max_tokens", min(quirks.max_output_tokens or 4096, _ANTHROPIC_DEFAULT_CAP))
    choice = request.get("tool_choice", {})
    forced = choice.get("type") in ("any", "tool")
    if forced and not quirks.forced_tool_choice:
        demand = f"You must call {'the tool ' + choice['name'] if 'name' in choice else 'a tool'}."
        request["system"] = request.get("system", []) + parts_of(demand)
        request["tool_choice"] = {**_without(choice, ("name",)), "type": "auto"}

    effort = body.get("reasoning_effort")
    if effort is None:
        return
    if not quirks.thinking_budget:
        request["thinking"] = {"type": "adaptive"}
        request.setdefault("output_config", {})["effort"] = "low" if effort == "minimal" else effort
        return
    # A budget cannot go with a forced call, nor start in the middle of a tool loop.
    last_turn: Json = next((m for m in reversed(body["messages"]) if m["role"] == "assistant"), {})
    mid_loop = body["messages"][-1]["role"] == "tool" and not last_turn.get("thinking_blocks")
    budget = min(THINKING_BUDGETS.get(effort, THINKING_BUDGETS["xhigh"]), request["max_tokens"] * 3 // 4)
    if not forced and not mid_loop and budget >= THINKING_BUDGETS["minimal"]:
        request["thinking"] = {"type": "enabled", "budget_tokens": budget}


def shape(model: Model, call: Call) -> tuple[Dialect, Json]:
    """The request to send. Raises ApiError if the model's API cannot express it."""
    quirks = model.quirks
    body = model.settings.params | call.body
    dialect = _dialect_for(model, body)
    cap, streamed = output_cap(call.body) or output_cap(body), body.get("stream")
    stream_options = body.get("stream_options") or {}

    # To a model that we know nothing of, the caller's own `none` goes as it is.
    says_none = body.get("reasoning_effort") == "none" and (quirks.thinks or dialect is MESSAGES)
    tools_forbid = body.get("tools") and quirks.tools == "without_thinking" and dialect is CHAT
    stop_thinking = call.stage == "hint" or says_none or tools_forbid
    thinking = quirks.will_think("none" if stop_thinking else body.get("reasoning_effort"))
    dropped = (*_SET_HERE, *quirks.refused, *(quirks.refused_while_thinking if thinking else ()))
    if stop_thinking or body.get("reasoning_effort") is None:
        dropped += ("reasoning_effort",)
    if body.get("n") == 1 or not quirks.many_choices:
        dropped += ("n",)
    body = {**_without(body, dropped), "model": model.settings.model}
    if body.get("reasoning_effort") in quirks.efforts:
        body["reasoning_effort"] = quirks.efforts[body["reasoning_effort"]]
    if cap:
        body[quirks.cap_field] = min(cap, quirks.max_output_tokens or cap)
    if streamed:
        body["stream"] = True
        if quirks.stream_usage:
            body["stream_options"] = {**stream_options, "include_usage": True}
    switch = (quirks.thinking_off or {}) if stop_thinking else {}

    if dialect is MESSAGES:
        request = dialect.request_from_chat(body) | switch
        _fit_anthropic(request, body, quirks)
        return dialect, request
    body = _without_anthropic_fields(body, quirks) | switch
    return dialect, dialect.request_from_chat(body | quirks.prefill_params if call.prefilled else body)
