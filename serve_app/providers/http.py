"""Models behind an HTTP API, in any of the three dialects."""

import os
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport

from serve_app.core.call import Call, ProviderError
from serve_app.core.errors import blaming_the_request
from serve_app.core.request import Json
from serve_app.dialects import sse
from serve_app.dialects.base import Dialect
from serve_app.providers import failures
from serve_app.providers.base import Piece, Provider
from serve_app.providers.model import Model
from serve_app.providers.shaping import shape

_ANTHROPIC_VERSION = "2023-06-01"
_TIMEOUTS = {"timeout": {"connect": 5}}
_MAX_REPLY_BYTES = 64 * 2**20


def _base_url(model: Model) -> httpx.URL:
    anthropic = model.settings.api == "anthropic"
    default = "https://api.anthropic.com" if anthropic else "https://api.openai.com/v1"
    url = httpx.URL(model.settings.base_url or default)
    path = url.path.rstrip("/")
    # Anthropic's SDK takes its base URL without the version, and OpenAI's with it.
    return url.copy_with(path=f"{path}/v1" if anthropic and not path.endswith("/v1") else path or "/")


def _transport(url: httpx.URL) -> httpx.AsyncBaseTransport:
    proxy = None if urllib.request.proxy_bypass(url.host) else urllib.request.getproxies().get(url.scheme)
    limits = httpx.Limits(max_connections=None, keepalive_expiry=4)
    return AiohttpTransport(limits=limits, proxy=httpx.Proxy(proxy) if proxy else None)


@contextmanager
def _network_errors() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPError as error:
        # The transport calls every dropped connection a ConnectError; only these were never made.
        never_sent = isinstance(error, httpx.ConnectTimeout) or hasattr(error.__cause__, "os_error")
        raise ProviderError(failures.UNREACHABLE if never_sent else failures.BROKEN_OFF) from None


class HttpProvider(Provider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._base_url = _base_url(model)
        self._urls: dict[str, httpx.URL] = {}
        # The transport alone: a client's cookies, redirects and auth flows cost time and do nothing here.
        self._transport = _transport(self._base_url)
        self._key = os.environ.get(model.settings.key_variable or "", "").strip()
        headers = {"content-type": "application/json", "user-agent": "hintgate"}
        if self._key:
            name = model.quirks.key_header
            headers[name] = f"Bearer {self._key}" if name == "authorization" else self._key
        if model.settings.api == "anthropic":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        self._headers = httpx.Headers(headers, encoding="ascii")

    async def close(self) -> None:
        await self._transport.aclose()

    def _url(self, path: str) -> httpx.URL:
        if path not in self._urls:
            self._urls[path] = self._base_url.copy_with(path=self._base_url.path.rstrip("/") + path)
        return self._urls[path]

    async def generate(self, call: Call) -> AsyncGenerator[Piece]:
        with blaming_the_request():
            dialect, body = shape(self.model, call)
        request = httpx.Request(
            "POST",
            self._url(dialect.path),
            headers=self._headers,
            content=msgspec.json.encode(body),
            extensions=_TIMEOUTS,
        )
        with _network_errors():
            response = await self._transport.handle_async_request(request)
            try:
                response.headers.encoding = "latin-1"
                is_stream = "text/event-stream" in response.headers.get("content-type", "")
                if response.status_code == 200 and is_stream:
                    async for piece in self._read_stream(dialect, response):
                        yield piece
                else:
                    yield Piece(completion=await self._read_whole(dialect, response))
            finally:
                await response.aclose()

    async def _read_whole(self, dialect: Dialect, response: httpx.Response) -> Json:
        raw = b"".join([received async for received in _bounded(response)])
        if response.status_code == 200:
            reply = msgspec.json.decode(raw)
            if not reply.get("error"):
                return dialect.reply_to_chat(reply)
        raise self._error(response, raw)

    async def _read_stream(self, dialect: Dialect, response: httpx.Response) -> AsyncGenerator[Piece]:
        decoder, read = sse.EventDecoder(), dialect.stream_reader()

        def piece_of(events: list[bytes]) -> Piece:
            piece = Piece(is_keep_alive=True)
            for data in filter(None, events):
                if data == sse.DONE:
                    piece.done = True
                    continue
                event = msgspec.json.decode(data)
                piece.is_keep_alive &= event.get("type") == "ping"
                chunk = event if event.get("error") else read(event)
                if chunk and chunk.get("error"):
                    piece.chunks.append({"usage": chunk.get("usage")})
                    piece.error = self._error(response, msgspec.json.encode(chunk))
                    break
                if chunk:
                    piece.chunks.append(chunk)
            return piece

        async for received in _bounded(response):
            yield piece_of(decoder.feed(received))
        yield piece_of(decoder.close())

    def _error(self, response: httpx.Response, raw: bytes) -> ProviderError:
        body: Any
        try:
            body = msgspec.json.decode(raw.replace(self._key.encode(), b"***") if self._key else raw)
        except ValueError:
            body = None
        return ProviderError(failures.classify(response.status_code, body, response.headers))


async def _bounded(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for received in response.aiter_bytes():
        if (size := size + len(received)) > _MAX_REPLY_BYTES:
            raise ProviderError(failures.UNREADABLE)
        yield received
