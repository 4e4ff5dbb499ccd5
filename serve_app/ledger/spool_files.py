"""The files of a spool.

A file belongs to whoever holds its lock. The kernel frees a dead process's locks, so the next
shipper on the node finds and adopts what it left.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Self

from serve_app.core.errors import log

_ASIDE = ".aside"


class SpoolFile:
    """Lines of JSON, appended to by one process."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self._file = file
        self._size = 0

    @classmethod
    def create(cls, path: Path) -> Self:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Locked before it gets its name, or a neighbour could adopt it while it is still empty.
        unnamed = path.with_suffix(".new")
        with ExitStack() as undo:
            file = undo.enter_context(unnamed.open("w+b", buffering=0))
            undo.callback(unnamed.unlink, missing_ok=True)
            fcntl.flock(file, fcntl.LOCK_EX)
            unnamed.rename(path)
            undo.pop_all()
        return cls(path, file)

    @classmethod
    def adopt(cls, path: Path) -> Self | None:
        """None if the file is someone else's, or has just been shipped."""
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return None
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink == 0:
                raise FileNotFoundError
        except (BlockingIOError, FileNotFoundError):
            file.close()
            return None
        return cls(path, file)

    def append(self, lines: bytes) -> None:
        """All of it or, raising OSError, none."""
        if os.pwrite(self._file.fileno(), lines, self._size) != len(lines):
            self._file.truncate(self._size)
            raise OSError("the spool's disk is full")
        self._size += len(lines)

    def lines(self) -> Iterator[bytes]:
        # Not by its name, which someone tidying the folder may have removed.
        with open(self._file.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            yield from lines

    def set_aside(self, lines: list[bytes]) -> None:
        """Keeps lines that cannot be shipped in a file that no shipper reads."""
        aside = self.path.with_suffix(_ASIDE)
        try:
            aside.write_bytes(b"".join(lines))
        except OSError:
            self.path.replace(aside)  # Takes no room on a full disk.
        log.error("Set aside %d lines that the ledger cannot take, in %s", len(lines), aside)

    def close(self) -> None:
        self._file.close()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.close()
