"""Reading a request's body within the gateway's limits."""

import asyncio
import codecs
from collections import Counter
from collections.abc import Callable, Iterator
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
_HELD_TO_FREE = 7
"""A key may hold seven times the room that is still free: seven eighths, if no other key holds any."""
_OVERLOADED = "The gateway is at its limit of requests in flight."
_OVER_ITS_SHARE = "This key has its full share of the gateway's requests in flight."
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
    """A quick count that is never below the body's values."""
    # Searching is ten times quicker than counting, and most of a large body is an image with no comma.
    # Without commas, values can only nest, and the parser stops that early.
    blocks = [(start, start + _BLOCK_BYTES) for start in range(0, len(raw), _BLOCK_BYTES)]
    return sum(raw.count(mark, *block) for block in blocks if raw.find(b",", *block) >= 0 for mark in b",[{")


def _has_too_many_values(raw: bytes) -> bool:
    """Leaves out what is inside strings. Each value but the outermost follows a comma or an opening."""
    plain = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    values = quotes = 0
    for start in range(0, len(plain), _BLOCK_BYTES):
        pieces = plain[start : start + _BLOCK_BYTES].split(b'"')
        structure = b'"'.join(pieces[quotes % 2 :: 2]).translate(None, b" \t\r\n")
        quotes += len(pieces) - 1
        values += sum(map(structure.count, b",[{")) - structure.count(b"[]") - structure.count(b"{}")
        # A value has at most four quotes, with its name.
        if values > MAX_VALUES or quotes > 4 * MAX_VALUES:
            return True
    return False


def decode(raw: bytes) -> Json:
    # Counted before parsing, since millions of tiny values take far more memory than their bytes.
    if len(raw) > 2 * MAX_VALUES and _structure_marks(raw) > MAX_VALUES and _has_too_many_values(raw):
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


class _Room:
    """A limit that keys share. The fuller it is, the less of it one key may hold."""

    def __init__(self, size: float) -> None:
        self._size = size
        self.used = 0
        self.held: Counter[str] = Counter()

    def take(self, key_name: str, more: int, *, leave_some: bool) -> None:
        free = self._size - self.used - more
        if free < 0:
            raise ApiError(429, "overloaded", _OVERLOADED, retry_after_s=1)
        if leave_some and self.held[key_name] + more > _HELD_TO_FREE * free:
            raise ApiError(429, "overloaded", _OVER_ITS_SHARE, retry_after_s=1)
        self.used += more
        self.held[key_name] += more

    def give_back(self, key_name: str, amount: int) -> None:
        self.used -= amount
        self.held[key_name] -= amount


class Admission:
    """Bounds the requests, and the bytes of their bodies, that one Router holds."""

    def __init__(self, limits: Limits, several_keys: Callable[[], bool]) -> None:
        self._limits = limits
        self.is_open = True
        self._several_keys = several_keys
        self._requests = _Room(limits.requests_in_flight)
        self._bytes = _Room(max(limits.body_mb_in_flight, limits.body_mb) * _MB)

    @property
    def requests(self) -> int:
        return self._requests.used

    def check_size(self, size: int) -> None:
        if size > self._limits.body_mb * _MB:
            raise ApiError(413, "request_too_large", f"The body is over {self._limits.body_mb:g} MiB.")

    def hold(self, slot: "Slot", more: int) -> None:
        self.check_size(slot.size + more)
        has_others = self._requests.held[slot.key_name] > 1
        self._bytes.take(slot.key_name, more, leave_some=has_others and self._several_keys())
        slot.size += more

    @contextmanager
    def admit(self, key_name: str) -> Iterator["Slot"]:
        """A key's only request may use whatever is free."""
        if not self.is_open:
            raise ApiError(503, "stopping", "The gateway is stopping.", retry_after_s=1)
        has_others = self._requests.held[key_name] > 0
        self._requests.take(key_name, 1, leave_some=has_others and self._several_keys())
        slot = Slot(self, key_name)
        try:
            yield slot
        finally:
            self._requests.give_back(key_name, 1)
            self._bytes.give_back(key_name, slot.size)


class Slot:
    def __init__(self, admission: Admission, key_name: str) -> None:
        self._admission = admission
        self.key_name = key_name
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
