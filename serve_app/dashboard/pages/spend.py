"""Spend and savings by tag, user or session."""

from itertools import islice

from serve_app.dashboard.paging import numbered, rows_wanted
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger import tables
from serve_app.ledger.totals import SPEND
from serve_app.reports import sums
from serve_app.reports.figures import overall
from serve_app.reports.spenders import ORDERS, all_groups, top_groups

_MOST_TAGS = 200
"""Offered in the list. Callers make up their own, and any other can still be given in the address."""


def page(visit: Visit) -> Page:
    period, word, order = visit.period.in_days(), visit.query.get("q", ""), visit.choice("sort", ORDERS)
    with visit.site.store.reading() as connection:
        dimensions = islice(sums.distinct(connection, tables.group_totals.c.dimension), _MOST_TAGS)
        choices = [*(each for each in dimensions if each.startswith("tag:")), "user", "session"]
        by = visit.query.get("by", choices[0])
        values = {
            "by": by,
            "choices": list(dict.fromkeys([*choices, by])),
            "listing": numbered(
                visit, top_groups(connection, by, period.since, word, order, rows_wanted(visit))
            ),
            "named": all_groups(connection, by, period.since),
            "whole": overall(
                sums.added_up(sums.sums_by_kind(connection, period, (SPEND, "outcome")).values())
            ),
        }
    return Page("spend", "Spend", values)
