"""Ending the request of a caller who has stopped reading its reply."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send


class DropStalledReaders:
    """ASGI middleware that cancels a request, as if its caller had left, when one write waits too long.

    A write waits while the connection's buffers are full, and the model's stream waits with it.
    """

    def __init__(self, app: ASGIApp, limit_s: float) -> None:
        self._app = app
        self._limit_s = limit_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        deadline, is_streaming = asyncio.timeout(None), False

        async def send_in_time(message: Message) -> None:
            nonlocal is_streaming
            if is_streaming:  # Until then the buffers are empty.
                deadline.reschedule(asyncio.get_running_loop().time() + self._limit_s)
            await send(message)
            deadline.reschedule(None)
            is_streaming = message.get("more_body", False)

        with suppress(TimeoutError):
            async with deadline:
                await self._app(scope, receive, send_in_time)
