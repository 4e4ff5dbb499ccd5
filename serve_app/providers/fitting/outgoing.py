"""A provider's request while it is being fitted."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from serve_app.config.quirks import Quirks
from serve_app.core.call import Call
from serve_app.core.request import Json
from serve_app.dialects.translation.changes import Changes

_Tree = dict[str, "_Tree"]


@lru_cache(maxsize=256)
def _tree(paths: tuple[str, ...]) -> _Tree:
    """An empty branch marks a field to remove."""
    inner: dict[str, list[str]] = {}
    for path in paths:
        name, _, rest = path.partition(".")
        inner.setdefault(name, []).append(rest)
    return {name: _tree(tuple(rests)) if all(rests) else {} for name, rests in inner.items()}


def _pruned(value: Any, tree: _Tree, prefix: str, changes: Changes) -> Any:
    if isinstance(value, list):
        return [_pruned(entry, tree, prefix, changes) for entry in value]
    if not isinstance(value, dict) or not (names := tree.keys() & value.keys()):
        return value
    kept = dict(value)
    for name in names:
        if tree[name]:
            kept[name] = _pruned(value[name], tree[name], f"{prefix}{name}.", changes)
            if value[name] and not kept[name]:
                del kept[name]
        elif kept.pop(name) not in (None, [], ""):
            changes.dropped(prefix + name)
    return kept


@dataclass
class Outgoing:
    """Its body is a shallow copy of the caller's. So steps may set its fields, and must copy what they hold."""

    body: Json
    call: Call
    quirks: Quirks
    changes: Changes
    is_translated: bool
    keeps_reasoning: bool

    def drop(self, paths: Iterable[str]) -> None:
        """Leave out fields, named by paths that pass through lists. An object left empty goes too."""
        self.body = _pruned(self.body, _tree(tuple(paths)), "", self.changes)

    def change(self, path: str, value: object) -> None:
        """Give a field, or a field's field, another value than the caller's."""
        name, _, inner = path.partition(".")
        holder = (self.body.get(name) or {}) if inner else self.body
        if holder.get(inner or name) != value:
            self.body[name] = {**holder, inner: value} if inner else value
            self.changes.changed(path)

    def capped(self, asked_tokens: int) -> int:
        limit = self.quirks.max_output_tokens or asked_tokens
        if asked_tokens > limit:
            self.changes.changed("max_tokens")
        return min(asked_tokens, limit)
