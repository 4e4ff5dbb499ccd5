"""From a request below /dashboard to its page."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.parse import unquote, urlencode

from starlette.requests import Request

from serve_app.api.admin import in_ledger
from serve_app.api.dashboard import Dashboard, redirect
from serve_app.api.dashboard.forms import Forms, read_form, way_back
from serve_app.api.dashboard.sessions import Sessions, public_url, refuse_other_sites
from serve_app.api.origins import CONTROL
from serve_app.api.replies import Responder
from serve_app.core.errors import ApiError
from serve_app.dashboard import assets
from serve_app.dashboard.rendering import Page, render
from serve_app.dashboard.site_map import WITHOUT_THE_LEDGER, page_at
from serve_app.dashboard.visit import Router, Site, Viewer, Visit

_READERS = 2
"""Threads of their own, so that no number of open pages can keep the shipper waiting for one."""
_LONGEST_VALUE = 2000
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
}
_CHALLENGE = 'Basic realm="hintgate: any name, and an admin key as the password"'


def _is_browser(http: Request) -> bool:
    return "text/html" in http.headers.get("accept", "")


def _parts(http: Request) -> list[str]:
    """Of the path below /dashboard. A name may hold a slash, so it is split as it was sent."""
    if (rest := http.path_params.get("rest")) is None:
        return []
    sent = http.scope["raw_path"].decode("latin-1").partition("?")[0].split("/")
    tails = ([unquote(part) for part in sent[-count:]] for count in range(1, len(sent)))
    return next((tail for tail in tails if "/".join(tail) == rest), [rest])


def _check_address(visit: Visit) -> None:
    if not all(
        not CONTROL.search(text) and len(text) <= _LONGEST_VALUE
        for text in (*visit.path, *visit.query.values())
    ):
        raise ApiError(
            400, "invalid_request", "The address has a value that is too long, or has control characters."
        )


class Server:
    def __init__(self, dashboard: Dashboard) -> None:
        self._dashboard = dashboard
        self._site = Site(dashboard.settings, dashboard.ledger.store, dashboard.routes.policies)
        self._sessions = Sessions(dashboard.keys, dashboard.cluster.session_key)
        self._forms = Forms(dashboard)
        self._readers = ThreadPoolExecutor(_READERS, "dashboard")
        self._headers = _HEADERS | {"content-security-policy": assets.policy(is_file=False)}

    def _visit(self, http: Request) -> Visit:
        parts, dashboard = _parts(http), self._dashboard
        query = {
            name: value if name == "user" else value.strip()  # A user is recorded with any spaces around it.
            for name, value in http.query_params.items()
            if value.strip()
        }
        router = Router(
            public_url(http), dashboard.routes.switched_off, time.monotonic() - dashboard.ledger.synced_at
        )
        home = "../" * len(parts) + "dashboard"
        return Visit(self._site, tuple(filter(None, parts)), query, Viewer(), router, home)

    async def serve(self, http: Request, responder: Responder) -> None:
        visit = self._visit(http)
        responder.headers |= self._headers
        if len(visit.path) == 1 and (bundle := assets.bundles().get(visit.path[0])):
            responder.headers["cache-control"] = "max-age=31536000, immutable"  # Its address has its digest.
            return await responder.whole(200, bundle.text.encode(), f"{bundle.media_type}; charset=utf-8")
        visit = replace(visit, viewer=self._sessions.signed_in(http) or Viewer())
        try:
            if http.method == "POST":
                result = await self._post(visit, http, responder)
            elif http.method == "GET":
                visit, result = await self._get(visit, http, responder)
            else:
                raise ApiError(405, "method_not_allowed", "This route takes only GET or POST.")
        except ApiError as error:
            if not _is_browser(http):
                raise
            result = Page("error", "That did not work", {"error": error}, error.status)
        if isinstance(result, str):
            return await redirect(responder, result)
        page = await asyncio.to_thread(render, visit, result)
        return await responder.whole(result.status, page.encode(errors="replace"), "text/html; charset=utf-8")

    async def _get(self, visit: Visit, http: Request, responder: Responder) -> tuple[Visit, Page | str]:
        if visit.path == ("sign-in",):
            return visit, _sign_in_page(visit.query.get("next", ""))
        try:
            visit = replace(visit, viewer=self._sessions.viewer(http))
        except ApiError:
            if _is_browser(http):  # It would never let go of a password that it was asked for.
                return visit, _to_sign_in(visit, visit.address)
            responder.headers["www-authenticate"] = _CHALLENGE
            raise
        _check_address(visit)
        if visit.path in WITHOUT_THE_LEDGER:
            return visit, page_at(visit)
        return visit, await in_ledger(self._site.store, lambda: page_at(visit), self._readers)

    async def _post(self, visit: Visit, http: Request, responder: Responder) -> Page | str:
        refuse_other_sites(http)
        fields = await read_form(http)
        if visit.path == ("sign-in",):
            try:
                responder.headers["set-cookie"] = self._sessions.begin(http, fields.get("key", ""))
            except ApiError as refusal:
                return _sign_in_page(fields.get("next", ""), refusal)
            return way_back(visit, fields.get("next", ""))
        if (token := visit.viewer.form_token) is None:
            raise ApiError(401, "not_signed_in", "You are not signed in, so nothing was changed.")
        if not secrets.compare_digest(fields.get("token", "").encode(), token.encode()):
            raise ApiError(403, "stale_form", "This form is from another session, so nothing was changed.")
        if visit.path == ("sign-out",):
            responder.headers["set-cookie"] = self._sessions.end(http)
            return _to_sign_in(visit, "")
        return await self._forms.submit(visit, fields)


def _to_sign_in(visit: Visit, then: str) -> str:
    return f"{visit.home}/sign-in" + (then and f"?{urlencode({'next': then})}")


def _sign_in_page(then: str, refusal: ApiError | None = None) -> Page:
    return Page("sign_in", "Sign in", {"then": then, "refusal": refusal}, refusal.status if refusal else 200)
