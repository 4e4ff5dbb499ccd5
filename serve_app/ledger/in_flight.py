"""A file of provisional records, one for each request that has called a model and not yet ended.

It is shipped only if its Router dies.
"""

from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from serve_app.ledger.records import Identity, decode, identity
from serve_app.ledger.spool_files import SpoolFile

SUFFIX = ".in-flight"
_SPARE_LINES = 1000


class InFlight:
    def __init__(self, new_path: Callable[[str], Path]) -> None:
        self._new_path = new_path
        self._latest: dict[Identity, bytes] = {}
        self._file: SpoolFile | None = None
        self._lines = 0
        self._behind = False

    def note(self, of: Identity, line: bytes) -> None:
        """If it raises OSError, the line waits in memory for `catch_up`."""
        self._latest[of] = line
        stale, self._behind = self._behind or self._lines > 2 * len(self._latest) + _SPARE_LINES, True
        if stale or self._file is None:
            self.catch_up()
        else:
            self._file.append(line)
            self._lines, self._behind = self._lines + 1, False

    def forget(self, of: Identity) -> None:
        """The file keeps the line for a while: the ledger ignores it once it has the real record."""
        self._latest.pop(of, None)

    def catch_up(self) -> None:
        """Starts a new file with only the lines that still matter, if the old one lacks any."""
        if not self._behind:
            return
        file = SpoolFile.create(self._new_path(SUFFIX))
        try:
            file.append(b"".join(self._latest.values()))
        except OSError:
            file.discard()
            raise
        if self._file:
            self._file.discard()
        self._file, self._lines, self._behind = file, len(self._latest), False

    def remove_if_empty(self) -> None:
        if self._file and not self._latest:
            self._file.discard()
            self._file = None


def latest_lines(lines: Iterable[bytes]) -> list[bytes]:
    """Each request's last line, which has all its calls."""
    latest: dict[Identity | bytes, bytes] = {}
    for line in lines:
        try:
            latest[identity(decode(line))] = line
        except (msgspec.DecodeError, UnicodeDecodeError):
            latest[line] = line
    return list(latest.values())
