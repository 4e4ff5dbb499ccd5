"""Sending one reply, whole or as a stream, in the caller's dialect."""

import math
from typing import Any

import msgspec
from starlette.types import Send

from serve_app.core.answer import Completion, Progress
from serve_app.core.errors import ApiError
from serve_app.core.receipt import Receipt
from serve_app.core.request import Json
from serve_app.dialects.base import Dialect, StreamWriter
from serve_app.dialects.chat.assembly import chunks_of
from serve_app.dialects.chat.reply import write_completion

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
        self.request: Json = {}
        """The caller's own body."""
        self.headers: dict[str, str] = {}
        self.receipt: Receipt | None = None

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

    async def progress(self, stretches: list[Progress]) -> None:
        await self._chunks([chunk for stretch in stretches for chunk in stretch.events])

    async def _chunks(self, chunks: list[Json]) -> None:
        """The status is sent with the first chunk, so until then any error can still be a real one."""
        if self._stream is None:
            self._stream = self._dialect.stream_writer(self.request)
            await self._start(200, _STREAM_HEADERS)
        await self._body(self._stream.write(chunks), more=True)

    def objection(self, completion: Completion) -> ApiError | None:
        """Why the caller's dialect cannot express this answer."""
        try:
            self._dialect.reply_from_chat(write_completion(completion), self.request)
        except ApiError as error:
            return error
        return None

    async def answer(self, answer: Completion, *, stream: bool) -> None:
        completion, receipt = write_completion(answer), msgspec.to_builtins(self.receipt)
        if not stream:
            await self.json({**self._dialect.reply_from_chat(completion, self.request), "hintgate": receipt})
            return
        if self._stream is None:
            await self._chunks(chunks_of(completion))
        assert self._stream is not None
        await self._body(self._stream.finish(completion, receipt))

    async def error(self, error: ApiError) -> None:
        if self._stream:
            await self._body(self._stream.fail(error))
            return
        if error.retry_after_s is not None:
            self.headers["retry-after"] = str(math.ceil(error.retry_after_s))
        if error.final:
            self.headers["x-should-retry"] = "false"
        body = self._dialect.error_body(error)
        await self.json({**body, "hintgate": self.receipt} if self.receipt else body, error.status)
