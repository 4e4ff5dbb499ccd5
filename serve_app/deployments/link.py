"""The connection between one Router and one replica of a stage.

A handle call costs about a millisecond of CPU, whatever it carries. So Serve's handles only invite
each replica to connect, and jobs and their events travel here.

    Router: start, cancel               a job
    stage:  progress, done, crashed     that job
    Router: listening                   on each pulse, as a sign of life
    stage:  staying, leaving            on each pulse, with the latest job that it has received

A replica says `leaving` once Serve stops it. The Router sends it no more jobs when it has another,
and hangs up when the last is done. Then the replica exits.
"""

import asyncio
import pickle
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

Kind = Literal["start", "cancel", "listening", "progress", "done", "crashed", "staying", "leaving"]

READ_AHEAD_BYTES = 2**22
_LENGTH_BYTES = 4
# Any more, and a crowd moves as one wave, with each stage idle while another works.
_MESSAGES_PER_WRITE = 12
_PULSE_S = 0.5
_DEAD_AFTER_S = 30


class Invitation(NamedTuple):
    host: str
    port: int
    ticket: bytes
    """Messages are pickled, so a Router reads none from a peer that does not open with this."""


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._loop = asyncio.get_running_loop()
        self._outbox: list[bytes] = []
        self.silent_s = 0.0
        """Counted in pulses, so that a pause of our own is not held against the other end."""

    def send(self, kind: Kind, job_id: int = 0, value: Any = None) -> None:
        """Whatever is sent in one turn of the event loop shares a system call."""
        message = pickle.dumps((kind, job_id, value), pickle.HIGHEST_PROTOCOL)
        if not self._outbox:
            self._loop.call_soon(self._flush)
        self._outbox.append(message)
        if len(self._outbox) >= _MESSAGES_PER_WRITE:
            self._flush()

    def _flush(self) -> None:
        pieces = [piece for sent in self._outbox for piece in (len(sent).to_bytes(_LENGTH_BYTES), sent)]
        self._outbox.clear()
        if pieces and not self._writer.is_closing():
            self._writer.writelines(pieces)

    def hang_up(self) -> None:
        self._writer.transport.abort()

    async def carry(self, on_message: Callable[[Kind, int, Any], None], on_pulse: Callable[[], None]) -> None:
        """Returns when either end hangs up, or the other is taken for dead."""
        pulse, read = asyncio.create_task(self._pulse(on_pulse)), self._reader.readexactly
        try:
            with suppress(EOFError, OSError):
                while True:
                    on_message(*pickle.loads(await read(int.from_bytes(await read(_LENGTH_BYTES)))))
                    self.silent_s = 0
        finally:
            pulse.cancel()
            self.hang_up()

    async def _pulse(self, on_pulse: Callable[[], None]) -> None:
        while self.silent_s < _DEAD_AFTER_S:
            await asyncio.sleep(_PULSE_S)
            self.silent_s += _PULSE_S
            on_pulse()
        self.hang_up()
