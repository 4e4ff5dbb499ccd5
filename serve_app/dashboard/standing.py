"""What several pages show alike: each kind's figures and verdict, and what is wrong now."""

import sqlalchemy as sql

from serve_app.dashboard.visit import Visit
from serve_app.ledger.totals import SPEND, UNDER
from serve_app.reports.figures import Figures, kinds_of
from serve_app.reports.health import RECENT_MINUTES, Health, Problem
from serve_app.reports.sums import Sums, no_sums, sums_by_kind
from serve_app.reports.verdicts import lately_disagreeing, serves_cheap_answers, verdict_on
from serve_app.reports.wording import some

_STATE_OF_MODE = {"shadow": "in shadow", "strong": "strong only"}
_BEHIND_S = 30


def sums_of_kinds(connection: sql.Connection, visit: Visit) -> dict[str, Sums]:
    """Enough for a list of kinds. Those without traffic are in it too."""
    policies = visit.site.policies
    in_shadow = {policy.fingerprint for policy in policies.values() if policy.settings.mode == "shadow"}
    of_shadows = (f"shadow_{name}{UNDER}{each}" for each in in_shadow for name in ("cost", "cascade"))
    by_kind = sums_by_kind(connection, visit.period, (SPEND, "outcome", "cascade", *of_shadows))
    return {name: no_sums() for name in policies} | by_kind


def judged_kinds(connection: sql.Connection, visit: Visit, by_kind: dict[str, Sums]) -> dict[str, Figures]:
    policies = {name: policy for name, policy in visit.site.policies.items() if name in by_kind}
    kinds = kinds_of(connection, policies, by_kind, visit.period, lately_disagreeing(connection, policies))
    for name, kind in kinds.items():
        is_off = name in visit.switched_off
        kind["verdict"] = verdict_on(kind)
        kind["is_cheap"] = serves_cheap_answers(kind) and not is_off
        kind["doing"] = (
            "switched off" if is_off else kind["state"] or _STATE_OF_MODE.get(kind["mode"], kind["mode"])
        )
    return kinds


def problems_of(visit: Visit, health: Health, kinds: dict[str, Figures]) -> list[Problem]:
    problems = health.problems(kinds)
    if visit.router is None:
        # A file cannot ask a Router about the switch, but the requests tell.
        if forced := tuple(name for name, sums in health.recent.by_kind.items() if sums["switched_off"]):
            detail = f"It sent requests of {some(forced)} to the strong model in the last {RECENT_MINUTES} minutes."
            problems.append(Problem("warn", "The kill switch was on", detail, forced))
    elif (lag_s := visit.router.ledger_lag_s) > _BEHIND_S:
        detail = (
            f"This Router last wrote to it {lag_s:,.0f} s ago, so every figure lacks the newest requests."
        )
        problems.insert(0, Problem("bad", "The ledger is behind", detail, page=""))
    return problems
