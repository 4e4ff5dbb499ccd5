"""Finding the calculations in a text, plain or LaTeX, and recomputing them. What is unclear is left alone."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from gates.reading.numerals import SCALES

_MAX_SIDE_CHARS = 200
_MAX_NESTING = 4
_SYMBOLS = str.maketrans(
    dict.fromkeys("\N{MULTIPLICATION SIGN}·\N{DOT OPERATOR}\N{ASTERISK OPERATOR}", "*")
    | dict.fromkeys("÷\N{DIVISION SLASH}", "/")
    | dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-")
    | dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\t", " ")
    | dict.fromkeys("$€£¥₹")
)
_SCALE_WORDS = "|".join(name for name in SCALES if len(name) > 2)
_LATEX = [
    (r"\\n(?![a-z])", "\n"),  # A line break inside JSON, and not `\neq`.
    (r"\\(?:times|cdot|ast)(?![a-z])", "*"),
    (r"\\div(?![a-z])", "/"),
    (r"\{([,.])\}", r"\1"),
    (r"\\!|\\(?:left|right)(?![a-z])|\\(?=[$%*])|&(?==)", ""),
    (r"\\[,;: ]", " "),
    (r"\\(?:boxed|mathbf|textbf)\{([\d ,.$%-]*+)\}", r"\1"),
    (rf"\\text\{{ ?({_SCALE_WORDS}) ?\}}", r" \1"),
]
_LATEX_GROUPS = [
    (r"\\[dt]?frac ?\{([^{}\n]*+)\} ?\{([^{}\n]*+)\}", r"((\1)/(\2))"),
    (r"\^\{([^{}\n]*+)\}", r"^(\1)"),
]
_TIMES = re.compile(r"x(?<=[\d)] x)(?= [\d(])")
_NOISE = re.compile(
    r"[,'](?<=\d.)(?=\d{3}(?!\d)|(?:\d\d,){1,5}\d{3}(?!\d))|<<[^<>\n]*>>|\\[()\[\]]|\*\*(?! ?\d)|\*\*(?<![\d)]..)"
)
_CALCULATOR_NOTE = re.compile(r"<<([^<>\n]*)>>")
_SCALE = rf" ?(?:{_SCALE_WORDS})\b"
_RUN = re.compile(rf"(?:\d{_SCALE}|[\d +\-*/()^%=]|\.(?=\d))++", re.ASCII | re.IGNORECASE)
_NUMBER = re.compile(rf"(\d*\.\d+|\d+)({_SCALE})?", re.IGNORECASE)
_HAS_OPERATOR = re.compile(r"[\w)%] *[+\-*/^]")
# Modulo, a product with no sign, or a division by what may be one number in scientific notation.
_UNCLEAR = re.compile(r"% *[\d(]|[\d)%] *\(|/ *[\d.]+ *\* *10\^")
_RANGE_AND_ITS_SHARE = re.compile(r"\d+-\d+=[\d.]+%")
_FRACTION = re.compile(r"[-(]*\d+\)?/\(?\d+\)*")
_CHANGE_BY_PERCENT = re.compile(r"(.*[^%\s]) *([+-]) *([\d.]+%)")
_POINT_BETWEEN_THOUSANDS = re.compile(r"(?<=\d)\.(?=\d{3}(?!\d))")
_GOES_ON = re.compile(r"\S[\w!{]|\d[:,]\d|.\\(?!text|\\|end|quad|n)[a-z]| [√π½⅓⅔¼¾]|.(?:mod|remainder)\b")
_ENDS_SOMETHING = re.compile(
    r"(?:\b(?:of|plus|minus|times|by|mod|log|ln|sin|cos|tan|[Ss]tep)|[x√∛]|\\[a-z]+|[}|!]) ?\Z"
)
_UNIT = re.compile(
    r"(?:hours?|hrs?|min\w*|days?|weeks?|years?|dozen|feet|foot|kg|km|kilo\w+|met\w+s|lit\w+s?|dollars?)\b"
)
_CONVERSIONS = (7, 12, 24, 60, 100, 1000)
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


def _scale(number: re.Match[str]) -> int:
    return SCALES[number[2].strip().lower()] if number[2] else 1


def _value(side: str) -> float | None:
    if len(side) > _MAX_SIDE_CHARS or _UNCLEAR.search(side):
        return None
    if side.isdigit() and side[0] != "0":
        return float(side)
    source = _NUMBER.sub(lambda number: f"({number[1]}*{_scale(number)})" if number[2] else number[0], side)
    try:
        return _evaluate(ast.parse(source.replace("%", "e-2").replace("^", "**"), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        return None


def _readings(left: str, right: str, computed: float, after: str) -> Iterator[float]:
    """What the writer may have meant by the left side."""
    yield computed
    if "%" in left + right or after.startswith("cent"):
        yield computed * 100
    if change := _CHANGE_BY_PERCENT.fullmatch(left):
        yield _value(f"({change[1]}) * (1 {change[2]} {change[3]})") or computed
    if _UNIT.match(after):
        yield from (computed / factor for factor in _CONVERSIONS)


def _holds_as_written(left: str, right: str, after: str) -> bool | None:
    first = _NUMBER.search(right)
    if not first or not _HAS_OPERATOR.search(left) or _RANGE_AND_ITS_SHARE.fullmatch(f"{left}={right}"):
        return None
    computed, stated = _value(left), _value(right)
    if computed is None or stated is None:
        return None
    readings = list(_readings(left, right, computed, after))
    # In `8/3 + 3 = 2.67 + 3`, what is rounded is not the result.
    tolerance = 5e-3 if "." in right and _HAS_OPERATOR.search(right) else 1e-9
    if any(abs(reading - stated) <= tolerance * abs(reading) for reading in readings):
        return True
    # A result may be rounded or cut at its last digit, and `3 + 4 = 7 * 2 = 14` runs on.
    last_digit = 1e-9 if _FRACTION.fullmatch(right) else 10.0 ** -len(first[1].partition(".")[2])
    written = -float(first[1]) if right.startswith("-") else float(first[1])
    scales = {1, _scale(first)}
    if power := re.fullmatch(r" *\* *(10\^\(?-?\d\d?\)?)", right[first.end() :]):
        readings.append(computed / (_value(power[1]) or 1))
    return any(
        abs(reading / scale - written) < last_digit * (1 - 1e-6) for reading in readings for scale in scales
    )


def _holds(left: str, right: str, after: str) -> bool | None:
    """None if this is not a calculation with a result. `after` is the text that follows it."""
    holds = _holds_as_written(left, right, after)
    if holds is False and not re.search(r"\b0\.|\.(?!\d{3}\b)", f"{left} {right}"):
        # 600 + 900 = 1.500, as much of Europe writes it.
        left, right = (_POINT_BETWEEN_THOUSANDS.sub("", side) for side in (left, right))
        return bool(_holds_as_written(left, right, after))
    return holds


def _continues_an_expression(before: str, side: str) -> bool:
    """Whether `side` is only the end of something like `2x + 3` or `half of 8 + 2`."""
    if side.lstrip()[:1] in ("+", "-", "*", "/", "^"):
        return bool(before.strip()) and before.rstrip()[-1] != ":"
    touches = not side.startswith(" ") and re.search(r"(?:\w|\d[:,])\Z", before)
    return bool(touches or _ENDS_SOMETHING.search(before))


def _plain(text: str) -> str:
    text = "\n".join([text, *_CALCULATOR_NOTE.findall(text)])
    if "\\" in text or "{" in text:
        for pattern, replacement in _LATEX + _LATEX_GROUPS * _MAX_NESTING:
            text = re.sub(pattern, replacement, text)
    return _NOISE.sub("", _TIMES.sub("*", text.translate(_SYMBOLS)))


def equations(text: str) -> Iterator[bool]:
    """Whether each calculation in the text holds."""
    if "=" not in text:
        return
    for line in _plain(text).splitlines():
        for run in _RUN.finditer(line):
            if "=" not in run[0]:
                continue
            sides = run[0].split("=")
            if _continues_an_expression(line[max(0, run.start() - 12) : run.start()], sides[0]):
                sides[0] = ""
            if _GOES_ON.match(line, run.end() - 1):
                sides[-1] = ""
            sides[0] = sides[0].lstrip().removeprefix("- ").removeprefix("* ")
            after = line[run.end() : run.end() + 12]
            for left, right in pairwise(side.strip() for side in sides):
                if (holds := _holds(left, right, after)) is not None:
                    yield holds
