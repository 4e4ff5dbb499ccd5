"""Refuses an answer with an equation that does not hold. What is unclear is left alone."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from gates.base import PASS, Answer, Gate, Request, Verdict

_MAX_SIDE_CHARS = 200
_SYMBOLS = str.maketrans(
    {"\N{MULTIPLICATION SIGN}": "*", "·": "*", "÷": "/", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"}
    | dict.fromkeys("$€£")
)
_TIMES = re.compile(r"\\times|\\cdot|(?<=[\d)] )x(?= [\d(])")
_NOISE = re.compile(r"(?<=\d),(?=\d{3}(?!\d))|<<[^<>\n]*>>|\\[()\[\]]|\*\*(?! ?\d)|(?<![\d)])\*\*")
_CALCULATOR_NOTE = re.compile(r"<<([^<>\n]*)>>")
_RUN = re.compile(r"(?:[\d +\-*/()^%=]++|\.(?=\d))++", re.ASCII)
_NUMBER = re.compile(r"\d*\.\d+|\d+")
_HAS_OPERATOR = re.compile(r"[\d)%] *[+\-*/^]")
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def _evaluate(node: ast.expr) -> float:
    # Floats overflow at once, where 9^9^9 in integers would run for hours.
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return float(_OPERATORS[type(op)](_evaluate(left), _evaluate(right)))
    raise ValueError


def _value(side: str) -> float | None:
    if len(side) > _MAX_SIDE_CHARS or re.search(r"% *[\d(]|[\d)%] *\(", side):
        return None
    if side.isdigit() and side[0] != "0":
        return float(side)
    try:
        source = side.replace("%", "e-2").replace("^", "**")
        return _evaluate(ast.parse(source, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        return None


def _holds(left: str, right: str) -> bool | None:
    """None if this is not a calculation with a result."""
    first = _NUMBER.search(right)
    if not first or not _HAS_OPERATOR.search(left):
        return None
    computed, stated = _value(left), _value(right)
    if computed is None or stated is None:
        return None
    # A result may be rounded or cut at its last digit, and `3 + 4 = 7 * 2 = 14` runs on.
    last_digit = 10.0 ** -len(first[0].partition(".")[2])
    if abs(computed - stated) <= 1e-9 * abs(computed):
        return True
    readings = [computed, computed * 100] if "%" in left + right else [computed]
    written = -float(first[0]) if right.startswith("-") else float(first[0])
    return any(abs(reading - written) < last_digit * (1 - 1e-6) for reading in readings)


def _continues_an_expression(before: str, side: str) -> bool:
    """Whether `side` is only the end of something like `2x + 3` or `half of 8 + 2`."""
    if side.lstrip()[:1] in ("+", "-", "*", "/", "^"):
        return bool(before.strip()) and before.rstrip()[-1] != ":"
    touches = not side.startswith(" ") and re.search(r"(?:[\w}]|\d[:,])\Z", before)
    return bool(touches or re.search(r"(?:\b(?:of|plus|minus|times|by|mod)|[x√]) ?\Z", before))


def equations(text: str) -> Iterator[bool]:
    """Whether each calculation in the text holds."""
    if "=" not in text:
        return
    text = "\n".join([text, *_CALCULATOR_NOTE.findall(text)])
    for line in _NOISE.sub("", _TIMES.sub("*", text.translate(_SYMBOLS))).splitlines():
        for run in _RUN.finditer(line):
            if "=" not in run[0]:
                continue
            sides = run[0].split("=")
            if _continues_an_expression(line[max(0, run.start() - 12) : run.start()], sides[0]):
                sides[0] = ""
            if re.match(r"\S\w|\d[:,]\d", line[run.end() - 1 : run.end() + 2]):
                sides[-1] = ""
            sides[0] = sides[0].lstrip().removeprefix("- ").removeprefix("* ")
            for left, right in pairwise(side.strip() for side in sides):
                if (holds := _holds(left, right)) is not None:
                    yield holds


class Arithmetic(Gate):
    effort = 1
    checks_correctness = True

    async def check(self, request: Request, answer: Answer) -> Verdict:
        for number, holds in enumerate(equations(answer.text), 1):
            if not holds:
                return Verdict(f"an equation does not hold: number {number}")
        return PASS
