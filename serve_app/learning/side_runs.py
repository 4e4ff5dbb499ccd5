"""Work that follows a reply: running the cascade in shadow, or auditing a cheap answer."""

from random import Random
from typing import Any, NamedTuple

import msgspec

from gates.comparing import agree
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.drafts import Draft
from serve_app.cascade.flow import Result, cascade
from serve_app.cascade.model_calls import OnCall
from serve_app.cascade.planner import Plan, Situation
from serve_app.cascade.run import Run
from serve_app.cascade.stages import Stages
from serve_app.core.call import Call, Reply
from serve_app.core.receipt import Receipt, usd
from serve_app.dialects.chat.reply import write_completion
from serve_app.dialects.reading import DIALECTS
from serve_app.providers.pairs import Pair, Recorded, RecordedHint


class Findings(NamedTuple):
    receipt: Receipt
    spent_usd: float
    agreed: bool | None
    pair: str | None


def _rehearsal(served: Situation) -> Situation:
    request = msgspec.structs.replace(served.request, stream=False)
    return Situation(served.policy, request, Random(), served.evidence, is_rehearsal=True)


def _recorded(draft: Draft) -> Recorded:
    assert draft.completion is not None
    completion = write_completion(draft.completion)
    choice = completion["choices"][0]
    return Recorded(
        model=draft.model.settings.model,
        text=choice["message"].get("content") or "",
        tool_calls=choice["message"].get("tool_calls") or None,
        finish_reason=choice["finish_reason"],
        usage=completion["usage"],
    )


def _pair(run: Situation, strong: Draft, request_id: str) -> str | None:
    answered = [draft for draft in run.drafts if draft.completion]
    by_stage = {draft.call.stage: draft for draft in answered}
    if not run.policy.settings.store_content or "cheap" not in by_stage:
        return None
    cheap = _recorded(by_stage["cheap"])
    cheap.samples = [_recorded(d) for d in answered if d.call.stage == "sample" and d.call.hint is None]
    hints = []
    if (hint := by_stage.get("hint")) and hint.call.hint:
        texts = [draft.answers[0].text for draft in (hint, by_stage.get("retry", hint))]
        hints = [RecordedHint(hint.call.hint.form, hint.call.hint.share, *texts)]  # type: ignore[arg-type]
    chat = DIALECTS[run.request.dialect].request_to_chat(run.request.body)
    task: dict[str, Any] = {
        name: chat.get(name) for name in ("messages", "tools", "tool_choice", "response_format")
    }
    pair = Pair(
        id=request_id,
        tests=run.request.view.tests,
        cheap=cheap,
        strong=_recorded(strong),
        hints=hints,
        **task,
    )
    return msgspec.json.encode(pair).decode()


def _agreed(run: Situation, result: Result, strong: Draft) -> bool | None:
    # A strong answer that fails the gates is no standard to judge by.
    if strong.refused or result.outcome not in ("small", "shepherded"):
        return None
    return agree(result.draft.answers[0], strong.answers[0], run.policy.settings.audit.field)


async def shadow(stages: Stages, served: Situation, strong: Draft, of: Receipt, on_call: OnCall) -> Findings:
    """What the cascade would have done with a request that the strong model has answered."""

    async def reuse_strong_answer(call: Call, *listeners: Any) -> Reply:
        return strong.reply if call.stage == "strong" else await stages.strong(call, *listeners)

    reusing = stages._replace(strong=reuse_strong_answer)
    if strong.judgement is None:
        await Run(stages, served).gates.check(strong, "strong")
    result = await cascade(Run(reusing, run := _rehearsal(served), on_call=on_call))
    receipt = receipt_of(run, result.outcome, result.draft, of.request_id, of.trace_id)
    return Findings(
        msgspec.structs.replace(receipt, baseline_usd=of.baseline_usd),
        usd(sum(attempt.cost_usd for attempt in receipt.attempts if attempt.stage != "strong")),
        _agreed(run, result, strong),
        _pair(run, strong, of.request_id),
    )


async def audit(stages: Stages, served: Situation, result: Result, of: Receipt, on_call: OnCall) -> Findings:
    """Whether the strong model comes to the same as a cheap answer that was served."""
    run, model = _rehearsal(served), served.policy.strong
    run.plans.append(plan := Plan("strong", "audit", model, model.settings.retries))
    strong = await Run(stages, run, on_call=on_call).ask_strong(plan)
    receipt = receipt_of(
        run, result.outcome if strong.completion else "failed", strong, of.request_id, of.trace_id
    )
    if strong.completion is None:
        return Findings(receipt, receipt.cost_usd, None, None)
    agreed = _agreed(served, result, strong)
    return Findings(receipt, receipt.cost_usd, agreed, _pair(served, strong, of.request_id))


def escalation(served: Situation, strong: Draft, of: Receipt) -> Findings:
    """An escalated request has both answers already. Without these, exported pairs would all be easy."""
    return Findings(
        msgspec.structs.replace(of, attempts=(), cost_usd=0), 0, None, _pair(served, strong, of.request_id)
    )
