"""Finding the Python in an answer, apart from its prose and its examples of use."""

import ast
import builtins
import re
import textwrap
import warnings
from collections.abc import Iterable
from functools import cache
from typing import Any

_DEFINITION = re.compile(
    r"^(?:async def|def|class) +(?!(?:main|test_\w*|Test[A-Z]\w*|demo\w*|example\w*)\b)\w", re.MULTILINE
)
_FENCE_AFTER_PROSE = re.compile(r"(?<=[:.]) ?(?=```py\w*\r?\n)")
_PARAGRAPH_BREAK = re.compile(r"\n\r?\n(?=\S)")


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def names_read(tree: ast.AST) -> set[str]:
    return {
        node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }


def names_bound(tree: ast.AST) -> set[str]:
    found = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                found.add(name)
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
                found.add(name)
            case ast.alias(name=name, asname=alias):
                found.add(alias or name.partition(".")[0])
    return found


@cache
def _markdown(*without: str) -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt().disable(["html_block", "inline", *without])


def _blocks(text: str) -> list[str]:
    # Without the rule for indented code, a fence may be indented by any amount.
    tokens = [token for token in _markdown("code").parse(text) if token.type == "fence"]
    tokens = tokens or [token for token in _markdown().parse(text) if token.type == "code_block"]
    blocks = [
        (t.info.strip().lower(), textwrap.dedent(t.content).rstrip().removesuffix("```")) for t in tokens
    ]
    python = [
        code for info, code in blocks if info.startswith("py") or (not info and _DEFINITION.search(code))
    ]
    return python or [code for _, code in blocks]


def _unfenced(text: str) -> list[str]:
    """The paragraphs that are statements, where code and prose stand side by side."""
    trees = ((part, parse(part)) for part in _PARAGRAPH_BREAK.split(text))
    return [part for part, tree in trees if tree and not all(isinstance(n, ast.Expr) for n in tree.body)]


def _without_examples(blocks: list[str], needed: Iterable[str]) -> list[str]:
    """The blocks that define something, and those that prepare for them or supply a name that is missing."""
    trees = {index: tree for index, block in enumerate(blocks) if (tree := parse(block))}
    kept = {index for index, block in enumerate(blocks) if _DEFINITION.search(block)}
    if not kept:
        return [blocks[index] for index in trees] or blocks
    definitions = ast.Module([node for index in kept & trees.keys() for node in trees[index].body], [])
    bound, last = names_bound(definitions), max(kept)
    missing = (names_read(definitions) | set(needed)) - bound - set(dir(builtins))
    defined = {getattr(node, "name", None) for node in definitions.body}
    for index, tree in trees.items():
        prepares = index < last and defined.isdisjoint(names_read(tree))
        if index not in kept and (prepares or not missing.isdisjoint(names_bound(tree))):
            kept.add(index)
            missing -= names_bound(tree)
    return [blocks[index] for index in sorted(kept)]


def python_blocks(text: str, needed: Iterable[str] = ()) -> list[str]:
    """The code of an answer: all of it, or else its Python blocks. `needed` are names that tests will use."""
    if parse(whole := textwrap.dedent(text.removeprefix("\N{BYTE ORDER MARK}"))):
        return [whole]
    blocks = _blocks(_FENCE_AFTER_PROSE.sub("\n", text)) or _unfenced(text)
    return _without_examples(blocks, needed) if len(blocks) > 1 else blocks or [text]
