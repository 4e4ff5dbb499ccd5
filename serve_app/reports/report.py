"""The whole report, as `hintgate report` gives it."""

from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

from serve_app.cascade.policy import policies_of
from serve_app.config.settings import Settings
from serve_app.core.receipt import usd
from serve_app.ledger.keys.changes import budgets_by_name
from serve_app.ledger.store import Store
from serve_app.ledger.totals import DAY_S, HOUR_S, KEY_REQUESTS, KEY_SPEND
from serve_app.reports import sums
from serve_app.reports.figures import kinds_of, money, next_to_move, overall
from serve_app.reports.groups import NO_VALUE, Groups, groups_by
from serve_app.reports.periods import Period

_HOURLY_UP_TO_S = 4 * DAY_S


def _over_time(connection: sql.Connection, since: float) -> list[dict[str, Any]]:
    hours = sums.spend_by_hour(connection, since)
    if not hours:
        return []
    first, last = hours[0][0], hours[-1][0]
    step = HOUR_S if last - first <= _HOURLY_UP_TO_S else DAY_S
    periods: dict[int, dict[str, float]] = {
        start: defaultdict(float) for start in range(first - first % step, last + 1, step)
    }
    for hour, label, amount in hours:
        periods[hour - hour % step][label] += amount
    layout = "%Y-%m-%d %H:00" if step == HOUR_S else "%Y-%m-%d"
    return [
        {"start": datetime.fromtimestamp(start, UTC).strftime(layout), **money(spend)}
        for start, spend in periods.items()
    ]


def _keys(settings: Settings, connection: sql.Connection, by_key: Groups, since: float) -> dict[str, Any]:
    """The groups lack what an earlier release has pruned. Then the totals tell, which takes twice as long."""
    if NO_VALUE in by_key:
        spend, requests = (sums.sums_by_key(connection, m, since) for m in (KEY_SPEND, KEY_REQUESTS))
        by_key = {
            name: {"requests": int(requests.get(name, 0)), "cost_usd": usd(spent)}
            for name, spent in sorted(spend.items(), key=lambda item: -item[1])
        }
    budgets = budgets_by_name(connection) | {
        name: key.budget and key.budget.model_dump() for name, key in settings.keys.items()
    }
    return {
        name: {"requests": key["requests"], "cost_usd": key["cost_usd"], "budget": budgets.get(name)}
        for name, key in by_key.items()
    }


def build_report(settings: Settings, store: Store, days: int | None, by: str | None = None) -> dict[str, Any]:
    """Over the last `days` UTC days, today included, or over everything. `by` is a dimension to group on."""
    period, policies = Period(DAY_S, days), policies_of(settings)
    with store.reading() as connection:
        by_kind = sums.sums_by_kind(connection, period, sums.measures_by_kind(connection))
        whole, kinds = (
            overall(sums.added_up(by_kind.values())),
            kinds_of(connection, policies, by_kind, period),
        )
        groups = {each: groups_by(connection, each, period.since, whole) for each in {"key", by or "key"}}
        return {
            "days": days,
            **whole,
            "kinds": kinds,
            "move_next": next_to_move(kinds),
            "keys": _keys(settings, connection, groups["key"], period.since),
            "over_time": _over_time(connection, period.since),
            **({"by": by, "groups": groups[by]} if by else {}),
        }
