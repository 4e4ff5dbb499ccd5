"""Which page is at which address below /dashboard."""

from collections.abc import Callable

from serve_app.core.errors import ApiError
from serve_app.dashboard.pages import (
    key,
    key_settings,
    keys,
    kind,
    kinds,
    models,
    overview,
    request,
    requests,
    spend,
    switch,
    worse,
)
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit

_LISTS: dict[str, Callable[[Visit], Page]] = {
    "kinds": kinds.page,
    "requests": requests.page,
    "worse": worse.page,
    "models": models.page,
    "keys": keys.page,
    "key-settings": key_settings.page,
    "spend": spend.page,
    "switch": switch.page,
    "terms": lambda _: Page("terms", "Terms"),
}
_NAMED: dict[str, Callable[[Visit, str], Page]] = {
    "kinds": kind.page,
    "requests": request.page,
    "keys": key.page,
    "key-settings": key_settings.page,
}
WITHOUT_THE_LEDGER = {("switch",), ("terms",)}


def page_at(visit: Visit) -> Page:
    match visit.path:
        case () if "request" in visit.query:
            return request.page(visit, visit.query["request"])
        case ():
            return overview.page(visit)
        case (section,) if section in _LISTS:
            return _LISTS[section](visit)
        case (section, name) if section in _NAMED:
            return _NAMED[section](visit, name)
    raise ApiError(404, "unknown_route", "There is no such page.")
