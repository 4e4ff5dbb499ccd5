"""Between Claude's thinking budgets and reasoning efforts."""

SMALLEST_BUDGET = 1024
_BUDGETS = {"minimal": SMALLEST_BUDGET, "low": SMALLEST_BUDGET, "medium": 4096, "high": 16384}
_LARGEST_BUDGET = 24576


def budget_of(effort: str) -> int:
    return _BUDGETS.get(effort, _LARGEST_BUDGET)


def effort_of(budget_tokens: int) -> str:
    """Rounded down, so that the answer keeps the room that the caller left it."""
    return next((effort for effort in ("high", "medium") if budget_tokens >= _BUDGETS[effort]), "low")
