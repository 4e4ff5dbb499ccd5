"""Business rules: simpleeval's subset of Python, made to work on JSON and on money."""

import ast
import operator
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import lru_cache
from typing import Any

import simpleeval

from gates.reading import json_text

_MAX_ITEMS = 10_000_000
_DIGITS = 100
_CONSTANTS = {"true": True, "false": False, "null": None}
_WHOLE = "answer"

# Time is limited where gates are run, so simpleeval's own limits need only bound memory.
simpleeval.MAX_COMPREHENSION_LENGTH = simpleeval.MAX_STRING_LENGTH = _MAX_ITEMS


def _number(value: Any) -> Decimal:
    if not (number := Decimal(value)).is_finite():
        raise ValueError
    return number


def _index(value: Any) -> Any:
    """JSON's numbers are all decimals, and Python counts only with integers."""
    if isinstance(value, slice):
        return slice(_index(value.start), _index(value.stop), _index(value.step))
    is_whole = isinstance(value, Decimal) and value == value.to_integral_value() and value.adjusted() < 18
    return int(value) if is_whole else value


def _round(number: Any, digits: Any = 0) -> Decimal:
    return Decimal(number).quantize(Decimal(1).scaleb(-_index(digits)), ROUND_HALF_UP)


def _range(*bounds: Any) -> range:
    if len(numbers := range(*map(_index, bounds))) > _MAX_ITEMS:
        raise OverflowError
    return numbers


def _exact(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: operation(Decimal(left) if isinstance(left, int) else left, right)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, all, any, len, max, min, sorted, sum)},
    "enumerate": lambda items, start=0: list(enumerate(items, _index(start))),
    "lower": str.lower,
    "number": _number,
    "range": _range,
    "round": _round,
    "unique": json_text.are_unique,
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}
_OPERATORS = simpleeval.DEFAULT_OPERATORS | {ast.Div: _exact(operator.truediv), ast.Pow: _exact(operator.pow)}


class _AsJson(ast.NodeTransformer):
    """Makes `item.price` a key look-up, `0.1` exact, and `true` a constant that no field can replace."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Subscript(self.visit(node.value), ast.Constant(node.attr), ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_CONSTANTS[node.id]) if node.id in _CONSTANTS else node

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, float):
            return node
        return ast.Call(ast.Name("number", ast.Load()), [ast.Constant(repr(node.value))], [])


class _Evaluator(simpleeval.EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self, document: Any) -> None:
        self._document = document
        fields = document if isinstance(document, dict) else {}
        super().__init__(_OPERATORS, dict(FUNCTIONS), {_WHOLE: document} | fields)

    def _check_disallowed_items(self, item: Any) -> None:
        """JSON holds no modules or functions, and searching it at every step would take quadratic time."""

    def _eval_name(self, node: ast.Name) -> Any:
        # simpleeval would take a missing field named `number` for the function.
        return self.names[node.id]

    def _eval_keyword(self, node: ast.keyword) -> tuple[str | None, Any]:
        name = getattr(node.value, "id", "") if node.arg == "key" else ""
        return node.arg, FUNCTIONS.get(name) or self._eval(node.value)

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        container, key = self._eval(node.value), _index(self._eval(node.slice))
        # A field named `answer` must not decide what `answer.total` reads.
        if (
            getattr(node.value, "id", None) == _WHOLE
            and container is self.names[_WHOLE]
            and isinstance(key, str)
        ):
            container = self._document
        return container[key]


def _is_always_true(tree: ast.expr) -> bool:
    """Python takes a text, or a list of failed conditions, for true."""
    if isinstance(tree, ast.ListComp | ast.GeneratorExp):
        return isinstance(tree.elt, ast.Compare | ast.BoolOp)
    return isinstance(tree, ast.Tuple | ast.List) or isinstance(getattr(tree, "value", None), str)


@lru_cache(maxsize=1024)
def parse(rule: str) -> ast.expr:
    """Raises ValueError for a rule that could never be evaluated."""
    try:
        tree: ast.expr = _AsJson().visit(ast.parse(rule.strip(), mode="eval").body)
    except SyntaxError as error:
        raise ValueError(f"`{rule}` does not parse: {error.msg}") from None
    if _is_always_true(tree):
        raise ValueError(f"`{rule}` could never fail; join conditions with `and` or `all(...)`, unquoted")
    known = _Evaluator(None)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) not in FUNCTIONS:
            raise ValueError(f"`{rule}` may call only {', '.join(sorted(FUNCTIONS))}")
        if isinstance(node, ast.expr) and type(node) not in (*known.nodes, ast.Starred):
            raise ValueError(f"`{rule}` uses `{ast.unparse(node)}`, which rules cannot")
    return tree


@lru_cache(maxsize=1024)
def is_linear(rule: str) -> bool:
    """Whether a rule's work is bounded by the size of the answer: it has no `range` or loop in a loop."""
    nodes = list(ast.walk(parse(rule)))
    loops = [node for node in nodes if hasattr(node, "generators")]
    inside = [inner for loop in loops for inner in ast.walk(loop)]
    calls_inside = {getattr(node.func, "id", "") for node in inside if isinstance(node, ast.Call)}
    return (
        sum(isinstance(node, ast.comprehension) for node in inside) == len(loops)
        and calls_inside <= {"abs", "len", "lower", "number", "round"}
        and not any(getattr(node, "id", None) == "range" for node in nodes)
    )


def holds(rule: str, document: Any) -> bool:
    """Raises ValueError, naming only the kind of error, if the rule cannot be evaluated on this JSON."""
    try:
        with localcontext(prec=_DIGITS):
            return bool(_Evaluator(document).eval(rule, previously_parsed=parse(rule)))
    except (simpleeval.InvalidExpression, LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise ValueError(type(error).__name__) from None
