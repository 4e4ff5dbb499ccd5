"""Each kind's state, loss and feedback, under the models and gates that it has now."""

from typing import Any

import msgspec
import sqlalchemy as sql

from serve_app.cascade.policy import Policy
from serve_app.core.loss import Loss
from serve_app.learning import outlook
from serve_app.learning.loop import first_standing
from serve_app.ledger import tables
from serve_app.ledger.feedback import Feedback
from serve_app.ledger.standings import Place, StandingRow
from serve_app.reports.sums import Steps

_CHANGES_SHOWN = 50


def _changes(connection: sql.Connection, kind: str) -> list[dict[str, Any]]:
    c = tables.state_changes.c
    latest = (
        sql.select(c.at, c.state, c.reason).where(c.kind == kind).order_by(c.id.desc()).limit(_CHANGES_SHOWN)
    )
    return [dict(row) for row in connection.execute(latest).mappings()][::-1]


def quality_of(connection: sql.Connection, kind: str, policy: Policy | None) -> dict[str, Any]:
    """Whatever was not measured is None. None of it is limited to the report's period."""
    unknown = (
        "state",
        "reason",
        "loss",
        "audited_loss",
        "is_within_limit",
        "compared_share",
        "expected_saving",
    )
    found: dict[str, Any] = {
        **dict.fromkeys((*unknown, "comparisons_needed", "comparisons_usd")),
        "max_loss": policy and policy.settings.max_loss,
        "is_unmeasured": False,
        "hints_tried": [],
        "changes": _changes(connection, kind),
    }
    if policy is None or not policy.is_watched:
        return found
    standing = StandingRow(connection, Place(kind, policy.terms)).read() or first_standing(policy.settings)
    loss = standing.loss
    found |= {
        "loss": loss.summary(),
        "is_unmeasured": standing.is_unmeasured,
        "compared_share": standing.share,
        "hints_tried": outlook.hints_tried(standing),
    }
    if (is_within := loss.is_surely_within(standing.max_loss)) or loss.is_surely_over(standing.max_loss):
        found["is_within_limit"] = is_within
    if policy.settings.mode != "shadow":
        found |= {"state": standing.state, "reason": standing.reason, **outlook.still_to_prove(standing)}
    if standing.live:
        saving = outlook.saving_of(standing, standing.live, policy.settings.audit_share)
        found |= {"audited_loss": standing.measured.summary(), "expected_saving": saving}
    return found


def loss_by_step(connection: sql.Connection, policy: Policy, steps: Steps) -> list[Loss | None]:
    """As the gateway knew it at the end of each step. None until these models and gates were first measured."""
    table = tables.loss_history
    c, here, since = table.c, Place(policy.kind, policy.terms).within(table), steps.starts.start
    last_of_each = (
        sql.select(sql.func.max(c.start)).where(here, c.start >= since).group_by(steps.start_of(c.start))
    )
    within = (
        sql.select(c.start, c.loss).where(here, c.start.in_(last_of_each.correlate(None))).order_by(c.start)
    )
    by_step = {(start - since) // steps.step_s: loss for start, loss in connection.execute(within)}
    latest = connection.scalar(
        sql.select(c.loss).where(here, c.start < since).order_by(c.start.desc()).limit(1)
    )
    stored = [latest := by_step.get(step, latest) for step in range(len(steps.starts))]
    return [msgspec.json.decode(loss, type=Loss) if loss else None for loss in stored]


def side_by_side(sides: dict[str, Feedback] | None) -> dict[str, dict[str, int]] | None:
    return {side: feedback._asdict() for side, feedback in sides.items()} if sides else None
