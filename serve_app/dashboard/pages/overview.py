"""The first screen: whether anything is wrong now, what was saved, and whether quality is holding."""

from collections import Counter
from collections.abc import Iterator

import sqlalchemy as sql

from serve_app.dashboard import charts, standing
from serve_app.dashboard.pages.kinds import by_attention
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.totals import MINUTE_S, SPEND
from serve_app.reports import sums
from serve_app.reports.figures import next_to_move, overall
from serve_app.reports.health import Health, Problem
from serve_app.reports.periods import Period
from serve_app.reports.spenders import NEARLY_SPENT, keys_near_their_budget
from serve_app.reports.verdicts import step_back
from serve_app.reports.wording import some

_KINDS_SHOWN = 8


def _budgets(connection: sql.Connection, visit: Visit) -> Iterator[Problem]:
    if names := keys_near_their_budget(connection, visit.site.settings, visit.period.now):
        detail = (
            f"Over {NEARLY_SPENT:.0%} is spent for {some(names)}. A key's requests are refused at its limit."
        )
        yield Problem("warn", "Budgets are running out", detail, page="keys", query={"near": "budget"})


def page(visit: Visit) -> Page:
    period = visit.period
    with visit.site.store.reading() as connection:
        by_kind = standing.sums_of_kinds(connection, visit)
        kinds, health = standing.judged_kinds(connection, visit, by_kind), Health(connection, period.now)
        problems = [*standing.problems_of(visit, health, kinds), *_budgets(connection, visit)]
        steps = sums.steps_of(connection, period)
        minutes = sums.steps_of(connection, Period(MINUTE_S, 60, period.now))
        listed, whole = by_attention(kinds, problems), sums.added_up(by_kind.values())
        values = {
            "whole": overall(whole),
            "outcomes": whole["outcome"],
            "recent": health.recent.whole["outcome"],
            "problems": problems,
            "kinds": listed[:_KINDS_SHOWN] if visit.router else listed,
            "kind_count": len(kinds),
            "verdicts": Counter(kind["verdict"] for kind in kinds.values() if kind["is_cheap"]),
            "stepped_back": sum(
                kind["verdict"] == "over" and bool(step_back(kind, period.now)) for kind in kinds.values()
            ),
            "move_next": (name := next_to_move(kinds)) and (name, kinds[name]["shadow"]["would_save_usd"]),
            "spend": charts.spend(steps, sums.sums_by_step(connection, steps, [SPEND])),
            "last_hour": charts.outcomes(minutes, sums.sums_by_step(connection, minutes, ["outcome"])),
            "is_new": sums.first_hour(connection) is None,
            "is_partial": sums.lacks_requests(connection, period),
        }
    return Page("overview", "Overview", values)
