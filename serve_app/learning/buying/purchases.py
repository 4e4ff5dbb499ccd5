"""What has been bought for a file of pairs, kept in a file beside it."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from serve_app.core.errors import UserError


def key_of(*described: object) -> str:
    """Purchases are found by what was asked of whom, so rows may be added, dropped or reordered."""
    return blake2b(msgspec.json.encode(described, order="sorted"), digest_size=16).hexdigest()


def purchases_path(pairs: Path) -> Path:
    return pairs.with_name(f"{pairs.name}.bought")


class Purchases:
    """A `[key, value]` a line, appended as each is paid for. The last line for a key holds."""

    def __init__(self, pairs: Path) -> None:
        self.path = purchases_path(pairs)
        self._values: dict[str, Any] = {}
        self._file: BinaryIO | None = None
        self._read()

    def _read(self) -> None:
        decoder = msgspec.json.Decoder(tuple[str, Any])
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(msgspec.DecodeError, UnicodeDecodeError):  # A kill can leave half a line.
                    key, self._values[key] = decoder.decode(line)

    def __bool__(self) -> bool:
        return bool(self._values)

    def get(self, key: str) -> Any:
        return self._values.get(key)

    @contextmanager
    def adding(self) -> Iterator[None]:
        """Enter before paying for anything, to learn in time that it could not be kept."""
        with self.path.open("ab", buffering=0) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"{self.path}: another hintgate command is adding to it") from None
            self._read()
            self._file = file
            yield

    def keep(self, key: str, value: object) -> None:
        assert self._file, "only while `adding`"
        self._values[key] = value
        # The newline comes first, so that nothing is ever joined to half a line.
        self._file.write(b"\n" + msgspec.json.encode([key, value]))
