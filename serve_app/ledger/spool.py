"""An append-only file on the replica's node that holds records until the database has them.

A segment belongs to whoever holds its lock. The kernel frees a dead process's locks, so the next
shipper on the node finds and adopts what it left.
"""

import fcntl
import os
import threading
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from serve_app.core.errors import log
from serve_app.ledger.records import Record

_SUFFIX = ".jsonl"
_BATCH_RECORDS = 1000
_decoder = msgspec.json.Decoder(Record)


class Segment(NamedTuple):
    path: Path
    file: BinaryIO

    def batches(self) -> Iterator[Iterator[Record]]:
        # Not by its name, which someone tidying the folder may have removed.
        with open(self.file.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            while batch := list(islice(lines, _BATCH_RECORDS)):
                yield filter(None, map(self._decode, batch))

    def _decode(self, line: bytes) -> Record | None:
        try:
            record: Record = _decoder.decode(line)
        except ValueError:
            # Most likely half a line, whose request was never answered. It is kept all the same.
            with self.path.with_suffix(".unreadable").open("ab") as aside:
                aside.write(line)
            log.error("Set aside an unreadable line of %s", self.path)
            return None
        return record


class Spool:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._guard = threading.Lock()
        self._open: Segment | None = None
        self._sealed: list[Segment] = []
        self._unwritten: deque[bytes] = deque()

    def append(self, record: Record) -> None:
        """Once this returns, the record survives the death of the process.

        If it raises OSError, the record waits in memory for `catch_up`.
        """
        self._unwritten.append(msgspec.json.encode(record) + b"\n")
        self.catch_up()

    def catch_up(self) -> None:
        """Raises OSError for as long as some record cannot be written."""
        with self._guard:
            while self._unwritten:
                self._open = self._open or self._new_segment()
                if self._open.file.write(self._unwritten[0]) != len(self._unwritten[0]):
                    self._seal()  # Nothing may follow half a line.
                    raise OSError("the spool's disk is full")
                self._unwritten.popleft()

    def _new_segment(self) -> Segment:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Locked before it gets its name, or a neighbour could adopt it while it is still empty.
        unnamed = self._folder / uuid.uuid4().hex
        file = unnamed.open("a+b", buffering=0)
        fcntl.flock(file, fcntl.LOCK_EX)
        return Segment(unnamed.rename(unnamed.with_suffix(_SUFFIX)), file)

    def _seal(self) -> None:
        if self._open:
            self._sealed.append(self._open)
            self._open = None

    def _adopt(self, path: Path) -> None:
        try:
            file = path.open("rb")
        except FileNotFoundError:
            return
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(file.fileno()).st_nlink == 0:
                raise FileNotFoundError
        except (BlockingIOError, FileNotFoundError):
            file.close()
        else:
            self._sealed.append(Segment(path, file))

    def take(self) -> list[Segment]:
        """Every segment that is ours to ship: all we have written, and all that is abandoned."""
        with suppress(OSError):  # Shipping the rest is what frees a full disk.
            self.catch_up()
        with self._guard:
            self._seal()
        for path in self._folder.glob(f"*{_SUFFIX}"):
            self._adopt(path)
        return list(self._sealed)

    def discard(self, segment: Segment) -> None:
        segment.path.unlink(missing_ok=True)
        segment.file.close()
        self._sealed.remove(segment)
