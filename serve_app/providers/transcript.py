"""Following one reply as it arrives."""

from functools import cached_property

from serve_app.core.answer import Progress
from serve_app.core.call import Call, place_of
from serve_app.core.request import Json
from serve_app.core.usage import BYTES_PER_TOKEN, Usage
from serve_app.dialects.base import Assembler, Said
from serve_app.dialects.reading import DIALECTS
from serve_app.providers.base import Piece
from serve_app.providers.billing import believable
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model


class Transcript:
    """Assembles the provider's reply, and keeps the caller's events until they are asked for.

    The events that end a stream are never part of its progress: only a whole answer earns them.
    """

    def __init__(self, model: Model, call: Call, request: Fitted) -> None:
        self._call, self._translator = call, request.translator
        self._dialect = DIALECTS[request.dialect]
        self._model = model
        self._whole: Json | None = None
        self._events: list[Json] = []
        self._ending: list[Json] = []
        self._said: Said | None = None
        """What `_events` hold, if that is known already."""
        self._written_bytes = 0

    @cached_property
    def _assembler(self) -> Assembler:
        """A reply that comes whole needs none."""
        return self._dialect.assembler(self._model.settings.model)

    @property
    def written_tokens(self) -> int:
        return -(-self._written_bytes // BYTES_PER_TOKEN)

    @property
    def usage(self) -> Usage | None:
        return believable(self._dialect, self._assembler.usage)

    def add(self, piece: Piece) -> bool:
        """Returns whether the model wrote anything in it."""
        if piece.whole is not None:
            self._whole = piece.whole
            return True
        events = self._take(piece.events)
        events += self._take(self._assembler.close()) if piece.done else ()
        said = self._dialect.said_in(events)
        self._written_bytes += len((said.text + said.unseen).encode())
        self._said = None if self._translator or self._ending else said
        return said.has_content

    def _take(self, events: list[Json]) -> list[Json]:
        for event in events:
            is_ending = self._assembler.add(event)
            if self._translator:
                self._events += self._translator.events(event) if self._call.stream else ()
            else:
                (self._ending if is_ending or self._ending else self._events).append(event)
        return list(events)

    def progress(self) -> Progress:
        """Of the latest piece."""
        events, self._events = self._events, []
        said = self._said or DIALECTS[self._call.dialect].said_in(events)
        return Progress(
            events,
            said.text,
            said.has_content,
            said.has_call,
            self.written_tokens,
            self.usage,
            place_of(self._call.model, self._call.endpoint),
        )

    def whole(self) -> Json | None:
        """None if the stream broke off."""
        return self._assembler.whole() if self._whole is None else self._whole

    def unsent(self, whole: Json) -> list[Json] | None:
        """The rest of the caller's stream, or None if there is no stream to pass on."""
        if self._whole is not None or not self._call.stream:
            return None
        return self._events + (self._translator.finish(whole) if self._translator else self._ending)
