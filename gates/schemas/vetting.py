"""Refusing a JSON Schema that cannot be used, before any model is paid for an answer to it."""

import json
import re
from functools import lru_cache
from typing import Any

import jsonschema_rs

from gates.running.workers import WorkerError, WorkerPool
from gates.schemas import nullable

_UNBOUNDED_KEYWORD = re.compile(rb'"(?:\$ref|\$dynamicRef|\$recursiveRef|pattern|unevaluated|unique)')
_INLINE_BYTES = 32 * 1024
_REMEMBERED = 50_000

_workers = WorkerPool(__name__, size=2)
_usable: set[int] = set()


def is_tame(schema: bytes) -> bool:
    """Whether work on this schema is bounded by its size, and so safe on an event loop."""
    return len(schema) <= _INLINE_BYTES and not _UNBOUNDED_KEYWORD.search(schema)


def is_draft7(document: Any) -> bool:
    """Schemas that name no draft are 2020-12, unless they make sense only in draft 7."""
    return (
        isinstance(document, dict) and "$schema" not in document and not jsonschema_rs.meta.is_valid(document)
    )


def load(schema: bytes) -> Any:
    document = json.loads(schema)
    if b'"nullable"' in schema:
        nullable.rewrite(document)
    return document


@lru_cache(maxsize=256)
def compiled(schema: bytes) -> Any:
    document = load(schema)
    build = jsonschema_rs.Draft7Validator if is_draft7(document) else jsonschema_rs.validator_for
    return build(document, validate_formats=False, retriever=_never_fetch)


def find_flaw(schema: bytes) -> str | None:
    # jsonschema takes milliseconds to check a schema, and finds a bad $ref only when it follows it.
    try:
        compiled.__wrapped__(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return None if _is_a_python_pattern(error) else str(error).partition("\n")[0][:500]
    return None


def _is_a_python_pattern(error: Any) -> bool:
    """Providers take patterns that the standard does not, such as the common `[\\w-.]`."""
    if getattr(getattr(error, "kind", None), "format", None) != "regex":
        return False
    import regex  # It holds 12 MB, which few replicas ever need.

    try:
        return bool(regex.compile(error.instance))
    except regex.error:
        return False


def _never_fetch(uri: str) -> Any:
    raise LookupError("a $ref to a URL or a file is never fetched")


async def vet(schema: bytes) -> str | None:
    """What makes the schema unusable, or None."""
    if hash(schema) in _usable:
        return None
    try:
        flaw = find_flaw(schema) if is_tame(schema) else await _workers.run(find_flaw, schema, timeout_s=2)
    except (TimeoutError, WorkerError):
        return "it is too costly to compile"
    if flaw is None:
        if len(_usable) >= _REMEMBERED:
            _usable.clear()
        _usable.add(hash(schema))
    return flaw
