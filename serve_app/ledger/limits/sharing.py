"""Keeping one Router's rates and budgets in step with the other Routers'."""

import asyncio
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from serve_app.core.errors import log
from serve_app.ledger.limits.budgets import Budgets
from serve_app.ledger.limits.exchange import Exchange
from serve_app.ledger.limits.peers import Peers
from serve_app.ledger.limits.rates import Rates
from serve_app.ledger.store import Store

INTERVAL_S = 0.5
PATIENCE_S = 2
"""The longest that a request waits for the database."""
# Gathers the requests of a burst into one exchange, and leaves the database to others in between.
_PAUSE_S = 0.01


class SharedLimits:
    def __init__(self, store: Store) -> None:
        self.peers = Peers()
        self.rates = Rates(self.peers)
        self.budgets = Budgets(self.peers)
        self._exchange = Exchange(store)
        self._closing = False

    async def start(self) -> None:
        await self._round()
        self._loop = asyncio.create_task(self._keep_in_step())
        if self.peers.routers > 1:
            # A Router that was alone asks nobody. This lets it find that it no longer is, and report.
            await asyncio.sleep(2 * INTERVAL_S)

    async def close(self) -> None:
        self._closing = True
        self.peers.exchange_wanted.set()
        await self._loop
        with suppress(SQLAlchemyError):  # The others then notice its silence.
            await asyncio.to_thread(self._exchange.leave)

    async def _keep_in_step(self) -> None:
        while not self._closing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.peers.exchange_wanted.wait(), INTERVAL_S)
            await self._round()
            await asyncio.sleep(_PAUSE_S)

    async def _round(self) -> None:
        self.peers.exchange_wanted.clear()
        rates, budgets = self.rates.claims(), self.budgets.claims()
        impatience = asyncio.get_running_loop().call_later(PATIENCE_S, self._go_on_alone, "it is too slow")
        try:
            news = await asyncio.to_thread(self._exchange, rates, budgets)
        except Exception as error:
            # Whatever went wrong, the next round makes the same claims.
            self._go_on_alone(repr(error))
            return
        finally:
            impatience.cancel()
        self.peers.routers, self.peers.in_touch = news.routers, True
        self.rates.settle(rates, news)
        self.budgets.settle(budgets, news)

    def _go_on_alone(self, why: str) -> None:
        if self.peers.in_touch:
            log.error("Rates and budgets cannot be shared through the ledger: %s", why)
        self.peers.in_touch = False
        self.rates.wake({})
        self.budgets.wake()
