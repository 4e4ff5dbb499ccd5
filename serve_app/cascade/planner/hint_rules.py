"""When a hint is possible, and in which forms."""

from serve_app.cascade.policy import Policy
from serve_app.core.call import Form
from serve_app.core.request import Request

PLAN_THINKING_TOKENS = 4096
"""What a model that must think may spend on that, before it writes a plan."""


def obstacle(policy: Policy, request: Request, answer_tokens: float) -> str | None:
    """Why this request can take no hint, whatever its form and cost."""
    if not policy.settings.hint.enabled:
        return "hints are off for this kind"
    if lack := policy.cheap.lacks(request):
        return f"the first cheap model {lack}"
    if request.view.tools:
        return "the answer may be a tool call"
    if request.choices > 1:
        return "several choices were asked for"
    if request.begins_answer:
        return "the caller has begun the answer"
    if answer_tokens < policy.settings.hint.min_answer_tokens:
        return "the answer is too short to matter"
    return None


def forms_for(policy: Policy, request: Request) -> tuple[Form, ...]:
    """Best first. A model that cannot stop thinking has no opening to sell, and can only plan."""
    asked = policy.settings.hint.form
    plan: tuple[Form, ...] = ("plan",) if asked in ("auto", "plan") else ()
    if asked == "plan" or policy.strong.will_think("none"):
        return plan
    # Thinking and constrained decoding both start from the first token, whatever was prefilled.
    can_prefill = request.view.schema is None and all(
        model.quirks.prefill and not model.will_think(request.effort)
        for model in (policy.cheap, *policy.samplers)
    )
    if not can_prefill or asked == "text":
        return ("text", *plan)
    return ("prefill",) if asked == "prefill" else ("prefill", "text", "plan")


def output_cap(policy: Policy, hint_tokens: int) -> int:
    return hint_tokens + PLAN_THINKING_TOKENS * policy.strong.will_think("none")
