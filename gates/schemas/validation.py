"""Validating a value against a caller's schema."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

import jsonschema
import referencing
import regex

from gates.base import QUICK_CHARS
from gates.reading import json_text
from gates.schemas.vetting import compiled, is_draft7, is_tame, load

_QUICK_WORK = 8_000_000
_PATTERN_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]\\])*+\]|(\$)", re.DOTALL)


@lru_cache(maxsize=1024)
def _regex(pattern: str) -> regex.Pattern[str]:
    """Schemas may use `\\p{...}`, which `re` lacks, and their `$` does not match before a line break."""
    return regex.compile(_PATTERN_PIECE.sub(lambda piece: r"\Z" if piece[1] else piece[0], pattern))


def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "string") and not _regex(pattern).search(value):
        yield jsonschema.ValidationError("pattern")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "object"):
        for pattern, subschema in patterns.items():
            for name in filter(_regex(pattern).search, value):
                yield from validator.descend(value[name], subschema, schema_path=pattern)


def _unique_items(validator: Any, wanted: bool, value: Any, _: Any) -> Iterator[Exception]:
    """jsonschema's own compares every two objects, and so runs out of time on a few hundred."""
    if wanted and validator.is_type(value, "array") and not json_text.are_unique(value):
        yield jsonschema.ValidationError("uniqueItems")


@cache
def _extended(draft: Any) -> Any:
    keywords = {"pattern": _pattern, "patternProperties": _pattern_properties, "uniqueItems": _unique_items}
    return jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> Any:
    document = load(schema)
    default = jsonschema.Draft7Validator if is_draft7(document) else jsonschema.Draft202012Validator
    draft = jsonschema.validators.validator_for(document, default)
    if isinstance(document, dict):
        # Left in, it would switch back to the stock validator at every `$ref: "#"`.
        document.pop("$schema", None)
    # An empty registry turns off fetching.
    return _extended(draft)(document, registry=referencing.Registry())


def _breaks(keyword: str | None, path: Iterable[str | int]) -> str:
    # An error's own message quotes the answer; the place in the schema does not.
    return f"breaks `{keyword or 'false'}`: at #/{'/'.join(map(str, path))[:120]}"


def _by_interpreter(schema: bytes, value: Any) -> str | None:
    """By jsonschema, which can be interrupted and takes the patterns that only Python does."""
    try:
        error = next(_validator(schema).iter_errors(value), None)
    except (re.error, regex.error):  # A pattern that only JavaScript takes.
        return "breaks the schema"
    return None if error is None else _breaks(error.validator, error.absolute_schema_path)


def violation(schema: bytes, value: Any) -> str | None:
    """How the value breaks the schema, or None.

    The compiled validator decides: it is fifty times quicker, exact with decimals, and reads patterns
    as the standard does. It cannot be interrupted, so work that may never end is tried without it first.
    """
    tame = is_tame(schema)
    found = None if tame else _by_interpreter(schema, value)
    try:
        validator = compiled(schema)
        if validator.is_valid(value):
            return None
        if found:
            return found
        error = next(validator.iter_errors(value))
    except ValueError:  # A pattern that only Python takes, or half of a surrogate pair.
        return _by_interpreter(schema, value) if tame else found
    return _breaks(None if error.kind.name == "falseSchema" else error.kind.name, error.schema_path)


def is_quick_to_validate(schemas: Iterable[bytes | None], chars: int) -> bool:
    """Whether JSON of this length can be validated against each schema on an event loop."""
    return chars <= QUICK_CHARS and all(
        chars * len(schema) <= _QUICK_WORK and is_tame(schema) for schema in schemas if schema
    )
