"""A request's answers as a line of recorded pairs, for kinds that store content."""

from collections.abc import Collection, Mapping

import msgspec

from serve_app.cascade.drafts import Draft
from serve_app.cascade.planner import Situation
from serve_app.dialects.chat.usage import write_usage
from serve_app.learning.judging import chat_view
from serve_app.providers.pairs import Pair, Recorded, RecordedHint


def recorded_from(draft: Draft, loss: int | None = None) -> Recorded:
    answer = draft.answers[0]
    return Recorded(
        model=draft.model.settings.model,
        text=answer.text,
        tool_calls=list(map(msgspec.structs.asdict, answer.tool_calls)) or None,
        finish_reason=answer.finish_reason,
        loss=loss,
        usage=write_usage(draft.reply.usage),
    )


def _hints(
    situation: Situation, tried: Collection[Draft], losses: Mapping[Draft, int | None]
) -> list[RecordedHint]:
    by_stage = {draft.call.stage: draft for draft in tried if draft.completion}
    hint, retry = by_stage.get("hint"), by_stage.get("retry")
    # Only a hint that was whole has been gated itself. Any other is no answer without its retry.
    if not (hint and hint.call.hint and (retry or hint.judgement)):
        return []
    recorded = RecordedHint(
        hint.call.hint.form,
        hint.call.hint.share,
        hint=hint.answers[0].text,
        text=(retry or hint).answers[0].text,
        loss=losses.get(retry or hint),
        model=situation.policy.cheap.settings.model,
        hint_usage=write_usage(hint.reply.usage),
        usage=write_usage(retry.reply.usage) if retry else None,
    )
    return [recorded]


def pair_line(
    situation: Situation,
    tried: Collection[Draft],
    strong: Draft,
    request_id: str,
    losses: Mapping[Draft, int | None],
    served: Draft,
) -> str | None:
    """`situation` has the pool's answers, and `tried` any hint. `losses` are those that were graded."""
    pool = [situation.asked[seat] for seat in situation.policy.pool if seat in situation.asked]
    # The one that was served comes first, since a caller's feedback will label that.
    answered = sorted((draft for draft in pool if draft.completion), key=lambda draft: draft is not served)
    if not situation.policy.settings.store_content or not answered:
        return None
    first, *others = answered
    cheap = recorded_from(first, losses.get(first))
    cheap.samples = [recorded_from(d, losses.get(d)) for d in situation.samples + others if d.completion]
    chat = chat_view(situation.request)
    pair = Pair(
        id=request_id,
        messages=chat["messages"],
        tests=situation.request.view.tests,
        cheap=cheap,
        strong=recorded_from(strong),
        hints=_hints(situation, tried, losses),
        **{name: chat.get(name) for name in ("tools", "tool_choice", "response_format")},
    )
    return msgspec.json.encode(pair).decode()
