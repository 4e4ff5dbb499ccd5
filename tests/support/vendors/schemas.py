"""What vendors refuse in tools' names and in JSON Schemas."""

import re

_MAPS = ("properties", "$defs", "definitions", "patternProperties")
_NESTED = ("items", "prefixItems", "additionalProperties", "propertyNames", "anyOf", "oneOf", "allOf", "not")


def subschemas(schema):
    if isinstance(schema, list):
        for inner in schema:
            yield from subschemas(inner)
    elif isinstance(schema, dict):
        yield schema
        yield from subschemas([inner for name in _MAPS for inner in schema.get(name, {}).values()])
        yield from subschemas([schema.get(name) for name in _NESTED])


def name_problems(names, longest=64):
    yield from (
        f"bad tool name: {name}" for name in names if not re.fullmatch(rf"(?a)[\w-]{{1,{longest}}}", name)
    )


def open_objects(schema):
    for inner in subschemas(schema):
        if inner.get("type") == "object" and inner.get("additionalProperties") is not False:
            yield "a strict schema needs additionalProperties: false"


def optional_properties(schema):
    return [
        name
        for inner in subschemas(schema)
        for name in inner.get("properties", ())
        if name not in inner.get("required", ())
    ]


def openai_schema_problems(schema, strict):
    for inner in subschemas(schema):
        try:
            re.compile(inner.get("pattern", ""))
        except re.error:
            yield f"{inner['pattern']} is not a 'regex'"
    if strict:
        yield from open_objects(schema)
        yield from (f"a strict schema must require {name}" for name in optional_properties(schema))
