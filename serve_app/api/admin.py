"""`/admin/keys` and `/admin/key-changes`, for admin keys."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

from starlette.requests import Request

from serve_app.api.admission import Admission
from serve_app.api.keys import Key, Keys
from serve_app.api.replies import Responder
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError, UserError, invalid
from serve_app.core.request import Json
from serve_app.ledger.keys.managing import CHANGES_PER_PAGE, KeyManager
from serve_app.ledger.store import Store, explained

Result = TypeVar("Result")


async def in_ledger(store: Store, work: Callable[[], Result], threads: Executor | None = None) -> Result:
    """Does work that waits for the database, off the event loop."""

    def opened() -> Result:
        with explained():
            store.open()
            return work()

    try:
        return await asyncio.get_running_loop().run_in_executor(threads, opened)
    except UserError:
        message = "The ledger's database cannot be reached."
        raise ApiError(503, "ledger_unavailable", message, retry_after_s=5) from None


class Admin:
    def __init__(self, settings: Settings, keys: Keys, admission: Admission, store: Store) -> None:
        self._keys = keys
        self._admission = admission
        self._store = store
        self._manager = KeyManager(settings, store)

    def _caller(self, http: Request, responder: Responder, *methods: str) -> Key:
        caller = self._keys.identify_admin(http.headers)
        responder.headers["cache-control"] = "no-store"
        if http.method not in methods:
            responder.headers["allow"] = ", ".join(methods)
            raise ApiError(405, "method_not_allowed", f"This route takes only {' or '.join(methods)}.")
        return caller

    async def _change(self, caller: Key, responder: Responder, change: Callable[[str], Json]) -> None:
        result = await in_ledger(self._store, partial(change, f"key:{caller.name}"))
        await self._keys.made.refresh()  # This Router, at least, is up to date by the reply.
        await responder.json(result)

    async def _body(self, caller: Key, http: Request) -> Json:
        with self._admission.admit(caller.name) as slot:
            return await slot.read(http)

    async def keys(self, http: Request, responder: Responder) -> None:
        caller = self._caller(http, responder, "GET", "POST")
        if http.method == "POST":
            await self._change(
                caller, responder, partial(self._manager.create, await self._body(caller, http))
            )
            return
        if (revoked := http.query_params.get("revoked", "false")) not in ("true", "false"):
            raise invalid("revoked", "must be `true` or `false`")
        listing = partial(self._manager.listing, with_revoked=revoked == "true")
        await responder.json(await in_ledger(self._store, lambda: {"keys": listing()}))

    async def key(self, http: Request, responder: Responder) -> None:
        caller, name = self._caller(http, responder, "PATCH", "DELETE"), http.path_params["name"]
        if http.method == "DELETE":
            await self._change(caller, responder, partial(self._manager.revoke, name))
        else:
            given = await self._body(caller, http)
            await self._change(caller, responder, partial(self._manager.change, name, given))

    async def key_changes(self, http: Request, responder: Responder) -> None:
        self._caller(http, responder, "GET")
        before = http.query_params.get("before")
        if before is not None and not (before.isascii() and before.isdigit() and len(before) < 16):
            raise invalid("before", "must be the `number` of a change")

        def page() -> Json:
            found = self._manager.history(http.query_params.get("name"), int(before) if before else None)
            return {"changes": found, "has_more": len(found) == CHANGES_PER_PAGE}

        await responder.json(await in_ledger(self._store, page))
