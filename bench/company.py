"""A made-up company's twenty kinds of request, and its gateway's settings."""

from typing import Any, NamedTuple

PRICES = {"luna": (0.2, 1.2), "terra": (2, 12), "haiku": (1, 5), "opus": (5, 25)}
_CLAUDE = {"cheap": "haiku", "strong": "opus"}
_AUDITED = {"mode": "cascade", "audit": {"share": 0.1}, "max_loss": 0.05}
_NO_FIELD = ("schema", "breaks `required`")
_HEDGE = ("empty_or_hedged", "opens with a hedge")
_CUT_OFF = ("truncated", "cut off by a token limit")
_BAD_CALL = ("tool_args", "the arguments do not conform")
_BAD_SUM = ("arithmetic", "an equation does not hold")


class Job(NamedTuple):
    key: str
    weight: float
    """Its part of the traffic."""
    output_tokens: int
    refusal: tuple[str, str]
    """A gate, and its reason."""
    refused: float
    worse: float
    """The share of accepted answers that the judge finds worse."""
    settings: dict[str, Any]


JOBS = {
    "default": Job("backend", 8, 400, _HEDGE, 0.08, 0.004, {}),
    "support-reply": Job("support", 14, 350, _HEDGE, 0.07, 0.012, {"max_loss": 0.05, "store_content": True}),
    "ticket-triage": Job("support", 10, 60, _NO_FIELD, 0.03, 0.002, {}),
    "invoice-extraction": Job("billing", 9, 300, _NO_FIELD, 0.12, 0.006, _AUDITED),
    "title": Job("backend", 9, 20, _HEDGE, 0.02, 0.01, {"max_loss": 0.1, "cache": {"ttl_s": 3600}}),
    "search-rewrite": Job("search", 12, 40, _HEDGE, 0.03, 0.005, {"max_loss": 0.05, "cache": {"ttl_s": 600}}),
    "summary": Job("backend", 5, 500, _CUT_OFF, 0.08, 0.008, {"mode": "shadow", "max_loss": 0.05}),
    "coding-agent": Job("engineering", 6, 900, _BAD_CALL, 0.14, 0.01, {**_CLAUDE, "max_loss": 0.05}),
    "code-review": Job("engineering", 2, 1200, _CUT_OFF, 0.1, 0.3, {**_CLAUDE, "store_content": True}),
    "proofs": Job("research", 2, 2000, _BAD_SUM, 0.35, 0.01, {**_AUDITED, "gates": ["arithmetic"]}),
    "sql-writer": Job("analytics", 3, 250, _BAD_CALL, 0.18, 0.01, {"max_loss": 0.05}),
    "translation": Job("backend", 4, 600, _CUT_OFF, 0.04, 0.004, {"max_loss": 0.03}),
    "moderation": Job("trust", 6, 15, _NO_FIELD, 0.01, 0.001, _AUDITED),
    "contract-review": Job("legal", 0.6, 1500, _CUT_OFF, 0, 0, {**_CLAUDE, "mode": "strong"}),
    "product-copy": Job("marketing", 2, 450, _HEDGE, 0.05, 0.02, {"mode": "cascade"}),
    "email-draft": Job("marketing", 3, 300, _HEDGE, 0.06, 0.01, {"max_loss": 0.05}),
    "meeting-notes": Job("backend", 0.4, 800, _CUT_OFF, 0.1, 0.012, {}),
    "entity-tagging": Job("search", 4, 120, _NO_FIELD, 0.06, 0.003, {}),
    "forecast-notes": Job("analytics", 0.8, 700, _CUT_OFF, 0.2, 0.2, {}),
    "onboarding-chat": Job("support", 0.2, 280, _HEDGE, 0.09, 0.01, {}),
}


def company_args() -> dict[str, Any]:
    """`models` and `kinds`. Nothing listens where the models are said to be."""
    models = {
        name: {
            "api": "openai",
            "model": f"made-up-{name}",
            "base_url": "http://127.0.0.1:1",
            "price": {"input": read, "output": written},
        }
        for name, (read, written) in PRICES.items()
    }
    kinds = {name: job.settings for name, job in JOBS.items()}
    return {"models": models, "kinds": kinds | {"default": {"cheap": "luna", "strong": "terra"}}}
