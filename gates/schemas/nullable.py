"""OpenAPI's `nullable: true`, which providers take and JSON Schema does not know."""

from typing import Any

_HOLD_VALUES = ("const", "default", "enum", "example", "examples")
_HOLD_NAMED_SCHEMAS = ("$defs", "definitions", "dependentSchemas", "patternProperties", "properties")
_MAY_REFUSE_NULL = ("$ref", "allOf", "anyOf", "const", "enum", "not", "oneOf")


def _allow_null(schema: dict[str, Any]) -> None:
    types = [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type")
    if isinstance(types, list) and "null" not in types:
        schema["type"] = [*types, "null"]
    if strict := {keyword: schema.pop(keyword) for keyword in _MAY_REFUSE_NULL if keyword in schema}:
        schema["anyOf"] = [{"type": "null"}, strict]


def rewrite(schema: Any) -> None:
    """Say in standard keywords, in place, that each `nullable` part of the schema takes null."""
    if isinstance(schema, list):
        for item in schema:
            rewrite(item)
    elif isinstance(schema, dict):
        for keyword, child in schema.items():
            if keyword in _HOLD_NAMED_SCHEMAS and isinstance(child, dict):
                rewrite(list(child.values()))
            elif keyword not in _HOLD_VALUES:
                rewrite(child)
        if schema.get("nullable") is True:
            _allow_null(schema)
