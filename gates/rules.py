"""Refuses extracted JSON that breaks a business rule, written in simpleeval's Python subset."""

import ast
from decimal import Decimal
from functools import cached_property
from typing import Any

from pydantic import Field, field_validator
from simpleeval import EvalWithCompoundTypes, InvalidExpression

from gates.base import PASS, Answer, Gate, Request, Verdict, is_prose_turn
from gates.reading import json_text

_FUNCTIONS = {
    "abs": abs,
    "all": all,
    "any": any,
    "len": len,
    "max": max,
    "min": min,
    "round": lambda number, digits=0: round(number, int(digits)),
    "sorted": sorted,
    "sum": sum,
    "number": Decimal,
    "lower": str.lower,
    "unique": lambda items: len(set(items)) == len(items),
}


class _AsJson(ast.NodeTransformer):
    """Makes `item.price` a key look-up and `0.1` exact, so that 0.1 + 0.2 == 0.3."""

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Subscript(self.visit(node.value), ast.Constant(node.attr), ast.Load())

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, float):
            return node
        return ast.Call(ast.Name("number", ast.Load()), [ast.Constant(repr(node.value))], [])


def _compile(rule: str) -> ast.expr:
    try:
        tree: ast.expr = _AsJson().visit(ast.parse(rule.strip(), mode="eval").body)
    except SyntaxError as error:
        raise ValueError(f"`{rule}` does not parse: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) not in _FUNCTIONS:
            raise ValueError(f"`{rule}` may call only {', '.join(_FUNCTIONS)}")
    return tree


class Rules(Gate):
    effort = 1
    checks_correctness = True

    require: tuple[str, ...] = Field(min_length=1)
    """Expressions that must all be true. Top-level fields are names; `answer` is the whole value."""

    @field_validator("require")
    @classmethod
    def _parse(cls, rules: tuple[str, ...]) -> tuple[str, ...]:
        for rule in rules:
            _compile(rule)
        return rules

    @cached_property
    def _compiled(self) -> dict[str, ast.expr]:
        return {rule: _compile(rule) for rule in self.require}

    def is_binding(self, request: Request) -> bool:
        return True

    async def check(self, request: Request, answer: Answer) -> Verdict:
        try:
            documents = json_text.documents(answer)
        except ValueError:
            return PASS if is_prose_turn(request, answer) else Verdict("not valid JSON")
        for document in documents:
            names: dict[str, Any] = {"answer": document, "true": True, "false": False, "null": None}
            names |= document if isinstance(document, dict) else {}
            evaluator = EvalWithCompoundTypes(names=names, functions=dict(_FUNCTIONS))
            for rule, tree in self._compiled.items():
                try:
                    if not evaluator.eval(rule, previously_parsed=tree):
                        return Verdict(f"breaks `{rule}`")
                except (InvalidExpression, LookupError, TypeError, ValueError, ArithmeticError) as error:
                    return Verdict(f"cannot evaluate `{rule}`: {type(error).__name__}")
        return PASS
