"""Fitting a Responses request."""

from collections.abc import Iterable, Iterator

from serve_app.config.quirks import Quirks
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.responses.reply import INPUT_FIELDS
from serve_app.dialects.translation.blocks import is_sealed
from serve_app.dialects.translation.history import INSTRUCTION_ROLES, count_instructions
from serve_app.dialects.translation.responses.reply import OUR_ITEM
from serve_app.dialects.translation.responses.to_chat import items_of
from serve_app.providers.fitting import openai, wording
from serve_app.providers.fitting.ids import CallIds
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.schemas import for_openai

_SMALLEST_CAP = 16
_LONGEST_CALL_ID_CHARS = 64
_ENCRYPTED = "reasoning.encrypted_content"
_OWN_NAMES = {"reasoning_effort": "reasoning", "verbosity": "text.verbosity"}
_RESULTS = ("function_call_output", "custom_tool_call_output")


def needs_plain_tools(body: Json, quirks: Quirks) -> bool:
    if quirks.custom_tools or "input" not in body:
        return False
    has_added = any(item.get("type") == "additional_tools" for item in items_of(body))
    return has_added or any(tool["type"] in ("custom", "namespace") for tool in body.get("tools") or ())


def _instructions_first(request: Outgoing) -> None:
    """One system message. Later ones stay in place as user text, so that the prefix stays cached."""
    body, items = request.body, request.body["input"]
    leading = count_instructions(items)
    texts = [part["text"] for item in items[:leading] for part in parts_of(item["content"])]
    fitted = items[:leading]
    if body.get("instructions") and texts:
        body["instructions"], fitted = "\n\n".join([body["instructions"], *texts]), []
    elif leading > 1 or (leading and items[0]["role"] == "developer" and not request.quirks.developer_role):
        fitted = [{"role": "system", "content": "\n\n".join(texts)}]
    for item in items[leading:]:
        if item.get("role") in INSTRUCTION_ROLES and "content" in item:
            request.changes.changed("messages.system")
            parts = [
                part | {"type": "input_text"} if "text" in part else part
                for part in wording.as_reminder(item["content"])
            ]
            item = {"role": "user", "content": parts}
        fitted.append(item)
    body["input"] = fitted


def _own_names(chat_names: Iterable[str]) -> Iterator[str]:
    return (_OWN_NAMES.get(name, name) for name in chat_names)


def _is_unreadable(reasoning: Json, request: Outgoing) -> bool:
    if encrypted := reasoning.get("encrypted_content"):
        return is_sealed(encrypted) or not request.quirks.encrypted_reasoning
    if not reasoning.get("content") and not (reasoning.get("id") and request.body.get("store") is not False):
        return True  # Only a stored item could be found by its id.
    # An open model's reasoning is plain text, which OpenAI would look for among its stored items.
    quirks = request.quirks
    is_openai = quirks.encrypted_reasoning and "encrypted_reasoning" in quirks.model_fields_set
    return is_openai and bool(reasoning.get("content"))


def _items(items: list[Json], request: Outgoing) -> Iterator[Json]:
    ids = CallIds(request.changes, _LONGEST_CALL_ID_CHARS, unique=request.is_translated)
    for item in items:
        kind = item.get("type")
        if kind == "reasoning" and (not request.keeps_reasoning or _is_unreadable(item, request)):
            request.changes.dropped("input.reasoning")
            continue
        if kind in INPUT_FIELDS:
            item = item | {"call_id": ids.of_call(item["call_id"])}
        elif kind in _RESULTS and "call_id" in item:
            item = item | {"call_id": ids.of_result(item["call_id"])}
        elif kind == "additional_tools":
            item = for_openai(item, "tools", request)
        # An id ties a model's item to the reasoning that came with it.
        is_orphan = not request.keeps_reasoning and (kind in INPUT_FIELDS or item.get("role") == "assistant")
        if is_orphan or OUR_ITEM in (item.get("id") or ""):
            item = {name: value for name, value in item.items() if name != "id"}
        if "phase" in item and not request.quirks.phases:
            item = {name: value for name, value in item.items() if name != "phase"}
            if request.call.dialect == "responses":
                request.changes.dropped("input.phase")
        yield item


def _fit_thinking(request: Outgoing) -> None:
    body, quirks = request.body, request.quirks
    effort = (body.get("reasoning") or {}).get("effort")
    if openai.must_not_think(request, effort) and quirks.thinking_off is not None:
        switch = dict(quirks.thinking_off)
        if off := switch.pop("reasoning_effort", None):
            body["reasoning"] = {**(body.get("reasoning") or {}), "effort": off}
        else:
            request.drop(["reasoning.effort"])
        request.body |= switch
        return
    if effort in quirks.efforts:
        request.change("reasoning.effort", quirks.efforts[effort])
    elif effort == "none" and quirks.thinks:
        request.drop(["reasoning.effort"])
    if quirks.will_think(effort):
        request.drop(quirks.refused_while_thinking)


def _fit_include(request: Outgoing) -> None:
    body, wanted = request.body, request.body.get("include") or []
    if not request.quirks.encrypted_reasoning:
        if _ENCRYPTED in wanted:
            request.change("include", [name for name in wanted if name != _ENCRYPTED])
    elif request.is_translated and body.get("tools"):
        body["include"] = [_ENCRYPTED]


def fit_responses(request: Outgoing) -> None:
    call = request.call
    openai.fit_fields(request, "tools", "text")
    request.drop(_own_names(request.quirks.refused))
    _fit_thinking(request)
    _fit_include(request)
    body = request.body
    if cap := call.output_cap or body.get("max_output_tokens"):
        body["max_output_tokens"] = max(request.capped(cap), _SMALLEST_CAP)
        if cap < _SMALLEST_CAP:
            request.changes.changed("max_tokens")
    if not call.stream:
        body.pop("stream_options", None)
    if isinstance(body.get("input"), list):
        body["input"] = list(_items(body["input"], request))
        if request.quirks.system_turns == "first":
            _instructions_first(request)
    if call.prefilled:
        body["input"] = [*items_of(body), {"role": "assistant", "content": call.opening}]
    elif note := wording.hint_note(call):
        body["input"] = wording.with_note(items_of(body), note, "input_text")
