"""Every kind, to be searched and sorted."""

from collections.abc import Callable

from serve_app.dashboard import standing
from serve_app.dashboard.paging import page_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.reports.figures import Figures
from serve_app.reports.health import Health, Problem
from serve_app.reports.sums import lacks_requests

_ORDERS: dict[str, Callable[[Figures], float]] = {
    "attention": lambda kind: 0,
    "cost": lambda kind: -kind["cost_usd"],
    "saved": lambda kind: kind["cost_usd"] - kind["baseline_usd"],
    "requests": lambda kind: -kind["requests"],
}


def by_attention(kinds: dict[str, Figures], problems: list[Problem]) -> list[tuple[str, Figures]]:
    """Those in trouble, and then the dearest. Each gains the level of its worst problem."""
    for name, kind in kinds.items():
        kind["trouble"] = min((problem.level for problem in problems if name in problem.kinds), default=None)

    def urgency(named: tuple[str, Figures]) -> tuple[object, ...]:
        kind = named[1]
        return (
            kind["trouble"] != "bad",
            kind["doing"] != "switched off",
            not kind["trouble"],
            -kind["cost_usd"],
        )

    return sorted(kinds.items(), key=urgency)


def page(visit: Visit) -> Page:
    order, word = visit.choice("sort", [*_ORDERS, "name"]), visit.query.get("q", "").casefold()
    with visit.site.store.reading() as connection:
        by_kind = {
            name: own
            for name, own in standing.sums_of_kinds(connection, visit).items()
            if word in name.casefold()
        }
        kinds = standing.judged_kinds(connection, visit, by_kind)
        listed = by_attention(kinds, standing.problems_of(visit, Health(connection, visit.period.now), kinds))
        is_partial = lacks_requests(connection, visit.period)
    listed.sort(key=lambda named: named[0] if order == "name" else _ORDERS[order](named[1]))
    return Page("kinds", "Kinds", {"listing": page_of(visit, listed), "is_partial": is_partial})
