"""Keeping within what Claude can enforce of tools."""

from typing import Any

from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.providers.fitting.messages.thinking import forces_a_call
from serve_app.providers.fitting.outgoing import Outgoing
from serve_app.providers.fitting.schemas import optional_properties, properties_of, subschemas
from serve_app.providers.fitting.wording import demanding_a_call

_STRICT_LIMITS = (20, 24, 16)
"""Strict tools, and the optional and the union parameters of all strict schemas together."""


def _is_union(schema: Any) -> bool:
    return isinstance(schema, dict) and ("anyOf" in schema or isinstance(schema.get("type"), list))


def _parameters(schema: Any) -> tuple[int, int]:
    objects = list(subschemas(schema))
    unions = sum(_is_union(own) for inner in objects for own in properties_of(inner).values())
    return sum(map(optional_properties, objects)), unions


def _within_strict_limits(request: Outgoing) -> list[Json]:
    answer = ((request.body.get("output_config") or {}).get("format") or {}).get("schema")
    used, tools = [0, *_parameters(answer)], []
    for tool in request.body["tools"]:
        if tool.get("strict"):
            needed = [a + b for a, b in zip(used, (1, *_parameters(tool.get("input_schema"))), strict=True)]
            if all(count <= limit for count, limit in zip(needed, _STRICT_LIMITS, strict=True)):
                used = needed
            else:
                request.changes.dropped("tools.strict")
                tool = {name: value for name, value in tool.items() if name != "strict"}
        tools.append(tool)
    return tools


def fit_tools(request: Outgoing) -> None:
    body = request.body
    if body.get("tools"):
        body["tools"] = _within_strict_limits(request)
    if forces_a_call(body) and not request.quirks.forced_tool_choice:
        choice = dict(body["tool_choice"])
        body["system"] = parts_of(body.get("system")) + parts_of(demanding_a_call(choice.pop("name", None)))
        request.change("tool_choice", choice | {"type": "auto"})
