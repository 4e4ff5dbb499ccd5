"""Serving `/dashboard`. Most Routers never draw a page, so its modules are imported for the first that is asked for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, NamedTuple

from starlette.requests import Request

from serve_app.api.keys import Keys
from serve_app.api.replies import Responder
from serve_app.api.routing import Routes
from serve_app.config.settings import Settings
from serve_app.ledger.shipper import Ledger

if TYPE_CHECKING:
    from serve_app.api.dashboard.serving import Server


class Cluster(NamedTuple):
    """What the dashboard needs of whatever runs the Routers."""

    session_key: bytes
    """32 random bytes, the same on every Router."""
    flip_switch: Callable[[list[str], bool], Awaitable[None]]
    """Turns the kill switch on or off for some kinds, on every Router. Raises UserError."""


class Dashboard:
    def __init__(
        self, settings: Settings, routes: Routes, keys: Keys, ledger: Ledger, cluster: Cluster
    ) -> None:
        self.settings = settings
        self.routes = routes
        self.keys = keys
        self.ledger = ledger
        self.cluster = cluster
        self._server: Server | None = None

    def _load(self) -> "Server":
        from serve_app.api.dashboard.serving import Server

        return Server(self)

    async def serve(self, http: Request, responder: Responder) -> None:
        self._server = self._server or await asyncio.to_thread(self._load)
        await self._server.serve(http, responder)


async def redirect(responder: Responder, address: str) -> None:
    responder.headers["location"] = address
    await responder.whole(303, b"", "text/plain")


async def lead_to_dashboard(http: Request, responder: Responder) -> None:
    await redirect(responder, "dashboard")
