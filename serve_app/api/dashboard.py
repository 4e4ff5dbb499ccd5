"""The report as a page, for admin keys."""

import asyncio

from starlette.requests import Request

from serve_app.api.keys import Keys
from serve_app.api.replies import Responder
from serve_app.config.settings import Settings
from serve_app.core.errors import ApiError, UserError, invalid
from serve_app.ledger.store import Store, explained

_DEFAULT_DAYS = "30"
_PAGE_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
}


def _render(settings: Settings, store: Store, days: int | None, request_id: str | None) -> str:
    # Most Routers never draw the page, and need not hold its libraries.
    from serve_app.dashboard.page import render_page

    with explained():
        return render_page(settings, store, days, request_id, served=True)


async def serve(http: Request, responder: Responder, keys: Keys, settings: Settings, store: Store) -> None:
    responder.headers["www-authenticate"] = (
        'Basic realm="hintgate: any name, and an admin key as the password"'
    )
    if not keys.identify(http.headers, browser=True).settings.admin:
        raise ApiError(403, "admin_only", "The dashboard is for keys with `admin: true`.")
    days = http.query_params.get("days", _DEFAULT_DAYS)
    if days != "all" and not (days.isascii() and days.isdigit() and len(days) < 6):
        raise invalid("days", "must be a number of days, or `all`")
    request_id = http.query_params.get("request", "").strip()[:200] or None
    try:
        page = await asyncio.to_thread(
            _render, settings, store, None if days == "all" else int(days), request_id
        )
    except UserError:
        raise ApiError(503, "ledger_unavailable", "The ledger's database cannot be reached.") from None
    responder.headers = dict(_PAGE_HEADERS)
    await responder.whole(200, page.encode(), "text/html; charset=utf-8")
