"""Fitting a Messages request."""

from serve_app.dialects.base import parts_of
from serve_app.providers.fitting.ids import opaque_user
from serve_app.providers.fitting.messages.breakpoints import add_breakpoints, reach_the_cache
from serve_app.providers.fitting.messages.history import fit_history
from serve_app.providers.fitting.messages.thinking import fit_thinking
from serve_app.providers.fitting.messages.tools import fit_tools
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.wording import hint_note, with_note

_DEFAULT_CAP = 32000
_OWN_NAMES = {"reasoning_effort": "output_config.effort", "user": "metadata.user_id"}


def _add_hint(request: Outgoing) -> None:
    call, turns = request.call, request.body["messages"]
    if call.prefilled:
        request.body["messages"] = [*turns, {"role": "assistant", "content": parts_of(call.opening)}]
    elif note := hint_note(call):
        # No user turn may follow a system turn.
        end = max(n + 1 for n, turn in enumerate(turns) if turn["role"] != "system")
        request.body["messages"] = with_note(turns[:end], note) + turns[end:]


def fit_messages(request: Outgoing) -> None:
    body, call, quirks = request.body, request.call, request.quirks
    if (cap := call.output_cap or body.get("max_tokens")) is None:
        cap = min(_DEFAULT_CAP, quirks.max_output_tokens or _DEFAULT_CAP)
    body["max_tokens"] = request.capped(cap)
    # Its default is its highest, so a sample's temperature is needed only in place of the caller's.
    if call.temperature is not None and "temperature" in body:
        body["temperature"] = min(call.temperature, 1)
    if user := (body.get("metadata") or {}).get("user_id"):
        request.change("metadata.user_id", opaque_user(user, quirks.max_user_chars, hides_email=True))
    fit_history(request)
    fit_tools(request)
    fit_thinking(request)
    request.drop(_OWN_NAMES.get(name, name) for name in quirks.refused)
    if request.is_translated:
        add_breakpoints(request)
    if call.cached_turns_ago:
        reach_the_cache(request, call.cached_turns_ago)
    _add_hint(request)
