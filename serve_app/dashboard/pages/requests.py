"""Searching the requests."""

import msgspec

from serve_app.core.receipt import Receipt
from serve_app.dashboard.charts import OUTCOMES
from serve_app.dashboard.paging import PER_PAGE, continued, cursor_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.reports.search import FILTERS, search


def page(visit: Visit) -> Page:
    filters = {name: visit.query[name] for name in FILTERS if name in visit.query}
    for name in filters.keys() & {"min_s", "min_usd"}:
        visit.number(name, filters[name])
    with visit.site.store.reading() as connection:
        found = search(connection, filters, visit.period.since, cursor_of(visit), PER_PAGE)
    rows = [(row, msgspec.json.decode(row.receipt, type=Receipt)) for row in found.rows]
    values = {
        "listing": continued(visit, found._replace(rows=rows)),
        "filters": filters,
        "outcomes": OUTCOMES,
        "searched_back_to": found.rest[0] if found.rest and len(rows) < PER_PAGE else None,
    }
    return Page("requests", "Requests", values)
