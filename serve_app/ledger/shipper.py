"""The background work between a Router and the database. No request waits for it."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from serve_app.cascade.evidence import Evidence
from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import log
from serve_app.ledger.budgets import Budgets, period_of
from serve_app.ledger.location import locate
from serve_app.ledger.spool import Spool
from serve_app.ledger.store import Store, explained
from serve_app.ledger.totals import DAY_S

_INTERVAL_S = 0.5
_PRUNE_INTERVAL_S = 600


def ship(spool: Spool, store: Store) -> None:
    # Opened first, so that an outage grows one segment rather than starting one each round.
    store.open()
    for segment in spool.take():
        for batch in segment.batches():
            store.add(list(batch))
        spool.discard(segment)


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
    def __init__(self, settings: LedgerSettings, fingerprints: Mapping[str, str], budgets: Budgets) -> None:
        location = locate(settings)
        self.spool = Spool(location.spool_dir)
        self.store = Store(location.url)
        self.evidence: dict[str, Evidence] = {}
        self.synced_at = time.monotonic()
        self._retention_days = settings.retention_days
        self._fingerprints = fingerprints
        self._budgets = budgets
        self._prune_at = 0.0
        self._failing = False
        self._closing = asyncio.Event()

    async def start(self) -> None:
        """A database that is down does not stop the start."""
        await self._sync()
        self._loop = asyncio.create_task(self._sync_until_closed())

    async def close(self) -> None:
        """Returns once the spool is empty."""
        self._closing.set()
        await self._loop
        while not await self._sync():  # noqa: ASYNC110
            await asyncio.sleep(_INTERVAL_S)

    async def _sync_until_closed(self) -> None:
        while not self._closing.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), _INTERVAL_S)
            await self._sync()

    async def _sync(self) -> bool:
        charged = self._budgets.charged_so_far()
        try:
            spend = await asyncio.to_thread(self._exchange)
        except Exception as error:
            # Whatever went wrong, the spool still has the records and the next round tries again.
            if not self._failing:
                log.error("The ledger cannot be reached; records stay in the spool: %r", error)
            self._failing = True
            return False
        self._budgets.settle(spend, charged)
        self._failing, self.synced_at = False, time.monotonic()
        return True

    def _exchange(self) -> dict[str, dict[int, float]]:
        ship(self.spool, self.store)
        now = time.time()
        evidence = self.store.evidence(self._fingerprints)
        for of_kind in evidence.values():
            of_kind.at = max(of_kind.at, now)
        self.evidence = evidence
        is_due = now >= self._prune_at
        if self._retention_days and is_due and not self.store.prune(now - self._retention_days * DAY_S):
            self._prune_at = now + _PRUNE_INTERVAL_S
        return self.store.spend_by_day(period_of("month", now)[0]) if self._budgets.in_use else {}
