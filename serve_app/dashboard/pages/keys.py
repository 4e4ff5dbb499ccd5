"""Every key, with what it spent and saved, and how much of its budget is gone."""

from collections.abc import Collection

from serve_app.core.request import Json
from serve_app.dashboard.paging import numbered, rows_wanted
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.keys.managing import KeyManager
from serve_app.ledger.limits.spend import read_spend
from serve_app.reports.spenders import ORDERS, keys_near_their_budget, top_keys


def with_budgets(visit: Visit, names: Collection[str]) -> dict[str, Json]:
    """Each key's settings, and its spend in its budget's own day or month, whatever period is on show."""
    settings, store, _ = visit.site
    keys, now = KeyManager(settings, store).described(names), visit.period.now
    with store.reading() as connection:
        spend = read_spend(connection, names, now)
    for name, key in keys.items():
        key["used_usd"] = spend[name].usd(key["budget"]["per"], now) if key["budget"] and name in spend else 0
    return keys


def page(visit: Visit) -> Page:
    settings, period = visit.site.settings, visit.period.in_days()
    word, order = visit.query.get("q", ""), visit.choice("sort", ORDERS)
    with visit.site.store.reading() as connection:
        only = keys_near_their_budget(connection, settings, period.now) if "near" in visit.query else None
        rows = top_keys(connection, settings.keys, only, period.since, word, order, rows_wanted(visit))
    values = {"listing": numbered(visit, rows), "described": with_budgets(visit, [row.name for row in rows])}
    return Page("keys", "Keys", values)
