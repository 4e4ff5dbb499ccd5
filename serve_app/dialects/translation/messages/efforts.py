"""Between Claude's thinking budgets and reasoning efforts."""

from serve_app.core.request import Json

THINKING_OFF = ("disabled", "between_tools")
SMALLEST_BUDGET = 1024
_BUDGETS = {"minimal": SMALLEST_BUDGET, "low": SMALLEST_BUDGET, "medium": 4096, "high": 16384}
_LARGEST_BUDGET = 24576


def budget_of(effort: str) -> int:
    return _BUDGETS.get(effort, _LARGEST_BUDGET)


def effort_of(budget_tokens: int) -> str:
    """Rounded down, so that the answer keeps the room that the caller left it."""
    return next((effort for effort in ("high", "medium") if budget_tokens >= _BUDGETS[effort]), "low")


def effort_asked(request: Json) -> str | None:
    """How hard a Messages request asks the model to think, in OpenAI's words."""
    thinking = request.get("thinking") or {}
    if thinking.get("type") in THINKING_OFF:
        return "none"
    if budget := thinking.get("budget_tokens"):
        return effort_of(budget)
    for holder in (*reversed(request["messages"]), request):  # A system turn may set a new effort.
        if (config := holder.get("output_config")) and config.get("effort"):
            return str(config["effort"])
    return "medium" if thinking else None
