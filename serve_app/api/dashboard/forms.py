"""What the dashboard's forms do. Each gives a page to show, or the address to go on to."""

import asyncio
import time
from collections.abc import Callable
from urllib.parse import parse_qsl, quote

from starlette.requests import Request

from serve_app.api.admin import in_ledger
from serve_app.api.dashboard import Dashboard
from serve_app.core.errors import ApiError, UserError, log
from serve_app.core.request import Json
from serve_app.dashboard.key_form import Fields, settings_in
from serve_app.dashboard.pages import key_settings
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.keys.managing import KeyManager

_MOST_BYTES = 2**17
_UPLOAD_S = 10
_SWITCH_ACTS_WITHIN_S = 10


async def read_form(http: Request) -> Fields:
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_S):
            async for piece in http.stream():
                body += piece
                if len(body) > _MOST_BYTES:
                    raise ApiError(413, "request_too_large", f"The form is over {_MOST_BYTES:,} bytes.")
    except TimeoutError:
        raise ApiError(408, "upload_timeout", f"The form took over {_UPLOAD_S} s to arrive.") from None
    return Fields(parse_qsl(body.decode(errors="replace")))


def way_back(visit: Visit, address: str) -> str:
    """An address below /dashboard that came from outside. Whatever it holds, it cannot lead away."""
    is_below = address.startswith(("/", "?")) and ".." not in address.partition("?")[0].lower().replace(
        "%2e", "."
    ).split("/")
    return visit.home + quote(address, safe="/?&=%+~") * is_below


class Forms:
    def __init__(self, dashboard: Dashboard) -> None:
        self._dashboard = dashboard
        self._manager = KeyManager(dashboard.settings, dashboard.ledger.store)
        self._flipping = asyncio.Lock()

    async def submit(self, visit: Visit, fields: Fields) -> Page | str:
        by = f"key:{visit.viewer.key_name}"
        match visit.path, fields.get("action"):
            case ("switch",), "on" | "off" as action:
                await self._flip(fields.getlist("kind"), by, on=action == "on")
                return way_back(visit, fields.get("next", "/switch"))
            case ("key-settings",), "save":
                return await self._save(visit, None, fields, by)
            case ("key-settings", name), "save":
                return await self._save(visit, name, fields, by)
            case ("keys", name), "rotate":
                return _secret_page(
                    await self._change(lambda: self._manager.change(name, {"rotate": True}, by))
                )
            case ("keys", name), "revoke":
                await self._change(lambda: self._manager.revoke(name, by))
                return visit.home + visit.address
        raise ApiError(400, "invalid_request", "This page has no such form.")

    async def _change(self, change: Callable[[], Json]) -> Json:
        key = await in_ledger(self._dashboard.ledger.store, change)
        await self._dashboard.keys.made.refresh()
        return key

    async def _save(self, visit: Visit, name: str | None, fields: Fields, by: str) -> Page | str:
        try:
            given = settings_in(fields)
            if name is None:
                given["name"] = fields.get("name", "").strip()
                return _secret_page(await self._change(lambda: self._manager.create(given, by)))
            await self._change(lambda: self._manager.change(name, given, by))
        except ApiError as refusal:
            return key_settings.page(visit, name, fields, refusal)
        return visit.home + visit.of("keys", name).address

    async def _flip(self, kinds: list[str], by: str, *, on: bool) -> None:
        """Returns once this Router has heard, so that the next page shows it."""
        known = self._dashboard.settings.kinds.keys()
        if not kinds or set(kinds) - known - {"*"}:
            raise ApiError(400, "invalid_request", "`kind` must be the name of a kind, or `*`.")
        async with self._flipping:
            try:
                await self._dashboard.cluster.flip_switch(kinds, on)
            except UserError as error:
                message = f"The kill switch may not have moved: {error}. Try `hintgate force-strong`."
                raise ApiError(503, "switch_unavailable", message) from None
            log.warning("%s turned the kill switch %s for %s", by, "on" if on else "off", ", ".join(kinds))
            deadline, wanted = time.monotonic() + _SWITCH_ACTS_WITHIN_S, known if "*" in kinds else kinds
            while any((kind in self._dashboard.routes.switched_off) != on for kind in wanted):
                if time.monotonic() > deadline:
                    raise ApiError(
                        504, "switch_is_late", "Serve took the change, but this Router has not heard yet."
                    )
                await asyncio.sleep(0.05)


def _secret_page(key: Json) -> Page:
    return Page("secret", f"The key for {key['name']}", {"name": key["name"], "secret": key["key"]})
