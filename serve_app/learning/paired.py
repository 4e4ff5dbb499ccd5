"""A request's answers as a line of recorded pairs, for kinds that store content."""

import msgspec

from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner import Situation
from serve_app.dialects.chat.usage import write_usage
from serve_app.learning.judging import chat_view
from serve_app.providers.pairs import Pair, Recorded, RecordedHint


def _recorded(draft: Draft) -> Recorded:
    answer = draft.answers[0]
    return Recorded(
        model=draft.model.settings.model,
        text=answer.text,
        tool_calls=list(map(msgspec.structs.asdict, answer.tool_calls)) or None,
        finish_reason=answer.finish_reason,
        usage=write_usage(draft.reply.usage),
    )


def pair_line(situation: Situation, strong: Draft, request_id: str, loss: int | None) -> str | None:
    """`loss` is that of the cheap model's own answer, if it was graded."""
    answered = [draft for draft in situation.drafts if draft.completion]
    by_stage = {draft.call.stage: draft for draft in answered}
    if not situation.policy.settings.store_content or "cheap" not in by_stage:
        return None
    cheap = _recorded(by_stage["cheap"])
    cheap.loss = loss
    cheap.samples = [_recorded(d) for d in answered if d.call.stage == "sample" and d.call.hint is None]
    hints = []
    if (hint := by_stage.get("hint")) and (choice := hint.call.hint):
        whole = by_stage.get("retry", hint).answers[0].text
        hints = [RecordedHint(choice.form, choice.share, hint.answers[0].text, whole)]
    chat = chat_view(situation.request)
    pair = Pair(
        id=request_id,
        messages=chat["messages"],
        tests=situation.request.view.tests,
        cheap=cheap,
        strong=_recorded(strong),
        hints=hints,
        **{name: chat.get(name) for name in ("tools", "tool_choice", "response_format")},
    )
    return msgspec.json.encode(pair).decode()
