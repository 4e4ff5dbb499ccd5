"""When a hint is possible, and the requests that buy and use one."""

from serve_app.cascade.policy import Policy
from serve_app.core.call import Form
from serve_app.dialects.base import Json, parts_of
from serve_app.dialects.chat.request import ChatRequest, output_cap

_TEXT_FORM = (
    "\n\nA good answer to this begins as follows.\n<opening>\n{hint}\n</opening>\n"
    "Write that answer in full, from its first word, and do not mention this note."
)
_CAPS = ("max_tokens", "max_completion_tokens")


def obstacle(policy: Policy, request: ChatRequest) -> str | None:
    """Why this request can take no hint, whatever it would cost."""
    if not policy.settings.hint.enabled:
        return "hints are off for this kind"
    if request.for_gates.tools:
        return "the answer may be a tool call"
    if request.choices > 1:
        return "several choices were asked for"
    if request.body["messages"][-1]["role"] == "assistant":
        return "the caller has begun the answer"
    if policy.strong.will_think({"reasoning_effort": "none"}):
        return "the strong model cannot stop thinking"
    return None


def forms_for(policy: Policy, request: ChatRequest) -> tuple[Form, ...]:
    # Thinking and constrained decoding both start from the first token, whatever was prefilled.
    can_prefill = request.for_gates.schema is None and all(
        model.quirks.prefill and not model.will_think(request.body)
        for model in (policy.cheap, *policy.samplers)
    )
    if not can_prefill or policy.settings.hint.form == "text":
        return ("text",)
    return ("prefill",) if policy.settings.hint.form == "prefill" else ("prefill", "text")


def capped(body: Json, tokens: int) -> Json:
    return {**{name: value for name, value in body.items() if name not in _CAPS}, "max_tokens": tokens}


def retry_body(body: Json, form: Form, hint: str, hint_tokens: int) -> Json:
    *earlier, last = messages = body["messages"]
    if form == "prefill":
        if cap := output_cap(body):
            body = capped(body, max(cap - hint_tokens, 1))
        return {**body, "messages": [*messages, {"role": "assistant", "content": hint}]}
    note = _TEXT_FORM.format(hint=hint)
    if last["role"] != "user":
        return {**body, "messages": [*messages, {"role": "user", "content": note.lstrip()}]}
    # Joined to the user's turn, since some chat templates refuse two in a row.
    content = last.get("content")
    noted = content + note if isinstance(content, str) else parts_of(content) + parts_of(note)
    return {**body, "messages": [*earlier, {**last, "content": noted}]}


def _continuation(hint: str, text: str) -> str:
    """What a prefilled model added. Some servers repeat the opening and some do not."""
    repeated, opening = text.lstrip(), hint.lstrip()
    return repeated.removeprefix(opening) if repeated.startswith(opening) else text


def joined(hint: str, completion: Json) -> Json:
    """A prefilled answer, whole."""
    [choice] = completion["choices"]
    text = hint + _continuation(hint, choice["message"].get("content") or "")
    return {**completion, "choices": [{**choice, "message": {**choice["message"], "content": text}}]}
