"""Fitting a JSON Schema to the subset that Anthropic enforces. Gates still check the whole of it."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

import msgspec

from serve_app.core.request import Json

_KEPT = {"type", "enum", "const", "required", "description", "title", "default", "$ref"}
_DEFINITIONS = ("$defs", "definitions")
_STRUCTURE = {"properties", "additionalProperties", "items", "anyOf", "$schema", *_DEFINITIONS}
_FORMATS = ("date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid")


class _InexpressibleError(Exception):
    pass


def _own_keywords(schema: Json) -> Json:
    """Those that Anthropic takes. The rest go into the description, for the model to read."""
    kept = _KEPT | {"format"} if schema.get("format") in _FORMATS else _KEPT
    own = {name: value for name, value in schema.items() if name in kept}
    if rest := {name: value for name, value in schema.items() if name not in kept | _STRUCTURE}:
        own["description"] = f"{own.get('description', '')} {msgspec.json.encode(rest).decode()}".lstrip()
    return own


def _reduce(schema: Any, references: set[str]) -> Json:
    if not isinstance(schema, dict) or not schema.keys() & {"type", "enum", "const", "$ref", "anyOf"}:
        raise _InexpressibleError
    # Closed objects cannot be combined: each would forbid the other's properties.
    if "allOf" in schema or ("anyOf" in schema and "properties" in schema):
        raise _InexpressibleError
    reduced = _own_keywords(schema)
    references.update([schema["$ref"]] if "$ref" in schema else [])
    reduced |= {name: _reduce_definitions(schema[name]) for name in _DEFINITIONS if name in schema}
    if "anyOf" in schema:
        reduced["anyOf"] = [_reduce(option, references) for option in schema["anyOf"]]
    if "items" in schema:
        reduced["items"] = _reduce(schema["items"], references)
    if "properties" in schema or "object" in str(schema.get("type")):
        # Closing an object that is meant to hold free keys would force it empty.
        if not schema.get("properties") or schema.get("additionalProperties", False) is not False:
            raise _InexpressibleError
        reduced["properties"] = {name: _reduce(own, references) for name, own in schema["properties"].items()}
        reduced["additionalProperties"] = False
    return reduced


def _reduce_definitions(schemas: Json) -> Json:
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
    """The schema with its bounds in words and its objects closed; None if it is recursive or open-ended."""
    references: set[str] = set()
    try:
        reduced = _reduce(schema, references)
    except _InexpressibleError:
        return None
    return None if "#" in references else reduced


def plain_object(schema: Json) -> Json:
    """A tool's schema must be an object at its top. Alternatives there are described, and not enforced."""
    combined = {name: schema[name] for name in ("anyOf", "oneOf", "allOf") if name in schema}
    plain = {name: value for name, value in schema.items() if name not in combined} | {"type": "object"}
    if not combined:
        return plain
    options = [option for listed in combined.values() for option in listed if isinstance(option, dict)]
    properties = {
        name: own for part in (*options, schema) for name, own in part.get("properties", {}).items()
    }
    description = f"{schema.get('description', '')} {msgspec.json.encode(combined).decode()}".lstrip()
    return plain | {"properties": properties, "description": description}
