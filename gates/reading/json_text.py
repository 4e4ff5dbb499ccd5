"""Reading JSON that a model wrote. Repairs lose nothing and guess nothing."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NoReturn

from gates.base import Answer

_FENCE = re.compile(r"\A\s*```(?:json[c5]?)?(.*)```\s*\Z", re.DOTALL | re.IGNORECASE)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_LINE_STARTS_OBJECT = re.compile(r"^\{", re.MULTILINE)
_ESCAPES = {code: json.dumps(chr(code))[1:-1] for code in range(0x20)}


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")


_STRICT = json.JSONDecoder(parse_constant=_refuse_constant)
_LENIENT = json.JSONDecoder(parse_constant=_refuse_constant, strict=False)
_EXACT = json.JSONDecoder(parse_float=Decimal, parse_int=Decimal)


def parse(text: str) -> tuple[Any, str]:
    """The value, and the text that holds it as strict JSON. Raises ValueError."""
    if fenced := _FENCE.match(text):
        text = fenced[1].strip()
    try:
        try:
            return _STRICT.decode(text), text
        except json.JSONDecodeError:
            value = _LENIENT.decode(text)
    except RecursionError:
        raise ValueError("nested too deep") from None
    # Escaping in place, rather than dumping the value, keeps every digit and repeated key.
    return value, _STRING.sub(lambda string: string[0].translate(_ESCAPES), text)


def unwrap(text: str) -> str:
    """The one object that starts a line, without the prose around it; or else the text as it is."""
    starts = [match.start() for match in _LINE_STARTS_OBJECT.finditer(text)]
    # An object inside a list or another object is only a part of something that was cut short.
    if len(starts) != 1 or text[: starts[0]].rstrip().endswith(("[", ",", '":')):
        return text
    try:
        return text[starts[0] : _LENIENT.raw_decode(text, starts[0])[1]]
    except (ValueError, RecursionError):
        return text


def documents(answer: Answer) -> list[Any]:
    """Each tool call's arguments, or else the answer's JSON, with exact decimals."""
    texts = [call.arguments or "{}" for call in answer.tool_calls] or [answer.text]
    return [_EXACT.decode(parse(text)[1]) for text in texts]


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    else:
        yield value


def select(value: Any, path: str) -> list[Any]:
    """The values at a dotted path. Lists on the way are searched item by item."""
    if not path:
        return [value]
    if isinstance(value, list):
        return [found for item in value for found in select(item, path)]
    name, _, rest = path.partition(".")
    return select(value[name], rest) if isinstance(value, dict) and name in value else []
