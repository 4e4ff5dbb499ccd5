"""What a page is drawn from: the gateway, who is looking, and what they asked for."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote, urlencode

from serve_app.cascade.policy import Policy
from serve_app.config.settings import Settings
from serve_app.core.errors import invalid
from serve_app.ledger.store import Store
from serve_app.ledger.totals import DAY_S, HOUR_S, KEPT_S, MINUTE_S
from serve_app.reports.periods import Period

_DEFAULT_DAYS = 30
_UNITS = {
    "minutes": (MINUTE_S, KEPT_S[MINUTE_S] // MINUTE_S),
    "hours": (HOUR_S, KEPT_S[HOUR_S] // HOUR_S),
    "days": (DAY_S, 99_999),
}
"""Each parameter that sets the period, with its step and its highest value."""


class Site(NamedTuple):
    settings: Settings
    store: Store
    policies: Mapping[str, Policy]


class Viewer(NamedTuple):
    key_name: str | None = None
    """None for a visitor to a gateway that has no keys, who may read figures but no stored content."""
    form_token: str | None = None
    """Only one who has signed in has it, and so only they can change anything."""


class Router(NamedTuple):
    """What the Router that serves the page knows without the ledger."""

    url: str
    switched_off: frozenset[str]
    ledger_lag_s: float


@dataclass(frozen=True)
class Visit:
    site: Site
    path: tuple[str, ...] = ()
    """Below /dashboard: a page, and perhaps the name of what it shows."""
    query: Mapping[str, str] = field(default_factory=dict)
    viewer: Viewer = field(default_factory=Viewer)
    router: Router | None = None
    """None for a page in a file."""
    home: str = ""
    """The way from this page to /dashboard. It is relative, so it holds behind any proxy or prefix."""

    @property
    def switched_off(self) -> frozenset[str]:
        return self.router.switched_off if self.router else frozenset()

    @cached_property
    def period(self) -> Period:
        unit = next((unit for unit in _UNITS if unit in self.query), None)
        if unit is None or (unit, self.query[unit]) == ("days", "all"):
            return Period(DAY_S, None if unit else _DEFAULT_DAYS)
        step_s, most = _UNITS[unit]
        count = self.whole_number(unit, 1, most)
        if step_s == HOUR_S and count * HOUR_S <= KEPT_S[MINUTE_S]:
            return Period(MINUTE_S, count * HOUR_S // MINUTE_S)
        return Period(step_s, count)

    def whole_number(self, name: str, least: int, most: int) -> int:
        text = self.query.get(name, str(least))
        if not (text.isascii() and text.isdigit() and len(text) < 20 and least <= int(text) <= most):
            raise invalid(name, f"must be a whole number from {least} to {most:,}")
        return int(text)

    def number(self, name: str, text: str) -> float:
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            pass
        raise invalid(name, "must be a number")

    def choice(self, name: str, choices: Collection[str]) -> str:
        """The first, unless the query says."""
        if (chosen := self.query.get(name, next(iter(choices)))) not in choices:
            raise invalid(name, f"must be one of {', '.join(choices)}")
        return chosen

    @property
    def period_query(self) -> dict[str, str]:
        return {unit: self.query[unit] for unit in _UNITS if unit in self.query}

    def link(self, /, *path: str, **query: object) -> str | None:
        """To another page, over the same period unless `query` gives one. In a file, only kinds have a place."""
        if self.router is None:
            return f"#kind-{quote(path[1])}" if len(path) == 2 and path[0] == "kinds" else None
        period = {} if query.keys() & _UNITS else self.period_query
        return self.home + _address(path, {**query, **period})

    def again(self, /, **changes: object) -> str | None:
        """To this page with some of its query changed, from the start of its list."""
        dropped = {"page", "before", *(_UNITS if changes.keys() & _UNITS else ())}
        kept = {name: value for name, value in self.query.items() if name not in dropped}
        return self.link(*self.path, **kept | changes)

    def trace_link(self, trace_id: str) -> str:
        return f"{self.site.settings.jaeger_url.rstrip('/')}/trace/{quote(trace_id)}"

    @property
    def address(self) -> str:
        """This page's, below /dashboard."""
        return _address(self.path, self.query)

    def of(self, *path: str) -> "Visit":
        return replace(self, path=path)


def _address(path: Collection[str], query: Mapping[str, object]) -> str:
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return "".join(f"/{quote(part, safe='')}" for part in path) + (given and f"?{given}")
