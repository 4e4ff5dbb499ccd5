"""What would make a kind save more. Each amount is a sum over the period, and none is a forecast."""

from collections.abc import Iterator
from typing import NamedTuple

from serve_app.cascade.policy import Policy
from serve_app.reports.figures import Figures
from serve_app.reports.verdicts import serves_cheap_answers
from serve_app.reports.wording import dollars, percent

_WORTH_TELLING = 0.05
"""Of the kind's spend."""


class Advice(NamedTuple):
    title: str
    detail: str
    """Settings and commands stand between backticks."""


def _by_state(kind: Figures) -> Iterator[Advice]:
    if kind["mode"] == "strong":
        yield Advice(
            "Find out whether it needs the strong model",
            "`mode: shadow` measures the cheap model on this traffic, while callers still get the strong one.",
        )
    elif kind["mode"] == "shadow" and (shadow := kind["shadow"]) and not shadow["holding_back"]:
        yield Advice(
            "Let it serve cheap answers",
            f"Its loss is within the limit, and `mode: cascade` would have saved {dollars(shadow['would_save_usd'])}.",
        )
    elif kind["state"] == "proving":
        yield Advice(
            "Let the proof finish, or shorten it",
            f"It saves nothing until then. A `max_loss` wider than {percent(kind['max_loss'])} takes fewer "
            "comparisons to prove, but changing it starts the proof again.",
        )
    elif not kind["is_unmeasured"] and (kind["state"] == "resting" or kind["is_within_limit"] is False):
        yield Advice(
            "Try another cheap model",
            "This one is not good enough here, or saves too little. `hintgate trial` tries others on your "
            "own requests. A gate that checks correctness, or a wider `max_loss`, could also let it through.",
        )


def _by_spend(kind: Figures, uses: dict[str, float], policy: Policy) -> Iterator[Advice]:
    least_usd = _WORTH_TELLING * kind["cost_usd"]
    escalation, break_even = kind["escalation"], kind["break_even_escalation_rate"]
    if escalation and break_even is not None and escalation["interval"][0] > break_even:
        yield Advice(
            "Stop asking the cheap model first",
            f"{percent(escalation['rate'])} of requests escalate, and it pays only below "
            f"{percent(max(break_even, 0))}. `mode: strong` would cost less.",
        )
    second_tries_usd = uses.get("escalated", 0) + uses.get("hints", 0)
    if serves_cheap_answers(kind) and kind["gate_reasons"] and second_tries_usd > least_usd:
        reason, count = next(iter(kind["gate_reasons"].items()))
        yield Advice(
            "Cure the commonest refusal",
            f"Escalations cost {dollars(second_tries_usd)}, and {count / sum(kind['gate_reasons'].values()):.0%} "
            f"of refusals were `{reason.replace('`', '')}`. "
            "A clearer prompt, or a second model under `cheap`, may avoid them.",
        )
    if kind["judge_usd"] > least_usd and policy.judge is policy.strong:
        yield Advice(
            "Use a cheaper judge",
            f"Verdicts by {policy.judge.name} cost {dollars(kind['judge_usd'])}. "
            "Naming another model as `judge` starts the measuring again.",
        )
    if kind["mode"] == "cascade" and kind["is_within_limit"] and kind["audit_usd"] > least_usd:
        yield Advice(
            "Audit fewer requests",
            f"Audits cost {dollars(kind['audit_usd'])}. With an `audit.share` below "
            f"{percent(policy.settings.audit_share)}, a slip in quality takes longer to show.",
        )
    if uses.get("pinned", 0) > least_usd:
        yield Advice(
            "Send named models through the cascade",
            f"{dollars(uses['pinned'])} went on requests that were pinned to one model. "
            "`aliases` can point the name that callers send at this kind.",
        )


def advice_for(kind: Figures, uses: dict[str, float], policy: Policy) -> list[Advice]:
    """`uses` is the kind's spend by what it bought."""
    return [*_by_state(kind), *_by_spend(kind, uses, policy)]
