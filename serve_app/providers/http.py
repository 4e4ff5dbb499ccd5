"""Models behind an HTTP API, in any of the three dialects."""

import os
import re
import urllib.request
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx
import msgspec
from httpx_aiohttp import AiohttpTransport

from serve_app.core.call import Call, Failure, ProviderError
from serve_app.core.request import Json
from serve_app.dialects import embeddings, sse
from serve_app.dialects.reading import DIALECTS
from serve_app.providers import failures
from serve_app.providers.addresses import usual_address
from serve_app.providers.base import Piece, Provider
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model

_ANTHROPIC_VERSION = "2023-06-01"
_TIMEOUTS = {"timeout": {"connect": 5}}
_STREAM_TYPE = re.compile("event-?stream")
_MAX_REPLY_BYTES = 64 * 2**20
# 2,048 vectors of 3,072 indented floats take 140 MB, and a handle call carries 256 MiB.
_MAX_VECTOR_BYTES = 192 * 2**20


def _base_url(model: Model) -> httpx.URL:
    url = httpx.URL(model.settings.base_url or usual_address(model.settings))
    path = url.path.rstrip("/")
    # Anthropic's SDK takes its base URL without the version, and OpenAI's with it.
    lacks_version = model.settings.api in ("anthropic", "vertex") and not path.endswith(("/v1", "/v1beta1"))
    return url.copy_with(path=f"{path}/v1" if lacks_version else path or "/")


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


def anthropic_version(call: Call, clouds_name: str) -> str:
    """For a cloud, which has its own name for the first version, and takes later ones by Anthropic's."""
    asked = call.headers.get("anthropic-version", _ANTHROPIC_VERSION)
    return clouds_name if asked == _ANTHROPIC_VERSION else asked


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") in ("error", "response.failed")


class HttpProvider(Provider):
    """A host with its own addresses, signing or framing overrides `http_request`, `sign` or `payloads`."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._base_url = _base_url(model)
        self._urls: dict[str, httpx.URL] = {}
        # The transport alone: a client's cookies, redirects and auth flows cost time and do nothing here.
        self._transport = _transport(self._base_url)
        self.secret = os.environ.get(model.settings.key_variable or "", "").strip()
        """The key or latest token, which is blanked in errors."""
        headers = {"content-type": "application/json", "user-agent": "hintgate"}
        if self.secret:
            name = model.quirks.key_header
            headers[name] = f"Bearer {self.secret}" if name == "authorization" else self.secret
        if model.settings.api == "anthropic":
            headers["anthropic-version"] = _ANTHROPIC_VERSION
        self._headers = headers

    async def close(self) -> None:
        await self._transport.aclose()

    def url(self, path: str) -> httpx.URL:
        if path not in self._urls:
            self._urls[path] = self._base_url.copy_with(path=self._base_url.path.rstrip("/") + path)
        return self._urls[path]

    async def http_request(self, call: Call, request: Fitted) -> httpx.Request:
        path = embeddings.PATH if call.embeds else DIALECTS[request.dialect].path
        url = self.url(path + ("/count_tokens" if call.counts_only else ""))
        callers = dict(call.headers) if request.dialect == call.dialect else {}
        callers.pop("anthropic-beta", None)
        if betas := request.betas(call.headers.get("anthropic-beta", "")):
            callers["anthropic-beta"] = betas
        if call.query and request.dialect == call.dialect:
            url = url.copy_with(params=httpx.QueryParams(call.query).merge(url.params))
        return self.post(url, request.body, callers)

    def post(self, url: httpx.URL, body: Json, headers: dict[str, str]) -> httpx.Request:
        content = msgspec.json.encode(body)
        return httpx.Request(
            "POST", url, headers=self._headers | headers, content=content, extensions=_TIMEOUTS
        )

    async def sign(self, request: httpx.Request) -> None:
        """Adds credentials that change. A key is among the headers already."""

    async def payloads(self, response: httpx.Response) -> AsyncIterator[list[bytes]]:
        """For each read of a stream, the JSON of the events that it completes."""
        decoder = sse.EventDecoder()
        async for received in bounded(response):
            yield decoder.feed(received)
        yield decoder.close()

    async def generate(self, call: Call, request: Fitted) -> AsyncGenerator[Piece]:
        async with self._send(call, request) as response:
            if response.status_code == 200 and _STREAM_TYPE.search(response.headers.get("content-type", "")):
                async for payloads in self.payloads(response):
                    yield self._piece_of(payloads, response)
            else:
                yield Piece(whole=await self.read_whole(response))

    async def count_tokens(self, call: Call, request: Fitted) -> Json | None:
        async with self._send(call, request) as response:
            return await self.read_whole(response)

    async def embed(self, call: Call, request: Fitted) -> tuple[bytes, embeddings.Envelope]:
        async with self._send(call, request) as response:
            pieces = bounded(response, _MAX_VECTOR_BYTES, failures.TOO_MANY_VECTORS)
            raw = b"".join([received async for received in pieces])
            if response.status_code == 200 and not (envelope := embeddings.read_envelope(raw)).error:
                return raw, envelope
            raise self.error(response.status_code, raw, response.headers)

    @asynccontextmanager
    async def _send(self, call: Call, request: Fitted) -> AsyncIterator[httpx.Response]:
        await self.sign(outgoing := await self.http_request(call, request))
        with _network_errors():
            response = await self._transport.handle_async_request(outgoing)
            try:
                response.headers.encoding = "latin-1"
                yield response
            finally:
                await response.aclose()

    async def read_whole(self, response: httpx.Response) -> Json:
        raw = b"".join([received async for received in bounded(response)])
        if response.status_code == 200:
            reply: Json = msgspec.json.decode(raw)
            if not reply.get("error"):
                return reply
        raise self.error(response.status_code, raw, response.headers)

    def _piece_of(self, payloads: list[bytes], response: httpx.Response) -> Piece:
        piece = Piece()
        for data in filter(None, payloads):
            if data == sse.DONE:
                piece.done = True
                continue
            piece.events.append(event := msgspec.json.decode(data))
            if _is_error(event):
                piece.error = self.error(response.status_code, data, response.headers)
                break
        return piece

    def error(self, status: int, raw: bytes, headers: httpx.Headers) -> ProviderError:
        body: Any
        try:
            body = msgspec.json.decode(raw.replace(self.secret.encode(), b"***") if self.secret else raw)
        except ValueError:
            body = None
        return ProviderError(failures.classify(status, body, headers))


async def bounded(
    response: httpx.Response, most_bytes: int = _MAX_REPLY_BYTES, failure: Failure = failures.UNREADABLE
) -> AsyncIterator[bytes]:
    size = 0
    async for received in response.aiter_bytes():
        if (size := size + len(received)) > most_bytes:
            raise ProviderError(failure)
        yield received
