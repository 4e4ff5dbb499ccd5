"""Lists that are shown a page at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from serve_app.dashboard.visit import Visit
from serve_app.reports.search import Cursor, Found

PER_PAGE = 50
_MOST_PAGES = 100_000


class Listing(NamedTuple):
    rows: Sequence[Any]
    previous: str | None = None
    next: str | None = None


def rows_wanted(visit: Visit) -> range:
    """One more than are shown, which tells whether there is a next page."""
    start = (visit.whole_number("page", 1, _MOST_PAGES) - 1) * PER_PAGE
    return range(start, start + PER_PAGE + 1)


def numbered(visit: Visit, rows: Sequence[Any]) -> Listing:
    """Of the rows that were wanted."""
    page = rows_wanted(visit).start // PER_PAGE + 1
    previous = visit.again(page=page - 1) if page > 1 else None
    return Listing(rows[:PER_PAGE], previous, visit.again(page=page + 1) if len(rows) > PER_PAGE else None)


def page_of(visit: Visit, everything: Sequence[Any]) -> Listing:
    wanted = rows_wanted(visit)
    return numbered(visit, everything[wanted.start : wanted.stop])


def cursor_of(visit: Visit) -> Cursor | None:
    """Requests go on arriving, so their pages start at a request and not at a number."""
    if "before" not in visit.query:
        return None
    at, _, request_id = visit.query["before"].partition("~")
    return visit.number("before", at), request_id


def continued(visit: Visit, found: Found) -> Listing:
    older = visit.again(before="{!r}~{}".format(*found.rest)) if found.rest else None
    return Listing(found.rows, visit.again() if "before" in visit.query else None, older)
