"""The answers that the judge found worse, beside the strong model's."""

import msgspec

from serve_app.dashboard.conversation import Compared, compared
from serve_app.dashboard.paging import continued, cursor_of
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.providers.pairs import Pair
from serve_app.reports.search import worse_answers

_PER_PAGE = 10
_MOST_CHARS = 4000


def _readable(visit: Visit, line: str | None, outcome: str) -> Compared | None:
    if line is None or visit.viewer.key_name is None:
        return None
    return compared(msgspec.json.decode(line, type=Pair), outcome, _MOST_CHARS, most_turns=1)


def page(visit: Visit) -> Page:
    """Unless the query names a kind, or `*`, it is of those that store content, if any does."""
    storing = [name for name, policy in visit.site.policies.items() if policy.settings.store_content]
    kind = visit.query.get("kind")
    kinds = storing if kind is None else [] if kind == "*" else [kind]
    with visit.site.store.reading() as connection:
        found = worse_answers(connection, kinds, visit.period.since, cursor_of(visit), _PER_PAGE)
    rows = [(row, _readable(visit, row.pair, row.outcome)) for row in found.rows]
    values = {"listing": continued(visit, found._replace(rows=rows)), "storing": storing}
    return Page("worse", "Worse answers", values)
