"""Waiting for something that need not happen."""

import asyncio
from contextlib import suppress


async def wait_a_while(event: asyncio.Event, at_most_s: float) -> None:
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(at_most_s):
                await event.wait()
