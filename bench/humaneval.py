"""HumanEval as requests for code alone, with GPT-4's recorded answers cut down to match."""

import ast
import re
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gates.base import CodeTests
from serve_app.providers.pairs import Pair, Recorded, read_lines

_INSTRUCTION = (
    "\n\nReply with one block of Python code, and no tests or explanation. "
    "Do NOT copy the docstring: go straight from the `def` line to the code."
)


class Problem(NamedTuple):
    pair: Pair
    hidden: CodeTests


def _is_needless(node: ast.AST, tree: ast.Module) -> bool:
    """Whether it is a docstring, or one of the answer's own tests."""
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return True
    return node in tree.body and isinstance(node, ast.Assert | ast.Expr | ast.If)


def _code_alone(code: str) -> str:
    """Comments stay. A docstring would fill the hint with words that the prompt already has."""
    tree, lines = ast.parse(code), dict(enumerate(code.splitlines(), 1))
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt) and _is_needless(node, tree):
            for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                lines.pop(number, None)
    kept = re.sub(r"(\n(#.*)?)+\Z", "", "\n".join(lines.values()))  # The headings of the tests.
    return f"```python\n{kept.strip()}\n```"


def problems(path: Path) -> list[Problem]:
    """In a seeded random order, so that the first few are a fair sample."""
    found = []
    for _, row in read_lines(path):
        pair, tests = msgspec.convert(row, Pair), row["tests"]
        system, task = pair.messages
        # The recording put the task's stub before each answer. Its helpers now come with the tests.
        stub = task["content"].split("\n\n", 1)[1].strip()
        _, answer = row["strong"]["text"].split(stub, 1)
        setup = f"{tests['setup']}\n{stub}\n"
        pair = replace(
            pair,
            messages=[system, task | {"content": task["content"] + _INSTRUCTION}],
            tests=CodeTests(setup, tuple(tests["visible"])),
            strong=Recorded(pair.strong.model, _code_alone(answer)),
        )
        found.append(Problem(pair, CodeTests(setup, (tests["hidden"],))))
    Random(0).shuffle(found)
    return found
