"""Paths into JSON: `items.price`, `items[].price`, `$.items[*].price`, `items[0].price` or `/items/0/price`.

Unlike JSONPath, a name looks into every item of a list, and may hold spaces or be a keyword.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator

_EVERY, _ANY_DEPTH = "*", ".."
_STEP = re.compile(r"""(\.\.)|\.?\[\s*(?:(\*|-?\d+|)|'([^']*)'|"([^"]*)")\s*\]|\.?([^.\[\]]+)""")
_INDEX = re.compile(r"-?[0-9]+")


@lru_cache(maxsize=1024)
def steps(path: str) -> tuple[str, ...]:
    """The names, indexes and wildcards of a path. Raises ValueError."""
    if path.startswith(("/", "#/")):
        return tuple(name.replace("~1", "/").replace("~0", "~") for name in path.split("/")[1:])
    rest = re.sub(r"\A\$(?=[.\[]|\Z)", "", path.strip())
    if _STEP.sub("", rest) or rest.endswith("."):
        raise ValueError(f"`{path}` is not a path; write it like `items[].price`")
    return tuple("".join(groups) or _EVERY for groups in _STEP.findall(rest))


def _checked(path: str) -> str:
    steps(path)
    return path


JsonPath = Annotated[str, AfterValidator(_checked)]


def _children(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _containers(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        yield value
    for child in _children(value):
        yield from _containers(child)


def _follow(value: Any, path: tuple[str, ...]) -> Iterator[list[Any]]:
    """A list for each place where the path leads: of the value there, or empty if it met null or `[]`."""
    if not path:
        yield [value]
        return
    step, rest = path[0], path[1:]
    if value is None or value == []:
        if not _INDEX.fullmatch(step):
            yield []
    elif step in (_EVERY, _ANY_DEPTH):
        for child in _children(value) if step == _EVERY else _containers(value):
            yield from _follow(child, rest)
    elif isinstance(value, dict) and step in value:
        yield from _follow(value[step], rest)
    elif isinstance(value, list) and not _INDEX.fullmatch(step):
        for item in value:
            yield from _follow(item, path)
    elif isinstance(value, list) and -len(value) <= int(step) < len(value):
        yield from _follow(value[int(step)], rest)


def find(documents: list[Any], path: str) -> list[Any] | None:
    """The values at a path in each document; None if it leads nowhere in any of them."""
    places = [place for document in documents for place in _follow(document, steps(path))]
    return [value for place in places for value in place] if places else None


def _alternatives(schema: Any, root: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
    """A schema, and those that it refers to, combines or gives its items."""
    if not isinstance(schema, dict) or id(schema) in seen:
        return
    seen.add(id(schema))
    yield schema
    reference = schema.get("$ref", "")
    referred = [root] if reference == "#" else find([root], reference) if reference[:2] == "#/" else None
    combined = [part for keyword in ("allOf", "anyOf", "oneOf") for part in schema.get(keyword, ())]
    for part in [*(referred or ()), *combined, schema.get("items")]:
        yield from _alternatives(part, root, seen)


def is_declared(path: str, root: Any) -> bool:
    """Whether a JSON Schema has a property at this path."""
    schemas = [root]
    for name in steps(path):
        if name != _EVERY and not _INDEX.fullmatch(name):
            seen: set[int] = set()
            options = [option for schema in schemas for option in _alternatives(schema, root, seen)]
            schemas = [
                option["properties"][name] for option in options if name in option.get("properties", ())
            ]
    return bool(schemas)
