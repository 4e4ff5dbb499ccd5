"""Turning a provider's reply, whole or streamed, into the caller's dialect."""

import secrets
import time
from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from serve_app.core.request import DialectName, Json
from serve_app.core.usage import Usage
from serve_app.dialects.translation.blocks import (
    Block,
    Envelope,
    Step,
    StreamReader,
    StreamWriter,
    Thought,
    ToolCall,
    joined,
)
from serve_app.dialects.translation.chat import reply as chat_reply
from serve_app.dialects.translation.chat import stream as chat_stream
from serve_app.dialects.translation.messages import reply as messages_reply
from serve_app.dialects.translation.messages import stream as messages_stream
from serve_app.dialects.translation.responses import reply as responses_reply
from serve_app.dialects.translation.responses import stream as responses_stream
from serve_app.dialects.translation.stops import StopCutter
from serve_app.dialects.translation.tools import CallRestorer, Toolbox


class _WholeReplies(Protocol):
    def read_envelope(self, reply: Json, /) -> Envelope: ...
    def read_blocks(self, reply: Json, /) -> list[Block]: ...
    def write_reply(self, blocks: list[Block], envelope: Envelope, request: Json) -> Json: ...


class _Format(NamedTuple):
    whole: _WholeReplies
    reader: Callable[[], StreamReader]
    writer: Callable[[Json], StreamWriter]


_FORMATS: dict[DialectName, _Format] = {
    "chat": _Format(chat_reply, chat_stream.Reader, chat_stream.Writer),
    "messages": _Format(messages_reply, messages_stream.Reader, messages_stream.Writer),
    "responses": _Format(responses_reply, responses_stream.Reader, responses_stream.Writer),
}


class _Editor(Protocol):
    def feed(self, step: Step) -> list[Step]: ...
    def flush(self) -> list[Step]: ...


class _ThoughtsBeforeCalls:
    """Sends reasoning state only with the calls that need it, so a plain answer's first block is its text."""

    def __init__(self) -> None:
        self._held: list[Step] = []

    def feed(self, step: Step) -> list[Step]:
        if isinstance(step, Thought):
            self._held.append(step)
            return []
        if not isinstance(step, ToolCall):
            return [step]
        held, self._held = self._held, []
        return [*held, step]

    def flush(self) -> list[Step]:
        return []


def _edited(steps: list[Step], editors: list[_Editor], *, is_last: bool) -> list[Step]:
    for editor in editors:
        steps = [edited for step in steps for edited in editor.feed(step)]
        steps += editor.flush() if is_last else ()
    return steps


class ReplyTranslator:
    """For the reply to one call. Its stream and its whole form get the same ids."""

    def __init__(
        self,
        source: DialectName,
        target: DialectName,
        request: Json,
        toolbox: Toolbox,
        stops: tuple[str, ...] = (),
        input_tokens: int = 0,
    ) -> None:
        """`request` is the caller's own. `input_tokens` stands in until the provider gives its count."""
        self._source, self._target = _FORMATS[source], _FORMATS[target]
        self._request, self._toolbox, self._stops = request, toolbox, stops
        # Claude alone minds where its thoughts stand, and only in a tool loop.
        keeps_thoughts = source == "messages" and (target == "chat" or bool(toolbox.originals))
        self._defers_thoughts = source != target and not keeps_thoughts
        self._guess = Envelope(secrets.token_hex(12), "", Usage(input_tokens), created=int(time.time()))
        self._new_call_ids: list[str] = []
        self._reader, self._writer = self._source.reader(), self._target.writer(request)
        self._editors, self._cutter = self._new_editors()
        self._has_started = False

    def whole(self, reply: Json) -> Json:
        """Raises ApiError if the caller's dialect cannot express it."""
        editors, cutter = self._new_editors()
        steps = _edited([*self._source.whole.read_blocks(reply)], editors, is_last=True)
        return self._target.whole.write_reply(joined(steps), self._ending(reply, cutter), self._request)

    def events(self, event: Json) -> list[Json]:
        return self._write(_edited(self._reader.read(event), self._editors, is_last=False))

    def finish(self, reply: Json) -> list[Json]:
        """The stream's last events, given the whole of the provider's reply."""
        events = self._write(_edited(self._reader.flush(), self._editors, is_last=True))
        ending = self._ending(reply, self._cutter)
        return self._start(ending) + events + self._writer.finish(ending)

    def _new_editors(self) -> tuple[list[_Editor], StopCutter]:
        cutter = StopCutter(self._stops)
        editors: list[_Editor] = [cutter] if self._stops else []
        editors += [_ThoughtsBeforeCalls()] if self._defers_thoughts else []
        return [*editors, CallRestorer(self._toolbox, self._new_call_ids)], cutter

    def _completed(self, envelope: Envelope) -> Envelope:
        guess = self._guess
        usage = envelope.usage if envelope.usage.input_tokens else guess.usage
        reply_id = guess.id if self._has_started else envelope.id or guess.id
        return replace(envelope, id=reply_id, usage=usage, created=guess.created)

    def _ending(self, reply: Json, cutter: StopCutter) -> Envelope:
        ending = self._completed(self._source.whole.read_envelope(reply))
        if cutter.stopped_at is None:
            return ending
        return replace(ending, finish_reason="stop", stop_sequence=cutter.stopped_at)

    def _start(self, envelope: Envelope) -> list[Json]:
        if self._has_started:
            return []
        envelope = self._completed(envelope)
        self._has_started, self._guess = True, replace(self._guess, id=envelope.id)
        return self._writer.start(envelope)

    def _write(self, steps: list[Step]) -> list[Json]:
        events = self._start(self._reader.envelope or self._guess) if steps else []
        return events + [event for step in steps for event in self._writer.write(step)]
