"""Reading tests, to find which need pytest and whether they assert anything."""

import ast
import re
import textwrap
from collections.abc import Iterator

from msgspec import Struct

from gates.reading import code

ASSERT_NOTHING = "the tests assert nothing"

_ASSERTING_CALL = re.compile(r"assert\w*|raises|warns|fail\w*")
_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class Suite(Struct, frozen=True):
    """Setup and tests as the harness runs them: each assertion first calls `__asserted__()`."""

    setup: str
    tests: str
    collected: tuple[str, ...]
    """The test functions and classes for pytest to run."""
    names: frozenset[str]
    """What the tests expect the answer to define."""


def _called(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _always_fails(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, ast.Raise) or (
        isinstance(node, ast.Expr) and _called(node.value) in ("fail", "exit")
    )


def _asserts(node: ast.AST) -> bool:
    """Whether running this statement checks something."""
    match node:
        case ast.Assert(test=ast.Constant() | ast.Tuple() | ast.GeneratorExp()):
            return False  # `assert True`, `assert (x, "why")` and a generator without `all` cannot fail.
        case ast.Assert():
            return True
        case ast.Expr(value=ast.Await(value=value)) | ast.Expr(value=value):
            return any(_ASSERTING_CALL.fullmatch(_called(part)) for part in ast.walk(value))
        case ast.With(items=items):
            return any(_ASSERTING_CALL.fullmatch(_called(item.context_expr)) for item in items)
        case ast.If(body=body, orelse=orelse) | ast.Try(body=body, orelse=orelse):
            handled = [line for handler in getattr(node, "handlers", ()) for line in handler.body]
            return any(map(_always_fails, [*body, *orelse, *handled]))
    return False


def _hides_failures(node: ast.Try) -> bool:
    """Whether it is like `try: assert ...` with `except: print("failed")`."""
    handled = (part for handler in node.handlers for part in ast.walk(handler))
    return any(map(_asserts, node.body)) and not (node.orelse or any(map(_asserts, handled)))


class _Counting(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST | list[ast.AST]:
        asserts = _asserts(node)
        if isinstance(node, ast.Try) and not asserts and _hides_failures(node):
            node.handlers.insert(0, ast.ExceptHandler(ast.Name("AssertionError"), None, [ast.Raise()]))
        self.generic_visit(node)
        return [ast.Expr(ast.Call(ast.Name("__asserted__"), [], [])), node] if asserts else node


def _starts_a_runner(node: ast.stmt) -> bool:
    calls = (ast.unparse(part.func) for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(call in ("unittest.main", "pytest.main") or call.endswith("TextTestRunner") for call in calls)


def _as_a_script(tree: ast.Module) -> Iterator[ast.stmt]:
    """The statements that `python tests.py` would run, but for starting a test runner."""
    for node in tree.body:
        guarded = isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
        for line in node.body if isinstance(node, ast.If) and guarded else [node]:
            if isinstance(line, _Definition) or not _starts_a_runner(line):
                yield line


def _is_test(node: _Definition) -> bool:
    if isinstance(node, ast.ClassDef):
        is_unittest = any("TestCase" in ast.unparse(base) for base in node.bases)
        return (
            is_unittest
            or "Test" in node.name
            or any(getattr(n, "name", "").startswith("test") for n in node.body)
        )
    return node.name.startswith("test") and not any("fixture" in ast.unparse(d) for d in node.decorator_list)


def _collect(tree: ast.Module) -> list[str]:
    """The names of the tests. One that a later test would replace is kept under another name."""
    statements = [node for node in tree.body if not isinstance(node, _Definition)]
    already_run = {_called(part) for node in statements for part in ast.walk(node)}
    names: dict[str, None] = {}
    body: list[ast.stmt] = []
    for node in tree.body:
        if (
            isinstance(node, _Definition)
            and _is_test(node)
            and (node.name not in already_run or _needs_a_runner(node))
        ):
            if node.name in names:
                names[alias := f"{node.name}_{len(names)}"] = None
                body += ast.parse(f"{alias} = {node.name}").body
            names[node.name] = None
        body.append(node)
    tree.body = body
    return list(names)


def _needs_a_runner(node: _Definition) -> bool:
    """Whether merely calling it runs no test."""
    return isinstance(node, ast.ClassDef) and bool(node.bases)


def _can_assert(statements: list[ast.stmt], collected: list[str]) -> bool:
    """Whether an assertion stands at the top level, in a test, or in something that these use."""
    definitions: dict[str, list[ast.stmt]] = {}
    reached: list[ast.stmt] = []
    for node in statements:
        is_waiting = isinstance(node, _Definition) and node.name not in collected and not node.decorator_list
        (definitions.setdefault(getattr(node, "name", ""), []) if is_waiting else reached).append(node)
    while reached:
        node = reached.pop()
        if any(map(_asserts, ast.walk(node))):
            return True
        reached += [used for name in code.names_read(node) for used in definitions.pop(name, ())]
    return False


def _joined(parts: tuple[str, ...], problem: str) -> ast.Module:
    """Parts are the lines of one program, or else statements that each have their own indentation."""
    tree = code.parse("\n".join(parts)) or code.parse("\n".join(map(textwrap.dedent, parts)))
    if tree is None:
        raise ValueError(problem)
    return ast.Module(list(_as_a_script(tree)), [])


def read(setup: tuple[str, ...], tests: tuple[str, ...]) -> Suite:
    """Raises ValueError, without quoting them, if the tests could not tell right code from wrong."""
    before, tree = _joined(setup, "the setup does not parse"), _joined(tests, "the tests do not parse")
    collected = _collect(tree)
    if not _can_assert([*before.body, *tree.body], collected):
        raise ValueError(ASSERT_NOTHING)
    in_tests = (line for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) for line in node.body)
    if any(isinstance(n, ast.Expr) and isinstance(n.value, ast.Compare) for n in (*tree.body, *in_tests)):
        raise ValueError("a test compares without `assert`")
    names = code.names_read(tree) - code.names_bound(tree) - code.names_bound(before)
    counting = _Counting()
    sources = (ast.unparse(counting.generic_visit(module)) for module in (before, tree))
    return Suite(next(sources), next(sources), tuple(collected), frozenset(names))
