"""How each model and endpoint is answering."""

from serve_app.dashboard import charts
from serve_app.dashboard.paging import page_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.totals import MINUTE_S
from serve_app.reports import sums
from serve_app.reports.calls import MEASURES, calls_by_place
from serve_app.reports.health import RECENT_MINUTES
from serve_app.reports.periods import Period


def page(visit: Visit) -> Page:
    period = visit.period
    with visit.site.store.reading() as connection:
        whole, recent = (
            calls_by_place(sums.added_up(sums.sums_by_kind(connection, each, MEASURES).values()))
            for each in (period, Period(MINUTE_S, RECENT_MINUTES, period.now))
        )
        steps = sums.steps_of(connection, period)
        by_step = sums.sums_by_step(connection, steps, ("calls", "outages"))
        is_partial = sums.lacks_requests(connection, period)
    places = sorted(whole, key=lambda p: (-(recent[p].failed if p in recent else 0), -whole[p].cost_usd))
    failing = sorted(
        (place for place in places if whole[place].failed), key=lambda place: -whole[place].failed
    )
    values = {
        "listing": page_of(visit, [(place, whole[place], recent.get(place)) for place in places]),
        "outages": charts.outages(steps, by_step, failing) if failing else None,
        "recent_minutes": RECENT_MINUTES,
        "is_partial": is_partial,
    }
    return Page("models", "Models", values)
