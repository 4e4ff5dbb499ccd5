"""The record of what a request lost or had changed on its way to a model."""

import re
from collections.abc import Container

from serve_app.core.request import Json

_MOST_NAMES = 32
_FIELD_NAME = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Changes:
    """Holds fields' names and never their content, since it goes into receipts and spans."""

    def __init__(self) -> None:
        self._entries: set[str] = set()

    def dropped(self, name: str) -> None:
        self._entries.add(f"dropped:{name}")

    def changed(self, name: str) -> None:
        self._entries.add(f"changed:{name}")

    def dropped_others(self, source: Json, known: Container[str], prefix: str = "") -> None:
        for name, value in source.items():
            if name not in known and value not in (None, [], {}):
                # The caller chose these names, so they may be many, or be no names at all.
                is_fit = len(self._entries) < _MOST_NAMES and _FIELD_NAME.fullmatch(name)
                self.dropped(prefix + (name if is_fit else "*"))

    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self._entries))
