"""Models behind an HTTP API, in any of the three dialects."""

import os
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from aiohttp import ClientResponse
from yarl import URL

from serve_app.core.call import Call, ProviderError
from serve_app.core.request import Json
from serve_app.dialects import embeddings, sse
from serve_app.dialects.reading import DIALECTS
from serve_app.providers import failures
from serve_app.providers.addresses import usual_address
from serve_app.providers.base import Piece, Provider
from serve_app.providers.connections import Connections, HttpRequest, bounded
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model

_ANTHROPIC_VERSION = "2023-06-01"
_STREAM_TYPE = re.compile("event-?stream")
# 2,048 vectors of 3,072 indented floats take 140 MB, and a handle call carries 256 MiB.
_MAX_VECTOR_BYTES = 192 * 2**20


def _base_url(model: Model) -> URL:
    url = URL(model.settings.base_url or usual_address(model.settings))
    path = url.raw_path.rstrip("/")
    # Anthropic's SDK takes its base URL without the version, and OpenAI's with it.
    lacks_version = model.settings.api in ("anthropic", "vertex") and not path.endswith(("/v1", "/v1beta1"))
    return url.with_path(f"{path}/v1" if lacks_version else path, encoded=True, keep_query=True)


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
        self._urls: dict[str, URL] = {}
        self._connections = Connections(self._base_url)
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
        await self._connections.close()

    def url(self, path: str) -> URL:
        if path not in self._urls:
            whole_path = self._base_url.raw_path.rstrip("/") + path
            self._urls[path] = self._base_url.with_path(whole_path, encoded=True, keep_query=True)
        return self._urls[path]

    async def http_request(self, call: Call, request: Fitted) -> HttpRequest:
        path = embeddings.PATH if call.embeds else DIALECTS[request.dialect].path
        url = self.url(path + ("/count_tokens" if call.counts_only else ""))
        callers = dict(call.headers) if request.dialect == call.dialect else {}
        callers.pop("anthropic-beta", None)
        if betas := request.betas(call.headers.get("anthropic-beta", "")):
            callers["anthropic-beta"] = betas
        if call.query and request.dialect == call.dialect:
            url = url.with_query(parse_qsl(call.query, keep_blank_values=True)).update_query(url.query)
        return self.post(url, request.body, callers)

    def post(self, url: URL, body: Json, headers: dict[str, str]) -> HttpRequest:
        return HttpRequest(url, self._headers | headers, msgspec.json.encode(body))

    async def sign(self, request: HttpRequest) -> None:
        """Adds credentials that change. A key is among the headers already."""

    async def payloads(self, response: ClientResponse) -> AsyncIterator[list[bytes]]:
        """For each read of a stream, the JSON of the events that it completes."""
        decoder = sse.EventDecoder()
        async for received in bounded(response):
            yield decoder.feed(received)
        yield decoder.close()

    async def generate(self, call: Call, request: Fitted) -> AsyncGenerator[Piece]:
        async with self._connections.post(await self._signed(call, request)) as response:
            if response.status == 200 and _STREAM_TYPE.search(response.headers.get("content-type", "")):
                async for payloads in self.payloads(response):
                    yield self._piece_of(payloads, response)
            else:
                yield Piece(whole=await self.read_whole(response))

    async def count_tokens(self, call: Call, request: Fitted) -> Json | None:
        async with self._connections.post(await self._signed(call, request)) as response:
            return await self.read_whole(response)

    async def embed(self, call: Call, request: Fitted) -> tuple[bytes, embeddings.Envelope]:
        async with self._connections.post(await self._signed(call, request)) as response:
            pieces = bounded(response, _MAX_VECTOR_BYTES, failures.TOO_MANY_VECTORS)
            raw = b"".join([received async for received in pieces])
            if response.status == 200 and not (envelope := embeddings.read_envelope(raw)).error:
                return raw, envelope
            raise self.error(response.status, raw, response.headers)

    async def _signed(self, call: Call, request: Fitted) -> HttpRequest:
        await self.sign(outgoing := await self.http_request(call, request))
        return outgoing

    async def read_whole(self, response: ClientResponse) -> Json:
        raw = b"".join([received async for received in bounded(response)])
        if response.status == 200:
            reply: Json = msgspec.json.decode(raw)
            if not reply.get("error"):
                return reply
        raise self.error(response.status, raw, response.headers)

    def _piece_of(self, payloads: list[bytes], response: ClientResponse) -> Piece:
        piece = Piece()
        for data in filter(None, payloads):
            if data == sse.DONE:
                piece.done = True
                continue
            piece.events.append(event := msgspec.json.decode(data))
            if _is_error(event):
                piece.error = self.error(response.status, data, response.headers)
                break
        return piece

    def error(self, status: int, raw: bytes, headers: Mapping[str, str]) -> ProviderError:
        body: Any
        try:
            body = msgspec.json.decode(raw.replace(self.secret.encode(), b"***") if self.secret else raw)
        except ValueError:
            body = None
        return ProviderError(failures.classify(status, body, headers))
