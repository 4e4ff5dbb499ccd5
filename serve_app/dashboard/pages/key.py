"""One key: its spend and saving, its settings and their history."""

from serve_app.core.errors import ApiError
from serve_app.dashboard import charts
from serve_app.dashboard.pages.keys import with_budgets
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.keys.managing import KeyManager
from serve_app.ledger.limits.spend import has_ever_spent
from serve_app.reports.spenders import days_of, spend_by_kind

_CHANGES_SHOWN = 20


def page(visit: Visit, name: str) -> Page:
    settings, store, _ = visit.site
    period, key = visit.period.in_days(), with_budgets(visit, [name]).get(name)
    with store.reading() as connection:
        if key is None and not has_ever_spent(connection, name):
            raise ApiError(404, "key_not_found", f"There is no key named `{name[:100]}`.")
        steps, days = days_of(connection, "key", name, period.since, period.now)
        by_kind = spend_by_kind(connection, name, period.since)
    history = KeyManager(settings, store).history(name)
    values = {
        "name": name,
        "key": key,
        "whole": {
            sum_: sum(getattr(day, sum_) for day in days) for sum_ in ("requests", "cost_usd", "baseline_usd")
        },
        "spend": charts.spender(steps, days),
        "by_kind": sorted(by_kind.items(), key=lambda item: -item[1]),
        "history": history[:_CHANGES_SHOWN],
        "has_more_history": len(history) > _CHANGES_SHOWN,
    }
    return Page("key", name, values)
