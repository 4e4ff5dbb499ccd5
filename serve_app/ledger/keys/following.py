"""A Router's own copy of the keys, so that no request's key, right or wrong, is looked up in the database."""

import asyncio
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from serve_app.core.errors import log
from serve_app.ledger.keys.changes import Change, is_in_log, latest_of_each
from serve_app.ledger.store import Store

INTERVAL_S = 0.5
FILE_TRUSTED_S = 600
"""A file that no Router has kept up for this long may well hold a key that was revoked since."""


class KeyCopy:
    """It is kept in a file too, for a Router that starts on this node while the database is down."""

    def __init__(self, store: Store, file: Path) -> None:
        self._store = store
        self._file = file
        self.by_name: dict[str, Change] = {}
        self.by_digest: dict[str, Change] = {}
        self.live = 0
        """How many of the keys are not revoked."""
        self.is_loaded = False
        """Whether the database has ever answered."""
        self._last: Change | None = None
        self._is_saved = True
        self._is_failing = False
        self._refreshing = asyncio.Lock()

    async def start(self) -> None:
        await self.refresh()
        if not self.is_loaded:
            self._apply(await asyncio.to_thread(self._read_file))
        self._loop = asyncio.create_task(self._follow())

    def close(self) -> None:
        self._loop.cancel()

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL_S)
            await self.refresh()

    async def refresh(self) -> None:
        async with self._refreshing:
            try:
                changes, is_whole = await asyncio.to_thread(self._read_database)
            except Exception as error:
                # Whatever went wrong, the known keys go on working and the next round tries again.
                if not self._is_failing:
                    log.error("Changes to keys cannot be read from the ledger: %r", error)
                self._is_failing = True
            else:
                if is_whole:
                    self._forget()
                self._apply(changes)
                self.is_loaded, self._is_failing = True, False
            if self._last or not self._is_saved:
                await asyncio.to_thread(self._keep_file)

    def _read_database(self) -> tuple[list[Change], bool]:
        """The news, and whether it is all that there is: at first, and after a backup has been restored."""
        if not self.is_loaded:
            self._store.open()
        with self._store.engine.connect() as connection:
            if self._last and self.is_loaded and is_in_log(connection, self._last):
                return latest_of_each(connection, after=self._last.number), False
            return latest_of_each(connection), True

    def _forget(self) -> None:
        if self._last or not self.is_loaded:
            self._is_saved = False
        self.by_name, self.by_digest, self.live, self._last = {}, {}, 0, None

    def _apply(self, changes: list[Change]) -> None:
        for change in changes:
            if earlier := self.by_name.get(change.name):
                self.live -= not earlier.is_revocation
                for digest in earlier.digests.split():
                    self.by_digest.pop(digest, None)
            self.by_name[change.name] = self._last = change
            self.by_digest |= dict.fromkeys(change.digests.split(), change)
            self.live += not change.is_revocation
            self._is_saved = False

    def _read_file(self) -> list[Change]:
        with suppress(OSError, ValueError):
            if time.time() - self._file.stat().st_mtime < FILE_TRUSTED_S:
                return msgspec.json.decode(self._file.read_bytes(), type=list[Change])
        return []

    def _keep_file(self) -> None:
        """Only what has just come from the database is written, since a neighbour may know more."""
        with suppress(OSError):  # The file then ages, and the next round tries again.
            if self._is_failing or (self._is_saved and self._file.exists()):
                os.utime(self._file)
            else:
                self._write_file()
                self._is_saved = True

    def _write_file(self) -> None:
        if not self.by_name:
            self._file.unlink(missing_ok=True)
            return
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._file.parent) as folder:
            new = Path(folder, self._file.name)
            new.touch(0o600)
            new.write_bytes(msgspec.json.encode(sorted(self.by_name.values(), key=lambda c: c.number)))
            new.replace(self._file)
