"""Validating a value against a caller's schema without letting the schema stall anyone else."""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import jsonschema
import referencing
import regex

from gates.running.workers import WorkerError, WorkerPool
from gates.schemas.vetting import compiled, is_draft7, is_tame

_INLINE_CHARS = 4096
_INLINE_WORK = 8_000_000
_INLINE_WORK_TO_EXPLAIN = 100_000
_CPU_S = 0.2
_CPU_S_PER_CHAR = 5e-6

_workers = WorkerPool(__name__, size=4)


# JSON Schema patterns may use \p{...}, which `re` lacks.
def _pattern(validator: Any, pattern: str, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "string") and not regex.search(pattern, value):
        yield jsonschema.ValidationError("pattern")


def _pattern_properties(validator: Any, patterns: Any, value: Any, _: Any) -> Iterator[Exception]:
    if validator.is_type(value, "object"):
        for pattern, subschema in patterns.items():
            for name in filter(regex.compile(pattern).search, value):
                yield from validator.descend(value[name], subschema, schema_path=pattern)


@cache
def _with_unicode_patterns(draft: Any) -> Any:
    keywords = {"pattern": _pattern, "patternProperties": _pattern_properties}
    return jsonschema.validators.extend(draft, keywords)  # type: ignore[no-untyped-call]


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> Any:
    document = json.loads(schema)
    default = jsonschema.Draft7Validator if is_draft7(document) else jsonschema.Draft202012Validator
    draft = jsonschema.validators.validator_for(document, default)
    if isinstance(document, dict):
        # Left in, it would switch back to the stock validator at every `$ref: "#"`.
        document.pop("$schema", None)
    # An empty registry turns off fetching.
    return _with_unicode_patterns(draft)(document, registry=referencing.Registry())


def _conforms(schema: bytes, value: Any) -> bool:
    """By the compiled validator: fifty times quicker, and exact with decimals, but it cannot be interrupted."""
    try:
        return bool(compiled(schema).is_valid(value))
    except ValueError:  # A pattern that only Python takes.
        return False


def _first_violation(schema: bytes, value: Any) -> str | None:
    if (tame := is_tame(schema)) and _conforms(schema, value):
        return None
    try:
        error = next(_validator(schema).iter_errors(value), None)
    except regex.error:  # A pattern that only JavaScript takes.
        return None if _conforms(schema, value) else "breaks the schema"
    if error is None or (not tame and _conforms(schema, value)):
        return None
    # The error's own message quotes the answer; the place in the schema does not.
    place = "/".join(map(str, error.absolute_schema_path))
    return f"breaks `{error.validator or 'false'}`: at #/{place[:120]}"


async def violation(schema: bytes, value: Any, chars: int) -> str | None:
    """How `value`, parsed from `chars` characters, breaks the schema, or None."""
    work = chars * len(schema)
    if chars <= _INLINE_CHARS and work <= _INLINE_WORK and is_tame(schema):
        if work <= _INLINE_WORK_TO_EXPLAIN:
            return _first_violation(schema, value)
        if _conforms(schema, value):
            return None
    cpu_s = _CPU_S + chars * _CPU_S_PER_CHAR
    try:
        found: str | None = await _workers.run(
            _first_violation, schema, value, cpu_s=cpu_s, timeout_s=10 * cpu_s
        )
    except TimeoutError:
        return "could not be validated in time"
    except WorkerError as error:
        return f"could not be validated: {error}"
    return found
