"""Reading YAML, and refusing what YAML 1.1 would silently read as something other than it seems.

Serve reads the same file by the same rules, so these spellings cannot be given another meaning.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from serve_app.core.errors import UserError

# Their contents are passed on as they are, so no setting's type would catch a wrong one.
_UNTYPED = {"params", "schema", "document", "options"}
_EXPONENT = re.compile(r"[-+]?[\d.]+[eE][-+]?\d+")


def _misreading(node: yaml.ScalarNode, *, is_key: bool, is_untyped: bool) -> str | None:
    kind, text = node.tag.rpartition(":")[2], node.value
    if kind in ("int", "float") and ":" in text:
        return "in base 60; write a plain number, or quote it"
    if kind == "int" and re.fullmatch(r"[-+]?0[\d_]+", text) and abs(int(text.replace("_", ""))) > 7:
        return "as octal; drop the leading zero, or quote it"
    if kind == "bool" and text.lower() not in ("true", "false") and (is_key or is_untyped):
        return "as a boolean; quote it, or write `true` or `false`"
    if kind == "timestamp":
        return "as a date; quote it"
    if kind == "str" and is_untyped and not (node.style or is_key) and _EXPONENT.fullmatch(text):
        return "as text; write a plain number, or quote it"
    return None


def _mistakes(
    node: yaml.Node, path: tuple[str, ...], seen: set[int], *, is_key: bool = False
) -> Iterator[str]:
    if id(node) in seen:  # An alias.
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        if how := _misreading(node, is_key=is_key, is_untyped=not _UNTYPED.isdisjoint(path)):
            setting = f"{path[-1]}: " if path and not is_key else ""
            yield f"line {node.start_mark.line + 1}: {setting}YAML reads `{node.value}` {how}"
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            yield from _mistakes(item, path, seen)
    else:
        names = set()
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            if name in names and name != "<<":
                yield f"line {key.start_mark.line + 1}: `{name}` is set twice"
            names.add(name)
            yield from _mistakes(key, path, seen, is_key=True)
            yield from _mistakes(value, (*path, name), seen)


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            loader = yaml.SafeLoader(file)
            if (document := loader.get_single_node()) is None:
                return None
        if mistakes := list(_mistakes(document, (), set())):
            raise UserError("\n".join(f"{path}, {mistake}" for mistake in mistakes))
        return loader.construct_document(document)
    except (OSError, ValueError, yaml.YAMLError, RecursionError) as error:
        raise UserError(f"{path}: {error}") from None
