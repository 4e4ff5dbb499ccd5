"""Reading a request's body within the gateway's limits."""

import asyncio
import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
from starlette.requests import Request

from serve_app.config.settings import Limits
from serve_app.core.errors import ApiError
from serve_app.core.request import Json

MAX_DEPTH = 100
MAX_VALUES = 1_000_000
_MB = 2**20
_BLOCK_BYTES = 2**17
_UPLOAD_S = 60
_OVERLOADED = "The gateway is at its limit of requests in flight."
_TOO_DEEP = f"The body is nested more than {MAX_DEPTH} levels deep."


def _check_depth(body: Json) -> None:
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise ApiError(400, "nested_too_deep", _TOO_DEEP)


def _structure_marks(raw: bytes) -> int:
    # Searching is ten times quicker than counting, and most of a large body is an image with no comma.
    # Without commas, values can only nest, and the parser stops that early.
    blocks = [(start, start + _BLOCK_BYTES) for start in range(0, len(raw), _BLOCK_BYTES)]
    return sum(raw.count(mark, *block) for block in blocks if raw.find(b",", *block) >= 0 for mark in b",[{")


def decode(raw: bytes) -> Json:
    # Counted before parsing, since millions of tiny values take far more memory than their bytes.
    if len(raw) > 2 * MAX_VALUES and _structure_marks(raw) > MAX_VALUES:
        raise ApiError(413, "too_many_values", f"The body has over {MAX_VALUES:,} values.")
    try:
        body = msgspec.json.decode(raw.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise ApiError(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        raise ApiError(400, "nested_too_deep", _TOO_DEEP) from None
    if not isinstance(body, dict):
        raise ApiError(400, "invalid_json", "The body must be a JSON object.")
    _check_depth(body)
    return body


class Admission:
    """Bounds the requests, and the bytes of their bodies, that one Router holds."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.requests = 0
        self.is_open = True
        self._bytes = 0

    def check_size(self, size: int) -> None:
        if size > self._limits.body_mb * _MB:
            raise ApiError(413, "request_too_large", f"The body is over {self._limits.body_mb:g} MiB.")

    def hold(self, slot: "Slot", more: int) -> None:
        self.check_size(slot.size + more)
        if self._bytes + more > max(self._limits.body_mb_in_flight, self._limits.body_mb) * _MB:
            raise ApiError(429, "overloaded", _OVERLOADED, retry_after_s=1)
        slot.size += more
        self._bytes += more

    @contextmanager
    def admit(self) -> Iterator["Slot"]:
        if not self.is_open:
            raise ApiError(503, "stopping", "The gateway is stopping.", retry_after_s=1)
        if self.requests >= self._limits.requests_in_flight:
            raise ApiError(429, "overloaded", _OVERLOADED, retry_after_s=1)
        slot = Slot(self)
        self.requests += 1
        try:
            yield slot
        finally:
            self.requests -= 1
            self._bytes -= slot.size


class Slot:
    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self.size = 0

    async def read(self, http: Request) -> Json:
        # A web page can post a form or plain text to any address without asking; not so JSON.
        if http.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise ApiError(
                415, "unsupported_media_type", "Send the body as `Content-Type: application/json`."
            )
        self._admission.check_size(int(http.headers.get("content-length") or 0))
        pieces = []
        try:
            async with asyncio.timeout(_UPLOAD_S):
                async for received in http.stream():
                    self._admission.hold(self, len(received))
                    pieces.append(received)
        except TimeoutError:
            raise ApiError(408, "upload_timeout", f"The body took over {_UPLOAD_S} s to arrive.") from None
        return decode(b"".join(pieces))
