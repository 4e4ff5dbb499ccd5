"""Reaching a provider through the environment's proxy."""

from contextlib import closing

import pytest
from aiohttp import web
from yarl import URL

from serve_app.providers.connections import Connections, HttpRequest
from tests.support.loopback import LoopbackServer


def saying(name):
    async def answer(_):
        return web.Response(text=name)

    return closing(LoopbackServer(web.route("*", "/{rest:.*}", answer)))


@pytest.mark.parametrize(
    ("proxy", "no_proxy", "answered_by"),
    [
        ("http://127.0.0.1:{proxy}", "", "proxy"),
        ("127.0.0.1:{proxy}", "127.0.0.1:1", "proxy"),
        ("http://127.0.0.1:{proxy}", "127.0.0.1", "provider"),
        ("http://127.0.0.1:{proxy}", "127.0.0.1:{provider}", "provider"),
    ],
)
async def test_the_proxy_is_used_unless_the_host_is_excepted(monkeypatch, proxy, no_proxy, answered_by):
    with saying("proxy") as between, saying("provider") as provider:
        ports = {"proxy": URL(between.url).port, "provider": URL(provider.url).port}
        monkeypatch.setenv("http_proxy", proxy.format(**ports))
        monkeypatch.setenv("no_proxy", no_proxy.format(**ports))
        connections = Connections(url := URL(provider.url))
        async with connections.post(HttpRequest(url / "v1", {}, b"{}")) as response:
            assert await response.text() == answered_by
        await connections.close()
