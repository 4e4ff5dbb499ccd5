"""A relay in front of the gateway that notes its errors, since a client may retry after one without a word."""

import aiohttp
from aiohttp import web

from tests.support.loopback import LoopbackServer

_PER_HOP = ("host", "connection", "keep-alive", "transfer-encoding")


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _PER_HOP]


class Relay(LoopbackServer):
    def __init__(self, target):
        self.errors = []
        self._target = target
        super().__init__(web.route("*", "/{path:.*}", self._relay))

    async def _relay(self, request):
        sent = {"data": await request.read(), "headers": _passed_on(request.headers)}
        async with (
            aiohttp.ClientSession(self._target, auto_decompress=False) as session,
            session.request(request.method, request.path_qs, **sent) as reply,
        ):
            response = web.StreamResponse(status=reply.status, headers=_passed_on(reply.headers))
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                if not reply.ok or b"event: error\n" in piece or b"event: response.failed\n" in piece:
                    self.errors.append(
                        f"{request.path}, {reply.status}: {piece[-400:].decode(errors='replace')}"
                    )
                await response.write(piece)
        return response
