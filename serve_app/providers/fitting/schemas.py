"""What providers refuse in a JSON Schema. Gates still check answers against the caller's own."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import msgspec

from serve_app.core.request import Json
from serve_app.providers.fitting.outgoing import Outgoing

_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")


def subschemas(value: Any) -> Iterator[Json]:
    """Every object within, but for data and maps of names. So `value` may be a schema, or hold some."""
    pending = [value]
    while pending:
        if type(found := pending.pop()) is list:
            pending += found
        elif type(found) is dict:
            yield found
            for name, inner in found.items():
                if type(inner) is not str and name not in _DATA:
                    pending += inner.values() if name in _MAPS and type(inner) is dict else (inner,)


def properties_of(schema: Json) -> Json:
    return schema["properties"] if isinstance(schema.get("properties"), dict) else {}


def optional_properties(schema: Json) -> int:
    return len(properties_of(schema).keys() - set(schema.get("required") or ()))


@lru_cache(maxsize=256)
def _compiles(pattern: str) -> bool:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError):
        return False
    return True


def _remove_patterns(schema: Json) -> bool:
    refused = [key for key in schema.get("patternProperties") or () if not _compiles(key)]
    for key in refused:
        del schema["patternProperties"][key]
    if isinstance(schema.get("pattern"), str) and not _compiles(schema["pattern"]):
        refused.append(schema.pop("pattern"))
    return bool(refused)


def _relax(holder: Json) -> bool:
    """OpenAI's strict schemas require every property and allow no other. Anthropic's need not."""
    is_refused = holder["strict"] is True and any(
        optional_properties(inner)
        or (inner.get("type") == "object" and inner.get("additionalProperties") is not False)
        for inner in subschemas(holder.get("parameters"))
    )
    if is_refused:
        holder["strict"] = False
    return is_refused


def _complete(schema: Json) -> bool:
    """OpenAI wants the `items` of an array and the `properties` of a tool, which MCP servers often leave out."""
    if schema.get("type") == "array" and "items" not in schema:
        schema["items"] = {}
    elif isinstance(top := schema.get("parameters"), dict) and "properties" not in top:
        top["properties"] = {}
    else:
        return False
    return True


def for_openai(holder: Any, name: str, request: Outgoing) -> Any:
    """Tools or an output format, less what OpenAI refuses in their schemas."""
    encoded = msgspec.json.encode(holder)
    is_openai, is_for_claude = request.quirks.python_patterns, request.call.dialect == "messages"
    checks_patterns = is_openai and b'"pattern' in encoded
    if not (checks_patterns or (is_for_claude and (is_openai or b'"strict":true' in encoded))):
        return holder
    copy = msgspec.json.decode(encoded)
    for schema in subschemas(copy):
        if (
            checks_patterns
            and ("pattern" in schema or "patternProperties" in schema)
            and _remove_patterns(schema)
        ):
            request.changes.dropped(f"{name}.pattern")
        if is_for_claude and "strict" in schema and _relax(schema):
            request.changes.dropped(f"{name}.strict")
        if is_for_claude and is_openai and _complete(schema):
            request.changes.changed(name)
    return copy
