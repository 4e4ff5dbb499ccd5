"""Server-sent events, as bytes: decoding first would split on U+2028 and cut characters."""

from collections.abc import Iterable

from msgspec import json

from serve_app.core.request import Json

DONE = b"[DONE]"
COMMENT = b": keep-alive\n\n"


class EventDecoder:
    def __init__(self) -> None:
        self._partial = bytearray()
        self._data: list[bytes] = []

    def feed(self, received: bytes) -> list[bytes]:
        """The data of each event that these bytes complete."""
        whole, newline, rest = received.rpartition(b"\n")
        events = []
        if newline:
            for line in (bytes(self._partial) + whole).split(b"\n"):
                if line.startswith(b"data:"):
                    self._data.append(line[5:].strip())
                elif self._data and line in (b"", b"\r"):
                    events.append(b"\n".join(self._data))
                    self._data = []
            self._partial.clear()
        self._partial += rest
        return events

    def close(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")


def data_events(payloads: Iterable[Json]) -> bytes:
    return b"".join(b"data: %b\n\n" % json.encode(payload) for payload in payloads)


def typed_events(payloads: Iterable[Json]) -> bytes:
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (payload.get("type", "message").encode(), json.encode(payload))
        for payload in payloads
    )
