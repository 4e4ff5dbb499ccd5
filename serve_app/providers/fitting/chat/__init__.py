"""Fitting a Chat Completions request."""

from serve_app.config.quirks import Quirks
from serve_app.core.request import Json
from serve_app.dialects.translation.history import asking_for_json
from serve_app.providers.fitting import openai, wording
from serve_app.providers.fitting.chat.history import fit_history, with_instruction
from serve_app.providers.fitting.outgoing import Outgoing

CAP_FIELDS = ("max_completion_tokens", "max_tokens")


def needs_plain_tools(body: Json, quirks: Quirks) -> bool:
    if quirks.custom_tools:
        return False
    is_narrowed = isinstance(choice := body.get("tool_choice"), dict) and "allowed_tools" in choice
    return is_narrowed or any(tool.get("custom") for tool in body.get("tools") or ())


def ask_in_words(request: Outgoing) -> None:
    """For a call or a schema that the model cannot be held to."""
    body, quirks = request.body, request.quirks
    if not quirks.forced_tool_choice and openai.forces_a_call(body):
        choice = body["tool_choice"]
        named = isinstance(choice, dict) and (choice.get("function") or choice.get("custom"))
        body["messages"] = with_instruction(
            body["messages"], wording.demanding_a_call(named["name"] if named else None)
        )
        request.change("tool_choice", "auto")
    if not quirks.json_schema and (wanted := (body.get("response_format") or {}).get("json_schema")):
        body["messages"] = with_instruction(body["messages"], asking_for_json(wanted.get("schema", True)))
        request.change("response_format", {"type": "json_object"})


def _fit_thinking(request: Outgoing) -> None:
    quirks, effort = request.quirks, request.body.get("reasoning_effort")
    tools_forbid = bool(request.body.get("tools")) and quirks.tools == "without_thinking"
    if (tools_forbid or openai.must_not_think(request, effort)) and quirks.thinking_off is not None:
        if request.call.stage != "hint" and quirks.will_think(effort):
            request.changes.changed("reasoning_effort")
        if "reasoning_effort" not in quirks.thinking_off:
            request.body.pop("reasoning_effort", None)
        request.body |= quirks.thinking_off
        return
    if effort in (nearest := quirks.efforts | quirks.chat_efforts):
        request.change("reasoning_effort", nearest[effort])
    elif effort == "none" and quirks.thinks:
        request.drop(["reasoning_effort"])
    if quirks.will_think(effort):
        request.drop(quirks.refused_while_thinking)


def _fit_cap(request: Outgoing) -> None:
    body, quirks = request.body, request.quirks
    own = next((body[name] for name in CAP_FIELDS if body.get(name)), None)
    if not (cap := request.call.output_cap or own):
        return
    cap = request.capped(cap)
    if cap == own and not request.is_translated and "cap_field" not in quirks.model_fields_set:
        return
    fields = (
        (quirks.cap_field, cap) if name in CAP_FIELDS else (name, value) for name, value in body.items()
    )
    request.body = dict(fields) | {quirks.cap_field: cap}


def _fit_delivery(request: Outgoing) -> None:
    body, call = request.body, request.call
    if call.choices > 1 or (body.get("n") == 1 and request.quirks.many_choices):
        body["n"] = call.choices
    else:
        body.pop("n", None)
    if call.stream and request.quirks.stream_usage:
        body["stream_options"] = {**(body.get("stream_options") or {}), "include_usage": True}
    else:
        body.pop("stream_options", None)


def fit_chat(request: Outgoing) -> None:
    openai.fit_fields(request, "tools", "functions", "response_format")
    fit_history(request)
    ask_in_words(request)
    _fit_thinking(request)
    _fit_cap(request)
    _fit_delivery(request)
    call, turns = request.call, request.body["messages"]
    if call.prefilled:
        begun = {"role": "assistant", "content": call.opening}
        request.body |= {"messages": [*turns, begun], **request.quirks.prefill_params}
    elif note := wording.hint_note(call):
        request.body["messages"] = wording.with_note(turns, note)
