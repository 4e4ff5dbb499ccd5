"""Compares formulas by their values, with variables set to arbitrary points.

Computer algebra has no bound on its time. Decimals of a fixed precision do: `9^9^9` overflows at once.
"""

import ast
import decimal
import re
from decimal import Decimal
from random import Random

from simpleeval import InvalidExpression, SimpleEval

_MAX_CHARS = 160
_MAX_SLOW_STEPS = 12
"""Powers and logarithms, which take far longer than the other steps."""
# The precision spans the whole range, so that no term is lost beside a larger one.
_CONTEXT = decimal.Context(
    prec=80,
    Emax=30,
    Emin=-30,
    traps=[decimal.Overflow, decimal.Subnormal, decimal.InvalidOperation, decimal.DivisionByZero],
)
_TOLERANCE = Decimal("1e-68")
_PI = Decimal("3.1415926535897932384626433832795028841971693993751058209749445923078164062862090")
_CONSTANTS = {"pi": _PI, "e": _CONTEXT.exp(1)}
_FUNCTIONS = {"sqrt": _CONTEXT.sqrt, "ln": _CONTEXT.ln, "exp": _CONTEXT.exp}
_OPERATORS = {
    ast.Add: _CONTEXT.add,
    ast.Sub: _CONTEXT.subtract,
    ast.Mult: _CONTEXT.multiply,
    ast.Div: _CONTEXT.divide,
    ast.Pow: _CONTEXT.power,
    ast.USub: _CONTEXT.minus,
    ast.UAdd: _CONTEXT.plus,
}

_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\\frac ?(\d)(\d)": r"\\frac{\1}{\2}",
        r"^(-?)(\d+) ?\\frac\{(\d+)\}\{(\d+)\}$": r"\1(\2+\3/\4)",
        r"^(-?)(\d+) +(\d+)/(\d+)$": r"\1(\2+\3/\4)",
        rf"\\sqrt\[(\d+)\]{_GROUP}": r"((\2)^(1/\1))",
        r"\\?pi|π": " pi ",
        r"\\(?=sqrt|ln|exp)": "",
        "√": "sqrt",
        r"sqrt ?(\d+(?:\.\d+)?|[a-z]\b)": r"sqrt(\1)",
        r"\*\*": "^",
    }.items()
]
_FRACTION = re.compile(rf"\\frac{_GROUP}{_GROUP}")
_PLAIN_FRACTION = re.compile(r"-?(?:\d+ ?/ ?\d+|\\frac\{-?\d+\}\{\d+\})")
_TOKEN = re.compile(r"\d+(?:\.\d+)?|\.\d+|[A-Za-z]+|\S", re.ASCII)
_SIGNS = {"^": "**", "{": "(", "}": ")"} | {sign: sign for sign in "+-*/()"}
# Digits with only dashes or slashes between them are more often a range, a score or a phone number.
_IS_FORMULA = re.compile(r"[A-Za-z\\^√π]|\A-?(?:\d+ +)?[\d.]+(?: ?/ ?\d+)?\Z")
# `3 1`, `A1`, `a b`, `1.2.3` and `007` are not products or numbers, `f(x)` is a function,
# and `1/2x` can be read in two ways.
_IS_UNCLEAR = re.compile(
    r"\b[A-Za-z]\([^-+)]*\)|[\d.] +[\d.]|\.\d*\.|[A-Za-z] *\d|\b[A-Za-z] +[A-Za-z]\b|(?<![\d.])0\d|/ *[\d.]+ *[A-Za-z(]"
)

Values = tuple[Decimal | None, ...]


def _as_python(text: str) -> tuple[str, frozenset[str]]:
    """The formula as a Python expression, and its variables. Raises ValueError."""
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    while (rewritten := _FRACTION.sub(r"((\1)/(\2))", text)) != text:
        text = rewritten
    if _IS_UNCLEAR.search(text) or len(re.findall(r"\^|ln|exp", text)) > _MAX_SLOW_STEPS:
        raise ValueError
    source, variables, follows_value = "", set(), False
    for token in _TOKEN.findall(text):
        if token in _SIGNS:
            part = _SIGNS[token]
        elif token[-1] in "0123456789":
            part = f"number('{token}')"
        elif token in _FUNCTIONS or token in _CONSTANTS:
            part = token
        elif len(token) == 1 and token.isascii() and token.isalpha():
            variables.add(part := token)
        else:
            raise ValueError
        source += f"*{part}" if follows_value and (part == "(" or token not in _SIGNS) else part
        follows_value = part == ")" or not (token in _SIGNS or token in _FUNCTIONS)
    return source, frozenset(variables)


def _value(source: str, variables: frozenset[str], point: int) -> Decimal | None:
    # One point is negative, to tell x from sqrt(x^2).
    names = {name: Decimal(point * Random(f"{name}{point}").uniform(1, 2)) for name in variables}
    evaluator = SimpleEval(_OPERATORS, _FUNCTIONS | {"number": _CONTEXT.create_decimal}, names | _CONSTANTS)
    try:
        value = evaluator.eval(source)
    except (InvalidExpression, SyntaxError, ArithmeticError, TypeError):
        return None
    return value if isinstance(value, Decimal) and value.is_finite() else None


def _evaluate(text: str) -> tuple[frozenset[str], Values] | None:
    if len(text) > _MAX_CHARS or not _IS_FORMULA.search(text):
        return None
    try:
        source, variables = _as_python(text)
    except ValueError:
        return None
    values = tuple(_value(source, variables, point) for point in ((1, -1) if variables else (1,)))
    return None if values[0] is None else (variables, values)


def rounds_to(rough: Decimal, fine: Decimal) -> bool:
    """Whether `rough` may be `fine`, rounded or cut after two decimals or more."""
    exponent = int(rough.as_tuple().exponent)
    is_finer = int(fine.as_tuple().exponent) < exponent <= -2
    return is_finer and abs(rough - fine) < Decimal(1).scaleb(exponent)


def _same_value(one: Decimal | None, other: Decimal | None) -> bool | None:
    if one is None or other is None:
        return one is other or None
    if abs(one - other) <= _TOLERANCE * max(abs(one), abs(other)):
        return True
    return None if rounds_to(one, other) or rounds_to(other, one) else False


def same_formulas(one: str, other: str) -> bool | None:
    """None unless both are formulas in the same variables."""
    first = _evaluate(one)
    second = first and _evaluate(other)
    if not first or not second or first[0] != second[0]:
        return None
    verdicts = set(map(_same_value, first[1], second[1]))
    # To reduce the fraction may have been the whole task.
    if verdicts == {True} and all(map(_PLAIN_FRACTION.fullmatch, (one, other))):
        return re.findall(r"\d+", one) == re.findall(r"\d+", other) or None
    return verdicts.pop() if len(verdicts) == 1 else None
