"""Asking Claude to think, or not to, in the way that each model understands."""

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.translation.messages.efforts import (
    SMALLEST_BUDGET,
    THINKING_OFF,
    budget_of,
    effort_of,
)
from serve_app.dialects.translation.messages.thoughts import THINKING_TYPES
from serve_app.providers.fitting.outgoing import Outgoing

_ON = ("adaptive", "enabled")


def forces_a_call(body: Json) -> bool:
    return (body.get("tool_choice") or {}).get("type") in ("any", "tool")


def _type(request: Outgoing) -> str | None:
    return (request.body.get("thinking") or {}).get("type")


def _effort(request: Outgoing) -> str | None:
    return (request.body.get("output_config") or {}).get("effort")


def _loop_began_without_thought(turns: list[Json]) -> bool:
    """A budget cannot start in the middle of a tool loop."""
    first = None
    for turn in reversed(turns):
        kinds = {block["type"] for block in parts_of(turn["content"])}
        if turn["role"] == "assistant":
            if "tool_use" not in kinds:
                break
            first = kinds
        elif turn["role"] == "user" and "tool_result" not in kinds:
            break
    return first is not None and first.isdisjoint(THINKING_TYPES)


def _turn_off(request: Outgoing) -> None:
    switch = request.quirks.thinking_off
    if switch is None:
        if _type(request) in THINKING_OFF:
            request.drop(["thinking"])
        return
    if "thinking" in switch:
        request.change("thinking", switch["thinking"])
    elif _type(request) in _ON or (_type(request) == "between_tools" and request.quirks.thinking_budget):
        request.drop(["thinking"])
    request.body |= {name: value for name, value in switch.items() if name != "reasoning_effort"}
    if _effort(request) in ("xhigh", "max") and switch:
        request.change("output_config.effort", "high")


def _fit_budget(request: Outgoing) -> None:
    body, cap = request.body, request.body["max_tokens"]
    thinking = body["thinking"]
    is_callers = thinking["type"] == "enabled"
    budget = thinking["budget_tokens"] if is_callers else budget_of(_effort(request) or "high")
    if budget >= cap or not is_callers:
        budget = min(budget, cap * 3 // 4)
    # The caller's own budget is taken away only once the provider has refused the history.
    if not (is_callers and request.keeps_reasoning) and _loop_began_without_thought(body["messages"]):
        budget = 0
    if budget < SMALLEST_BUDGET or forces_a_call(body):
        request.drop(["thinking"])
    else:
        request.change("thinking", thinking | {"type": "enabled", "budget_tokens": budget})


def _keep_edits_that_apply(request: Outgoing) -> None:
    """Asking to clear thoughts is a 400 when thinking is off."""
    edits = (request.body.get("context_management") or {}).get("edits") or []
    kept = [edit for edit in edits if not edit["type"].startswith("clear_thinking")]
    if kept:
        request.change("context_management.edits", kept)
    elif edits:
        request.drop(["context_management.edits"])


def fit_thinking(request: Outgoing) -> None:
    quirks, asked = request.quirks, _type(request)
    if request.call.stage == "hint" or asked in THINKING_OFF:
        _turn_off(request)
    elif asked in _ON and quirks.thinking_budget:
        _fit_budget(request)
    if _type(request) == "enabled" and "thinking.budget_tokens" in quirks.refused:
        thinking = request.body["thinking"] | {"type": "adaptive"}
        budget = thinking.pop("budget_tokens")
        request.change("output_config.effort", _effort(request) or effort_of(budget))
        request.change("thinking", thinking)
    if quirks.thinking_budget:
        request.drop(["output_config.effort"])
    elif (effort := _effort(request)) in quirks.efforts:
        request.change("output_config.effort", quirks.efforts[effort])

    if _type(request) in _ON or (quirks.thinks and not _type(request)):
        request.drop(quirks.refused_while_thinking)
    elif quirks.thinks or quirks.thinking_budget or asked != _type(request):
        _keep_edits_that_apply(request)
