"""One kind: its state and why, its loss against the limit, where its money goes, and what would save more."""

from serve_app.core.errors import ApiError
from serve_app.dashboard import charts, standing
from serve_app.dashboard.rendering import Page
from serve_app.dashboard.visit import Visit
from serve_app.ledger.totals import SPEND, UNDER
from serve_app.reports import sums
from serve_app.reports.advice import advice_for
from serve_app.reports.figures import Figures
from serve_app.reports.health import Health
from serve_app.reports.quality import loss_by_step

# Each part of a kind's spend: its words, a term that explains them, and its colour.
_PARTS = {
    "cheap": ("Cheap answers, served", None, "small"),
    "refused": ("Cheap answers, not served", "gate", "degraded"),
    "hints": ("Hints and second tries", "shepherded", "shepherded"),
    "escalated": ("Strong answers, escalated", "escalated", "large"),
    "strong": ("Strong answers, at once", None, "large"),
    "pinned": ("Pinned to one model", "pinned", "pinned"),
    "earlier": ("Answers that an earlier release recorded", None, "pinned"),
    "shadow": ("Shadows", "shadow", "checking"),
    "audit": ("Audits", "audit", "checking"),
    "judge": ("The judge", "judge", "checking"),
}
_FLOAT_NOISE = 1e-6


def _where_money_goes(kind: Figures, uses: dict[str, float]) -> list[tuple[str, str | None, str, float]]:
    """The largest part first. They add up to the kind's spend."""
    checks = {purpose: kind[f"{purpose}_usd"] for purpose in ("shadow", "audit", "judge")}
    amounts = uses | checks | {"earlier": kind["served_usd"] - sum(uses.values())}
    largest_first = sorted(amounts.items(), key=lambda item: -item[1])
    return [
        (*_PARTS[part], amount) for part, amount in largest_first if amount > _FLOAT_NOISE * kind["cost_usd"]
    ]


def page(visit: Visit, name: str) -> Page:
    period, policy = visit.period, visit.site.policies.get(name)
    with visit.site.store.reading() as connection:
        by_kind = sums.sums_by_kind(connection, period, sums.measures_by_kind(connection), name)
        if policy is None and name not in by_kind:
            raise ApiError(404, "kind_not_found", f"There is no kind named `{name[:100]}`.")
        own = by_kind[name]
        earlier = {measure.partition(UNDER)[2] for measure in own} - {"", policy and policy.fingerprint}
        kinds = standing.judged_kinds(connection, visit, by_kind)
        problems = standing.problems_of(visit, Health(connection, period.now), kinds)
        steps, kind = sums.steps_of(connection, period), kinds[name]
        by_step = sums.sums_by_step(connection, steps, (SPEND, "outcome", "cascade"), name)
        losses = loss_by_step(connection, policy, steps) if policy and policy.is_watched else []
        is_partial = sums.lacks_requests(connection, period)
    values = {
        "name": name,
        "kind": kind,
        "policy": policy,
        "problems": [problem for problem in problems if name in problem.kinds or not problem.kinds],
        "advice": advice_for(kind, own["use"], policy) if policy else [],
        "uses": _where_money_goes(kind, own["use"]),
        "switched_requests": own["switched_off"].get("requests", 0),
        "has_earlier_findings": bool(earlier and policy),
        "is_partial": is_partial,
        "spend": charts.spend(steps, by_step),
        "outcomes": charts.outcomes(steps, by_step),
        "escalations": charts.escalations(steps, by_step, kind["break_even_escalation_rate"]),
        "loss": charts.loss(steps, losses, kind["max_loss"])
        if any(each and each.count for each in losses)
        else None,
    }
    return Page("kind", name, values)
