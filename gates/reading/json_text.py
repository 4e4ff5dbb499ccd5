"""Reading JSON that a model wrote. Repairs lose nothing and guess nothing."""

import json
import math
import re
from collections.abc import Hashable, Iterator
from decimal import Decimal
from typing import Any, NoReturn

from gates.base import Answer
from gates.reading import paths

_FENCE = re.compile(r"(`{3,}+|~{3,}+)(?: ?json[c5]?)?(.*)\1", re.DOTALL | re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_OPENS_JSON = re.compile(r"""\{\s*+["}]|\[\s*+["{\[\d-]""")
_IS_A_MEMBER = re.compile(r"""\s*+(?:[\]}]|,\s*+["{\[])""")
_MAX_FALSE_STARTS = 100
_ESCAPES = {code: json.dumps(chr(code))[1:-1] for code in range(0x20)}


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


def _finite(digits: str) -> float:
    if math.isinf(number := float(digits)):
        raise ValueError("a number is too large for any program to read")
    return number


def _decoders(**hooks: Any) -> tuple[json.JSONDecoder, ...]:
    """One for strict JSON, and one that takes raw line breaks in strings."""
    return tuple(json.JSONDecoder(parse_constant=_refuse_constant, strict=s, **hooks) for s in (True, False))


_STRICT, _LENIENT = _decoders(parse_float=_finite)
_EXACT = _decoders(parse_float=Decimal, parse_int=Decimal)


def _parse(text: str, strict: json.JSONDecoder, lenient: json.JSONDecoder) -> tuple[Any, str]:
    text = text.removeprefix("\N{BYTE ORDER MARK}")
    if fenced := _FENCE.fullmatch(text.strip()):
        text = fenced[2].strip()
    try:
        try:
            return strict.decode(text), text
        except json.JSONDecodeError:
            value = lenient.decode(text)
    except RecursionError:
        raise ValueError("nested too deep") from None
    # Escaping in place, rather than dumping the value, keeps every digit and repeated key.
    return value, _STRING.sub(lambda string: string[0].translate(_ESCAPES), text)


def parse(text: str) -> tuple[Any, str]:
    """The value, and the text that holds it as strict JSON. Raises ValueError."""
    return _parse(text, _STRICT, _LENIENT)


def _embedded(text: str) -> Iterator[str]:
    """The outermost objects and lists in prose. Raises ValueError at one that is broken or cut short."""
    position = false_starts = 0
    while opening := _OPENS_JSON.search(text, position):
        try:
            position = _LENIENT.raw_decode(text, opening.start())[1]
        except json.JSONDecodeError as error:
            # Prose has brackets of its own, such as [0, 1).
            false_starts, position = false_starts + 1, max(error.pos, opening.end())
            if re.search(r'["{]', text[opening.start() : position]) or false_starts > _MAX_FALSE_STARTS:
                raise
            continue
        found = text[opening.start() : position]
        if '"' in found and _IS_A_MEMBER.match(text, position):
            raise ValueError("only a part of something larger")
        yield found


def unwrap(text: str) -> str:
    """The one object or list in the text, without the prose around it; or else the text as it is."""
    try:
        found = list(_embedded(text))
    except (ValueError, RecursionError):
        return text
    # Braces and numbers in brackets are common in prose, so they count only when there is nothing else.
    likely = [part for part in found if '"' in part] or [part for part in found if not part[1:-1].isdigit()]
    return likely[0] if len(likely) == 1 else text


def documents(answer: Answer) -> list[Any]:
    """Each tool call's arguments, or else the answer's JSON, with exact decimals."""
    texts = [call.arguments or "{}" for call in answer.tool_calls] or [answer.text]
    return [_parse(text, *_EXACT)[0] for text in texts]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    else:
        yield value


def frozen(value: Any) -> Hashable:
    """A JSON value as a key for sets. Unlike in Python, true is not 1."""
    if isinstance(value, dict):
        return frozenset((name, frozen(child)) for name, child in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(frozen, value))
    return (bool, value) if isinstance(value, bool) else value


def are_unique(items: list[Any]) -> bool:
    return len(set(map(frozen, items))) == len(items)


def select(value: Any, path: str) -> list[Any]:
    """The values at a path, as `paths` reads it. Lists on the way are searched item by item."""
    return paths.find([value], path) or []
