"""When a hint is possible, and in which forms."""

from serve_app.cascade.policy import Policy
from serve_app.core.call import Form
from serve_app.core.request import Request


def obstacle(policy: Policy, request: Request, answer_tokens: float) -> str | None:
    """Why this request can take no hint, whatever it would cost."""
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
    if policy.strong.will_think("none"):
        return "the strong model cannot stop thinking"
    if answer_tokens < policy.settings.hint.min_answer_tokens:
        return "the answer is too short to matter"
    return None


def forms_for(policy: Policy, request: Request) -> tuple[Form, ...]:
    """Best first."""
    # Thinking and constrained decoding both start from the first token, whatever was prefilled.
    can_prefill = request.view.schema is None and all(
        model.quirks.prefill and not model.will_think(request.effort)
        for model in (policy.cheap, *policy.samplers)
    )
    if not can_prefill or policy.settings.hint.form == "text":
        return ("text",)
    return ("prefill",) if policy.settings.hint.form == "prefill" else ("prefill", "text")
