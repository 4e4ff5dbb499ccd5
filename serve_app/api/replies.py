"""Sending one reply, whole or as a stream, in the caller's dialect."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from starlette.types import Send

from serve_app.api.stored_ids import Sealer
from serve_app.core.answer import Completion, Progress
from serve_app.core.call import place_of
from serve_app.core.errors import ApiError
from serve_app.core.receipt import Receipt
from serve_app.core.request import Json, Request
from serve_app.dialects.authorship import mark_calls
from serve_app.dialects.base import Dialect, StreamWriter
from serve_app.dialects.embeddings import with_receipt
from serve_app.dialects.reading import reply_of

KEEP_ALIVE_S = 10
"""The longest that a stream is silent. A failure that comes sooner still gets its own status."""

_STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class Responder:
    def __init__(self, send: Send, dialect: Dialect) -> None:
        self._send = send
        self._dialect = dialect
        self._stream: StreamWriter | None = None
        self._has_begun = False
        self._sealer: Sealer | None = None
        self._writing = asyncio.Lock()
        self._written_at = time.monotonic()
        self.headers: dict[str, str] = {}
        self.receipt: Receipt | None = None
        self.unmarked_places: list[str] = []
        """In a conversation, the strong model's. Tool calls from anywhere else are marked."""

    @contextmanager
    def replying_to(self, request: Request, sealer: Sealer | None) -> Iterator[None]:
        self._sealer = sealer
        if not request.stream:
            yield
            return
        self._stream = self._dialect.stream_writer(request)
        keeping_alive = asyncio.create_task(self._keep_alive(self._stream))
        try:
            yield
        finally:
            keeping_alive.cancel()

    def settle(self, receipt: Receipt) -> None:
        self.receipt = receipt
        self.headers["x-hintgate-outcome"] = receipt.outcome
        self.headers["x-hintgate-cost-usd"] = f"{receipt.cost_usd:.12f}".rstrip("0").rstrip(".")

    async def _start(self, status: int, headers: dict[str, str]) -> None:
        encoded = [(name.encode(), value.encode()) for name, value in (self.headers | headers).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": encoded})

    async def _body(self, body: bytes, *, more: bool = False) -> None:
        await self._send({"type": "http.response.body", "body": body, "more_body": more})

    async def whole(self, status: int, body: bytes, content_type: str) -> None:
        await self._start(status, {"content-type": content_type, "content-length": str(len(body))})
        await self._body(body)

    async def json(self, value: Any, status: int = 200) -> None:
        await self.whole(status, msgspec.json.encode(value), "application/json")

    async def _write(self, events: bytes, *, more: bool = True) -> None:
        """The status is sent with the first bytes, so until then any error can still be a real one."""
        async with self._writing:
            if not self._has_begun:
                self._has_begun = True
                await self._start(200, _STREAM_HEADERS)
            await self._body(events, more=more)
        self._written_at = time.monotonic() if more else math.inf

    async def _keep_alive(self, stream: StreamWriter) -> None:
        while True:
            if (wait_s := self._written_at + KEEP_ALIVE_S - time.monotonic()) > 0 or self._writing.locked():
                await asyncio.sleep(min(wait_s, KEEP_ALIVE_S) if wait_s > 0 else KEEP_ALIVE_S)
            else:
                await self._write(stream.keep_alive())

    def _sealed(self, parts: list[Json], place: str) -> list[Json]:
        if self.unmarked_places and place not in self.unmarked_places:
            mark_calls(self._dialect.name, parts)
        return self._sealer(parts, place) if self._sealer else parts

    async def progress(self, stretches: list[Progress]) -> None:
        assert self._stream is not None
        if events := [event for stretch in stretches for event in stretch.events]:
            await self._write(self._stream.write(self._sealed(events, stretches[0].place)))

    async def answer(self, completion: Completion) -> None:
        assert self.receipt is not None
        reply, place = reply_of(completion), place_of(self.receipt.served_by or "", self.receipt.endpoint)
        receipt = msgspec.to_builtins(self.receipt)
        if completion.vectors is not None:
            await self.whole(200, with_receipt(completion.vectors, receipt), "application/json")
            return
        if self._stream is None:
            await self.json(self._sealed([reply], place)[0] | {"hintgate": receipt})
            return
        events = completion.events
        if events is None or completion.is_edited:
            events = self._dialect.events_of(reply)
        await self._write(self._stream.finish(self._sealed(events, place), reply, receipt), more=False)

    async def error(self, error: ApiError) -> None:
        if self._stream and self._has_begun:
            await self._write(self._stream.fail(error), more=False)
            return
        if error.retry_after_s is not None:
            self.headers["retry-after"] = str(math.ceil(error.retry_after_s))
        if error.final:
            self.headers["x-should-retry"] = "false"
        body = self._dialect.error_body(error)
        await self.json({**body, "hintgate": self.receipt} if self.receipt else body, error.status)
