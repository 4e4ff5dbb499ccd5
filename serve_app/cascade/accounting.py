"""Adding a request's drafts up to its receipt."""

from serve_app.cascade.drafts import Draft, attempts_of
from serve_app.cascade.planner import Situation
from serve_app.core.receipt import Outcome, Receipt, usd
from serve_app.core.request import Request
from serve_app.core.usage import Usage
from serve_app.providers.endpoints import ranked
from serve_app.providers.model import Model


def _baseline_usd(strong: Model, request: Request, drafts: list[Draft], served: Draft | None) -> float:
    """What the request would have cost with no gateway in the way."""
    if served is None or served.completion is None:
        return sum(a.cost_usd for a in attempts_of(drafts) if a.model == strong.name and not a.hint)
    call, usage = served.call, served.reply.usage
    if served.model is strong and call.stage != "cheap":
        return served.reply.cost_usd
    if call.stage == "retry" and call.hint:
        # The hint's call had the prompt as the strong model would have read it.
        hint = next(draft.reply.usage for draft in drafts if draft.call.stage == "hint")
        more_tokens = usage.output_tokens - (hint.output_tokens if call.hint.form == "text" else 0)
        usage = hint + Usage(output_tokens=more_tokens)
    return ranked(strong, request)[0].prices.cost_usd(usage, served.completion.service_tier)


def receipt_of(
    situation: Situation, outcome: Outcome, served: Draft | None, request_id: str, trace_id: str
) -> Receipt:
    drafts = situation.drafts
    attempts = attempts_of(drafts)
    # A caller who names a model would have asked that model.
    direct = situation.named_model or situation.policy.strong
    return Receipt(
        request_id=request_id,
        trace_id=trace_id,
        kind=situation.policy.kind,
        bucket=situation.bucket,
        outcome=outcome,
        attempts=attempts,
        cost_usd=usd(sum(attempt.cost_usd for attempt in attempts)),
        baseline_usd=usd(_baseline_usd(direct, situation.request, drafts, served)),
        estimated=any(attempt.estimated for attempt in attempts),
        served_by=served.model.name if served else None,
        endpoint=served.call.endpoint if served else None,
        plan=situation.plans[0].reason if situation.plans else "",
        hint_decision=next((plan.hint_decision for plan in situation.plans if plan.hint_decision), None),
        risk=situation.least_risk,
    )
