"""Compares JSON documents and tool calls, field by field."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from gates.comparing.values import all_same, is_label, same_values
from gates.reading import json_text

ANSWER_FIELDS = frozenset({"answer", "finalanswer"})
_REASONING = frozenset(
    {
        "reasoning",
        "reasoningsteps",
        "rationale",
        "thinking",
        "thought",
        "thoughts",
        "chainofthought",
        "scratchpad",
    }
)
# Without an answer beside them, these may be the very thing that was asked for.
REASONING_BESIDE_AN_ANSWER = _REASONING | {"explanation", "justification", "working"}
_MAX_WEIGHED = 8
"""How many unequal values are looked into, in search of one that surely differs."""
# `\frac` in a JSON string, with its backslash left unescaped, is a form feed and "rac".
_LOST_BACKSLASHES = {"\frac": r"\frac", "\boxed": r"\boxed", "\times": r"\times", "\text{": r"\text{"}

Call = tuple[str, Any]


def field_name(key: str) -> str:
    return key.lower().replace("_", "").replace(" ", "")


def _is_text(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(v, str) for v in value))


def without_reasoning(fields: dict[str, Any]) -> dict[str, Any]:
    """An object without the texts that plainly hold reasoning, if it holds anything else."""
    names = list(map(field_name, fields))
    passed_over = _REASONING if ANSWER_FIELDS.isdisjoint(names) else REASONING_BESIDE_AN_ANSWER
    kept = {
        key: value
        for name, (key, value) in zip(names, fields.items(), strict=True)
        if not (name in passed_over and _is_text(value))
    }
    return kept if any(value not in (None, "") for value in kept.values()) else fields


def as_written(value: Any) -> str | None:
    """A string, number or truth value as text."""
    if not isinstance(value, str):
        return str(value) if isinstance(value, Decimal | bool) else None
    for read, written in _LOST_BACKSLASHES.items():
        value = value.replace(read, written)
    return str(value)


def _is_free_text(value: Any) -> bool:
    return any(isinstance(leaf, str) and not is_label(leaf) for leaf in json_text.leaves(value))


def _unequal_leaves(one: Any, other: Any, *, is_answer: bool) -> bool | None:
    """A program reads these, so another spelling of one value is the same only in an answer field."""
    first, second = as_written(one), as_written(other)
    if not first or not second:
        both_empty = one in (None, "", [], {}) and other in (None, "", [], {})
        return None if both_empty or _is_free_text([one or None, other or None]) else False
    if isinstance(one, Decimal) and isinstance(other, Decimal):
        return False
    verdict = same_values(first, second)
    if is_answer:
        return verdict
    if verdict is None and is_label(first) and is_label(second):
        return False
    return None if verdict else verdict


def _differences(one: Any, other: Any, *, is_answer: bool = False) -> Iterator[bool | None]:
    """A verdict for each place where two documents are not equal."""
    if isinstance(one, dict) and isinstance(other, dict):
        one, other = without_reasoning(one), without_reasoning(other)
        for key in sorted(one.keys() | other.keys()):
            if key in one and key in other:
                yield from _differences(one[key], other[key], is_answer=field_name(key) in ANSWER_FIELDS)
            else:
                yield _unequal_leaves(one.get(key), other.get(key), is_answer=False)
    elif isinstance(one, list) and isinstance(other, list):
        if len(one) != len(other):
            yield None if _is_free_text([one, other]) else False
        else:
            yield from chain.from_iterable(map(_differences, one, other))
    elif type(one) is not type(other) or one != other:
        yield _unequal_leaves(one, other, is_answer=is_answer)


def same_documents(one: Any, other: Any) -> bool | None:
    differences = _differences(one, other)
    verdict = all_same(islice(differences, _MAX_WEIGHED))
    return None if verdict and any(True for _ in differences) else verdict


def same_calls(one: list[Call], other: list[Call]) -> bool | None:
    """Calls of one turn run side by side, so their order does not count."""
    if sorted(name for name, _ in one) != sorted(name for name, _ in other):
        return False
    mine, theirs = (
        Counter((name, json_text.frozen(arguments)) for name, arguments in calls) for calls in (one, other)
    )
    if mine == theirs:
        return True
    first, second = (
        {name: arguments for name, arguments in calls if (name, json_text.frozen(arguments)) in unmatched}
        for calls, unmatched in ((one, mine - theirs), (other, theirs - mine))
    )
    if len(first) == (mine - theirs).total():
        return same_documents(first, second) and None
    # Several calls of one tool differ, and there is no telling which stands for which.
    return None if _is_free_text([arguments for _, arguments in one + other]) else False
