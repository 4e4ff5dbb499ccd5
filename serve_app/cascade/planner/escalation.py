"""What follows an answer that is refused, or a call that fails."""

from gates.running.chain import Judgement
from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner.alternatives import Alternatives, audits_forbid
from serve_app.cascade.planner.situation import Plan, Situation

# An answer that fails one of these is of less use than one that fails any other gate.
_WORST_GATES = ("truncated", "empty_or_hedged")


def _may_degrade(situation: Situation, judgement: Judgement | None) -> bool:
    degrade = situation.policy.settings.degrade
    return judgement is not None and (degrade == "always" or (degrade == "auto" and not judgement.binding))


def settles_for(situation: Situation, judgement: Judgement) -> bool:
    """Whether a refused answer is served because the time for escalating is spent."""
    return situation.seconds_left <= 0 and _may_degrade(situation, judgement)


def may_finish(situation: Situation, streamed: Draft) -> bool:
    """Whether the rest of a live cheap answer may follow its beginning. A tool call needs the gates' leave."""
    if any(answer.tool_calls for answer in streamed.answers):
        return streamed.accepted or _may_degrade(situation, streamed.judgement)
    return streamed.completion is not None


def _says_something(draft: Draft) -> bool:
    return any(answer.text.strip() or answer.tool_calls for answer in draft.answers)


def _last_resort(situation: Situation) -> Draft | None:
    """The best refused cheap answer that may be served anyway; of equals, the latest."""

    def merit(draft: Draft) -> tuple[bool, int, float]:
        verdict = draft.judgement or Judgement()
        harm = _WORST_GATES.index(verdict.gate) if verdict.gate in _WORST_GATES else -1
        return _says_something(draft), -harm, -1 if verdict.risk is None else -verdict.risk

    servable = (
        draft
        for draft in reversed(situation.drafts)
        if draft.call.stage in ("cheap", "retry")
        and draft.completion
        and _may_degrade(situation, draft.judgement)
    )
    return max(servable, key=merit, default=None)


def out_of_time(situation: Situation) -> Plan | None:
    draft = _last_resort(situation) if situation.seconds_left <= 0 else None
    return Plan("degrade", draft=draft) if draft else None


def _cheap_is_in_reserve(situation: Situation) -> bool:
    """Whether the cheap model was passed over only to save money."""
    was_asked = any(draft.call.stage == "cheap" for draft in situation.drafts)
    return not (was_asked or situation.plans[0].is_forced or audits_forbid(situation, "small"))


def _strong(situation: Situation, hint_decision: str | None = None) -> Plan:
    """Waiting to ask again is worth it only when nothing else can answer."""
    strong, fallback = situation.policy.strong, _last_resort(situation)
    has_another_answer = _cheap_is_in_reserve(situation) or (fallback and _says_something(fallback))
    retries = 0 if has_another_answer else strong.settings.retries
    return Plan("strong", model=strong, retries=retries, hint_decision=hint_decision)


def after_cheap(situation: Situation) -> Plan:
    if plan := out_of_time(situation):
        return plan
    failed = situation.asked.get(situation.policy.cheap.name)
    if not failed or not failed.refused or (failed.failure and failed.failure.code == "stopped"):
        return _strong(situation, "not bought: the cheap model gave no whole, judged answer")
    if failed.fallback_for:
        return _strong(situation, "not bought: the cheap model is down")
    if situation.seconds_left < 2 * failed.duration_s:
        return _strong(situation, "not bought: too little time is left")
    if situation.difficulty is None and situation.is_bucket_sampled:
        return Plan("bucket")
    plan = Alternatives(situation, failed).rescue()
    return plan if plan.hint else _strong(situation, plan.hint_decision)


def after_hint(situation: Situation) -> Plan:
    return out_of_time(situation) or _strong(situation)


def after_outage(situation: Situation) -> Plan:
    """The strong model gave no answer. A worse one beats none."""
    if _cheap_is_in_reserve(situation):
        return Plan("cheap")
    if draft := _last_resort(situation):
        return Plan("degrade", draft=draft)
    return Plan("fail", draft=next(d for d in reversed(situation.drafts) if d.call.stage == "strong"))
