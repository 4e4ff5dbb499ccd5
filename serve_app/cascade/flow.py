"""The cascade. Served, shadowed and replayed requests all run this."""

from typing import NamedTuple

from serve_app.cascade import planner
from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner import Plan
from serve_app.cascade.run import Run
from serve_app.core.receipt import Outcome


class Result(NamedTuple):
    outcome: Outcome
    draft: Draft
    """The answer to serve or, if the outcome is `failed`, the call whose error to report."""


async def cascade(run: Run) -> Result:
    plan = await run.plan(planner.opening)
    if plan.step == "pinned":
        draft = await run.ask_alone(plan)
        return Result("pinned" if draft.completion else "failed", draft)
    if plan.is_forced or not run.situation.is_bucket_sampled:
        return await _follow(run, plan)
    bucketing = run.bucket()  # Found while the first model works, since evidence is kept by bucket.
    result = await _follow(run, plan)
    await bucketing
    return result


async def _follow(run: Run, plan: Plan) -> Result:
    if plan.step == "cheap":
        if result := await try_cheap(run):
            return result
        plan = await run.plan(planner.after_cheap)

    if plan.step == "hint":
        hinted = await run.ask_with_hint(plan)
        planner.weigh_opinions(run.situation)  # A rule may find it too risky.
        if hinted.accepted:
            is_strong_answer = hinted.call.stage == "hint" and not hinted.model.will_think(hinted.call.effort)
            return Result("large" if is_strong_answer else "shepherded", hinted)
        plan = await run.plan(planner.after_hint)

    if plan.step == "strong":
        # With the original request: a draft would anchor the strong model to the same mistake.
        strong = await run.ask_strong(plan)
        if strong.completion or strong.sent:
            return Result("large" if strong.completion else "failed", strong)
        plan = await run.plan(planner.after_outage)
        if plan.step == "cheap":
            if result := await try_cheap(run):
                return result
            plan = await run.plan(planner.after_outage)

    assert plan.draft is not None
    return Result("degraded" if plan.step == "degrade" else "failed", plan.draft)


async def try_cheap(run: Run) -> Result | None:
    """Asks the pool, a model at a time, until the opinions favour an answer or run out."""
    while plan := planner.next_opinion(run.situation):
        await run.ask_cheap(plan)
    if cheap := planner.weigh_opinions(run.situation):
        return Result("small", cheap)
    for cheap in run.situation.asked.values():
        if cheap.sent:  # The caller has its beginning, so no other model can take over.
            return Result("degraded" if planner.may_finish(run.situation, cheap) else "failed", cheap)
    return None
