"""Making the changes that a call asks for: a cap, a temperature, a hint."""

from serve_app.core.call import Call
from serve_app.core.errors import blaming_the_request
from serve_app.core.request import Json
from serve_app.dialects.base import parts_of
from serve_app.dialects.chat.request import output_cap
from serve_app.dialects.reading import DIALECTS

_TEXT_FORM = (
    "\n\nA good answer to this begins as follows.\n<opening>\n{hint}\n</opening>\n"
    "Write that answer in full, from its first word, and do not mention this note."
)


def _with_hint(messages: list[Json], hint: str, *, prefilled: bool) -> list[Json]:
    if prefilled:
        return [*messages, {"role": "assistant", "content": hint}]
    *earlier, last = messages
    note = _TEXT_FORM.format(hint=hint)
    if last["role"] != "user":
        return [*messages, {"role": "user", "content": note.lstrip()}]
    # Joined to the user's turn, since some chat templates refuse two in a row.
    content = last.get("content")
    noted = content + note if isinstance(content, str) else parts_of(content) + parts_of(note)
    return [*earlier, {**last, "content": noted}]


def chat_body(call: Call) -> Json:
    with blaming_the_request():
        body = dict(DIALECTS[call.dialect].request_to_chat(call.body))
    if call.output_cap != output_cap(body):
        body |= {"max_tokens": call.output_cap, "max_completion_tokens": None}
    if call.temperature is not None:
        body["temperature"] = call.temperature
    if call.opening is not None:
        body["messages"] = _with_hint(body["messages"], call.opening, prefilled=call.prefilled)
    return body | {"n": call.choices, "stream": call.stream}
