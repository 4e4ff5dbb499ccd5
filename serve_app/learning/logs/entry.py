"""One logged request and its answer, whatever logged them."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from serve_app.core.errors import invalid
from serve_app.core.request import Json, Request
from serve_app.core.usage import Usage, count_tokens
from serve_app.dialects.base import Dialect, pick
from serve_app.dialects.chat import CHAT
from serve_app.dialects.chat.usage import read_usage
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.reading import read_request
from serve_app.dialects.responses import RESPONSES
from serve_app.learning.grading import answer_of
from serve_app.providers.pair_spellings import respelled_answer, task_as_chat
from serve_app.providers.pairs import Recorded


class UnusableError(Exception):
    """A sound row that holds no request to ask again. The message says what it is instead."""


class Place(NamedTuple):
    path: Path
    line: int


@dataclass(slots=True)
class Entry:
    place: Place
    id: Any
    request: Request
    """In Chat Completions' shape."""
    answer: Recorded
    """It may have no text, and only a model or `usage`."""
    other_answers: list[Recorded] = field(default_factory=list)
    reference: Any = None

    def usage(self, usual_output_tokens: int) -> Usage:
        """As logged, or else counted from the text."""
        usage = read_usage(self.answer.usage or {})
        output_tokens = min(usual_output_tokens, self.request.output_cap or usual_output_tokens)
        if self.answer.has_answer and not usage.output_tokens:
            answer = answer_of(self.answer)
            output_tokens = count_tokens(
                "".join([answer.text, *(call.arguments for call in answer.tool_calls)])
            )
        return msgspec.structs.replace(
            usage,
            input_tokens=usage.input_tokens or self.request.input_tokens,
            output_tokens=usage.output_tokens or output_tokens,
        )


def decoded(value: Any) -> Any:
    """Exports and spreadsheets hold objects and lists as JSON text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(value)
    return value


def body_of(prompt: Any) -> Json:
    """A prompt may be logged as a whole request, as its messages, or as what the user said."""
    match decoded(prompt):
        case {"messages": list()} as body:
            return dict(body)
        case [{"role": str()}, *_] as turns:
            return {"messages" if all("role" in turn for turn in turns) else "input": turns}
    text = prompt if isinstance(prompt, str) else msgspec.json.encode(prompt).decode()
    return {"messages": [{"role": "user", "content": text}]}


def _number(name: str, value: Any, kind: type) -> Any:
    try:
        return msgspec.convert(value, Annotated[kind, msgspec.Meta(ge=0)], strict=False)  # Refuses NaN too.
    except msgspec.ValidationError:
        raise invalid(name, f"must be a {'whole ' * (kind is int)}number") from None


def request_of(body: Json) -> Request:
    """`body` is a request to any of the three APIs, and may have other things logged beside it."""
    if "messages" not in body and pick(body, "previous_response_id", "conversation"):
        raise UnusableError("the provider holds its earlier turns")
    # Data frames and spreadsheets write a cap of 100 as 100.0 or "100".
    caps = pick(body, "max_tokens", "max_completion_tokens", "max_output_tokens")
    body = body | {name: _number(name, value, int) for name, value in caps.items()}
    body |= {name: _number(name, value, float) for name, value in pick(body, "temperature", "top_p").items()}
    tests = {"hintgate": {"tests": body["tests"]}} if isinstance(body.get("tests"), dict) else {}
    return read_request(CHAT, task_as_chat(body, with_settings=True) | tests)


def _whole_reply(dialect: Dialect, reply: Json) -> Json:
    answer = dialect.read_answers(reply)[0]
    return {
        "text": answer.text,
        "tool_calls": list(map(msgspec.structs.asdict, answer.tool_calls)),
        "finish_reason": answer.finish_reason,
        **pick(reply, "model", "usage"),
    }


def _said(reply: Any) -> Json:
    if not isinstance(reply, dict):
        return {"text": reply} if isinstance(reply, str) else {}
    match reply:
        case {"choices": [{"message": {}}, *_]}:
            return _whole_reply(CHAT, reply)
        case {"object": "response", "status": "completed" | "incomplete"}:
            return _whole_reply(RESPONSES, reply)
        case {"type": "message", "stop_reason": str()}:
            return _whole_reply(MESSAGES, reply)
        case {"role": "assistant", "function_call": dict() as call}:
            return {"tool_calls": [call]}
    return pick(reply, "content", "tool_calls") if reply.get("role") == "assistant" else {}


def recorded_of(reply: Any, model: Any, usage: Any = None) -> Recorded:
    """`reply` is any API's, or a message, or text. Its own model and usage count before those given."""
    logged = {"model": model if isinstance(model, str) else "", "usage": usage}
    said = {name: value for name, value in _said(reply).items() if value}
    return msgspec.convert(respelled_answer(logged | said, "response"), Recorded)
