"""The background work between a Router and the database. No request waits for it."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

from serve_app.cascade.evidence import Evidence
from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import log
from serve_app.ledger.delivery import deliver
from serve_app.ledger.evidence import read_evidence
from serve_app.ledger.keys.following import KeyCopy
from serve_app.ledger.limits.sharing import SharedLimits
from serve_app.ledger.location import locate
from serve_app.ledger.spool import Spool
from serve_app.ledger.store import Store, explained
from serve_app.ledger.totals import DAY_S

_INTERVAL_S = 0.5
_PRUNE_INTERVAL_S = 600


def ship(spool: Spool, store: Store) -> None:
    store.open()
    spool.ship(partial(deliver, store))


@contextmanager
def flushed(settings: LedgerSettings) -> Iterator[Store]:
    """The database, after shipping whatever stopped Routers left on this machine. Raises UserError."""
    location = locate(settings)
    store = Store(location.url)
    try:
        with explained():
            ship(Spool(location.spool_dir), store)
            yield store
    finally:
        store.engine.dispose()


class Ledger:
    def __init__(self, settings: LedgerSettings, fingerprints: Mapping[str, str]) -> None:
        location = locate(settings)
        self.spool = Spool(location.spool_dir)
        self.store = Store(location.url)
        self.limits = SharedLimits(self.store)
        """It has a loop of its own, so that a backlog of records delays no request's turn."""
        self.keys = KeyCopy(self.store, location.spool_dir.with_suffix(".keys"))
        """Likewise, so that it delays no revocation."""
        self.evidence: dict[str, Evidence] = {}
        self.synced_at = time.monotonic()
        self._retention_days = settings.retention_days
        self._fingerprints = fingerprints
        self._prune_at = 0.0
        self._failing = False
        self._closing = asyncio.Event()

    async def start(self) -> None:
        """A database that is down does not stop the start."""
        await self._sync()
        self._loop = asyncio.create_task(self._sync_until_closed())
        await self.keys.start()
        await self.limits.start()

    async def close(self) -> None:
        """Returns once the spool is empty."""
        self._closing.set()
        self.keys.close()
        await self._loop
        while not await self._sync():  # noqa: ASYNC110
            await asyncio.sleep(_INTERVAL_S)
        await self.limits.close()

    async def _sync_until_closed(self) -> None:
        while not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _INTERVAL_S)
            await self._sync()

    async def _sync(self) -> bool:
        try:
            with self.limits.budgets.shipping():
                await asyncio.to_thread(self._round)
        except Exception as error:
            # Whatever went wrong, the spool still has the records and the next round tries again.
            if not self._failing:
                log.error("The ledger cannot be reached; records stay in the spool: %r", error)
            self._failing = True
            return False
        self._failing, self.synced_at = False, time.monotonic()
        return True

    def _round(self) -> None:
        """Twice a second, in a thread."""
        ship(self.spool, self.store)
        self._ship_from_memory()
        self._read_evidence()
        self._prune()

    def _ship_from_memory(self) -> None:
        """What a full disk has kept out of the spool would be lost with the process."""
        if self._closing.is_set():
            deliver(self.store, self.spool.unwritten())

    def _read_evidence(self) -> None:
        evidence = read_evidence(self.store.engine, self._fingerprints)
        for of_kind in evidence.values():
            of_kind.advance(time.time())
        self.evidence = evidence

    def _prune(self) -> None:
        now = time.time()
        is_due = now >= self._prune_at
        if self._retention_days and is_due and not self.store.prune(now - self._retention_days * DAY_S):
            self._prune_at = now + _PRUNE_INTERVAL_S
