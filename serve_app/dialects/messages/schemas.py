"""Fitting a JSON Schema to the subset that Anthropic enforces. Gates still check the whole of it."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from serve_app.dialects.base import Json

_KEPT = {"type", "enum", "const", "required", "description", "title", "default", "$ref"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")


class _InexpressibleError(Exception):
    pass


def _reduce(schema: Any, references: set[str]) -> Json:
    if not isinstance(schema, dict) or not schema.keys() & {"type", "enum", "const", "$ref", "anyOf"}:
        raise _InexpressibleError
    reduced = {name: value for name, value in schema.items() if name in _KEPT}
    references.update([schema["$ref"]] if "$ref" in schema else [])
    for name in _NAMED_SCHEMAS:
        if name in schema:
            used = references if name == "properties" else None
            reduced[name] = _reduce_named(schema[name], used)
    # Closed objects cannot be combined: each would forbid the other's properties.
    if "allOf" in schema or ("anyOf" in schema and "properties" in schema):
        raise _InexpressibleError
    if "anyOf" in schema:
        reduced["anyOf"] = [_reduce(option, references) for option in schema["anyOf"]]
    if "items" in schema:
        reduced["items"] = _reduce(schema["items"], references)
    if "properties" in schema or "object" in str(schema.get("type")):
        # Closing an object that is meant to hold free keys would force it empty.
        if not schema.get("properties") or schema.get("additionalProperties"):
            raise _InexpressibleError
        reduced["additionalProperties"] = False
    return reduced


def _reduce_named(schemas: Json, references: set[str] | None) -> Json:
    if references is not None:
        return {name: _reduce(schema, references) for name, schema in schemas.items()}
    uses: dict[str, set[str]] = {name: set() for name in schemas}
    reduced = {name: _reduce(schema, uses[name]) for name, schema in schemas.items()}
    try:
        TopologicalSorter({n: {r.rpartition("/")[2] for r in uses[n]} for n in uses}).prepare()
    except CycleError:
        raise _InexpressibleError from None
    if any("#" in used for used in uses.values()):
        raise _InexpressibleError
    return reduced


def enforceable(schema: Any) -> Json | None:
    """The schema without bounds and with closed objects; None if it is recursive or open-ended."""
    references: set[str] = set()
    try:
        reduced = _reduce(schema, references)
    except _InexpressibleError:
        return None
    return None if "#" in references else reduced
