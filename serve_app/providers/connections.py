"""Sending a request over HTTP, and reading its reply within a limit."""

import os
import ssl
import urllib.request
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from typing import NamedTuple

import aiohttp
import certifi
from aiohttp import ClientResponse
from yarl import URL

from serve_app.core.call import Failure, ProviderError
from serve_app.providers import failures

_TIMEOUT = aiohttp.ClientTimeout(connect=5)
_KEEP_ALIVE_S = 4
_MAX_REPLY_BYTES = 64 * 2**20
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


class HttpRequest(NamedTuple):
    url: URL
    headers: dict[str, str]
    content: bytes


@cache
def _tls() -> ssl.SSLContext:
    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())


def _proxy_for(server: URL) -> str | None:
    """Found once: aiohttp's own `trust_env` looks again, in a thread, for every request."""
    proxy = urllib.request.getproxies().get(server.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{server.host}:{server.port}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class Connections:
    """Those to one server, through the environment's proxy if it names one."""

    def __init__(self, server: URL) -> None:
        self._proxy = _proxy_for(server)
        self._tls = _tls() if server.scheme == "https" else True
        self._session: aiohttp.ClientSession | None = None

    def _open(self) -> aiohttp.ClientSession:
        """Not before the first request, since a session belongs to the loop that makes it."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=_TIMEOUT,
            proxy=self._proxy,
            skip_auto_headers=("Accept", "Accept-Encoding"),
        )

    @asynccontextmanager
    async def post(self, request: HttpRequest) -> AsyncIterator[ClientResponse]:
        """Raises ProviderError if the network fails, also while the reply is read."""
        self._session = self._session or self._open()
        try:
            async with self._session.post(
                request.url,
                headers=request.headers,
                data=request.content,
                ssl=self._tls,
                allow_redirects=False,
            ) as response:
                yield response
        except aiohttp.ClientError as error:
            failure = failures.UNREACHABLE if isinstance(error, _NEVER_SENT) else failures.BROKEN_OFF
            raise ProviderError(failure) from None

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def bounded(
    response: ClientResponse, most_bytes: int = _MAX_REPLY_BYTES, failure: Failure = failures.UNREADABLE
) -> AsyncIterator[bytes]:
    size = 0
    while received := await response.content.readany():
        if (size := size + len(received)) > most_bytes:
            raise ProviderError(failure)
        yield received
