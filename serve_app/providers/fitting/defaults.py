"""A model's `params`, which the config gives in Chat's words."""

from serve_app.core.call import Call
from serve_app.core.request import DialectName, Json
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.requests import from_chat
from serve_app.providers.fitting.chat import CAP_FIELDS

_NOT_SETTINGS = ("messages", "input", "store")
_GROUPS = ("output_config", "reasoning", "text", "metadata")
"""Objects that hold what Chat has as separate fields."""


def with_defaults(body: Json, dialect: DialectName, params: Json, call: Call, changes: Changes) -> Json:
    """A shallow copy, with the caller's fields first and in their order."""
    if not params:
        return dict(body)
    overridden = (*(CAP_FIELDS if call.output_cap else ()), *(["reasoning_effort"] if call.effort else ()))
    defaults = {name: value for name, value in params.items() if name not in overridden}
    if dialect == "chat":
        return body | defaults | body
    defaults.pop("store", None)
    translated = from_chat(dialect, defaults | {"messages": []}, changes)
    merged = body | {name: value for name, value in translated.items() if name not in _NOT_SETTINGS} | body
    return merged | {
        name: translated[name] | body[name] for name in _GROUPS if name in translated and body.get(name)
    }
