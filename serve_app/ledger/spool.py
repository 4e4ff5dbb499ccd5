"""Append-only files on the replica's node that hold records until the database has them."""

import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

from serve_app.ledger import in_flight
from serve_app.ledger.records import Identity, Record, encode, identity
from serve_app.ledger.spool_files import SpoolFile

_SUFFIX = ".jsonl"

Deliver = Callable[[Iterable[bytes]], list[bytes]]
"""Puts lines in the database, and returns those that can never go in."""


class Spool:
    """It keeps at most three files open, whatever the disk and the database do."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer = uuid.uuid4().hex
        self._numbers = count()
        self._guard = threading.Lock()
        self._open: SpoolFile | None = None
        self._sealed: SpoolFile | None = None
        self._in_flight = in_flight.InFlight(self._new_path)
        self._unwritten: deque[tuple[Identity, bytes]] = deque()

    def _new_path(self, suffix: str) -> Path:
        return self._folder / f"{self._writer}-{next(self._numbers)}{suffix}"

    def note(self, provisional: Record) -> None:
        """Keeps a record that stands only if the process dies before `append` gets the real one."""
        with self._guard, suppress(OSError):  # `catch_up` reports it.
            self._in_flight.note(identity(provisional), encode(provisional))

    def append(self, record: Record, otherwise: Callable[[], Record] | None = None) -> None:
        """Once this returns, the record survives the death of the process.

        If it raises OSError, the record, or what `otherwise` gives in its place, waits in memory.
        """
        with self._guard:
            self._unwritten.append((identity(record), encode(record)))
            try:
                self._write()
            except OSError:
                if otherwise:
                    self._unwritten[-1] = identity(record), encode(otherwise())
                raise

    def catch_up(self) -> None:
        """Raises OSError for as long as some record cannot be written."""
        with self._guard:
            self._write()
            self._in_flight.catch_up()

    def _write(self) -> None:
        while self._unwritten:
            of, line = self._unwritten[0]
            self._open = self._open or SpoolFile.create(self._new_path(_SUFFIX))
            self._open.append(line)
            self._unwritten.popleft()
            self._in_flight.forget(of)

    def ship(self, deliver: Deliver) -> None:
        """Delivers all that was appended here so far, and all that dead processes left."""
        with suppress(OSError):  # Shipping the rest is what frees a full disk.
            self.catch_up()
        self._ship_sealed(deliver)  # Left by a round that failed.
        with self._guard:
            self._sealed, self._open = self._open, None
            self._in_flight.remove_if_empty()
        self._ship_sealed(deliver)

        for path in list(self._folder.glob(f"*{_SUFFIX}")):
            if file := SpoolFile.adopt(path):
                with closing(file):
                    _ship(file, deliver, file.lines())
        for path in list(self._folder.glob(f"*{in_flight.SUFFIX}")):
            if file := SpoolFile.adopt(path):
                with closing(file):
                    # The first record of a request to reach the ledger stands, so real ones go first.
                    if not any(self._folder.glob(f"{path.stem.partition('-')[0]}-*{_SUFFIX}")):
                        _ship(file, deliver, in_flight.latest_lines(file.lines()))

    def _ship_sealed(self, deliver: Deliver) -> None:
        if self._sealed:
            _ship(self._sealed, deliver, self._sealed.lines())
            self._sealed = None

    def unwritten(self) -> list[bytes]:
        """The lines that wait in memory."""
        with self._guard:
            return [line for _, line in self._unwritten]


def _ship(file: SpoolFile, deliver: Deliver, lines: Iterable[bytes]) -> None:
    if refused := deliver(lines):
        file.set_aside(refused)
    file.discard()
