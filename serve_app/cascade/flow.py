"""The cascade. Served, shadowed and replayed requests all run this."""

from typing import NamedTuple

from serve_app.cascade.calling import Draft
from serve_app.cascade.planner import Plan
from serve_app.cascade.run import Run
from serve_app.core.receipt import Outcome
from serve_app.providers.model import Model


class Result(NamedTuple):
    outcome: Outcome
    draft: Draft
    """The answer to serve or, if the outcome is `failed`, the call whose error to report."""


async def cascade(run: Run, forced_by: str | None = None) -> Result:
    run.start_bucketing()
    plan = Plan("strong", f"forced by {forced_by}") if forced_by else await run.plan_opening()
    run.plan_reason = plan.reason
    result = await _follow(run, plan)
    await run.bucketed()
    return result


async def _follow(run: Run, plan: Plan) -> Result:
    if plan.step == "cheap":
        cheap = await run.ask_cheap()
        if result := _settled_by(cheap):
            return result
        if run.out_of_time and run.last_resort():
            return Result("degraded", cheap)
        plan = await run.plan_rescue(cheap)

    if plan.hint:
        hinted = await run.ask_with_hint(plan.hint)
        if hinted.accepted:
            whole_strong_answer = hinted.stage == "hint" and not hinted.model.will_think(run.request.body)
            return Result("large" if whole_strong_answer else "shepherded", hinted)
        if run.out_of_time and (last_resort := run.last_resort()):
            return Result("degraded", last_resort)

    # With the original request: a draft would anchor the strong model to the same mistake.
    strong = await run.ask_strong()
    if strong.completion:
        return Result("large", strong)
    return Result("failed", strong) if strong.sent else await _without_strong(run, strong)


def _settled_by(cheap: Draft) -> Result | None:
    if cheap.accepted:
        return Result("small", cheap)
    if cheap.sent:  # Too late to take back.
        return Result("degraded" if cheap.completion else "failed", cheap)
    return None


async def _without_strong(run: Run, failed: Draft) -> Result:
    if run.cheap_in_reserve and (result := _settled_by(await run.ask_cheap())):
        return result
    if last_resort := run.last_resort():
        return Result("degraded", last_resort)
    return Result("failed", failed)


async def pinned(run: Run, model: Model) -> Result:
    """One model alone, with no gates."""
    run.plan_reason = "pinned to one model"
    draft = await run.ask_until_answered("pinned", model)
    return Result("pinned" if draft.completion else "failed", draft)
