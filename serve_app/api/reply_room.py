"""Bounding the bytes of large replies that one Router waits for."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

_SMALL_BYTES = 2**18


class ReplyRoom:
    """A few kilobytes of inputs can ask for a hundred megabytes of vectors, so large replies take turns."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._used = 0
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """Waits for room, in order of arrival. A reply larger than the room has it alone."""
        if size <= _SMALL_BYTES:
            yield
            return
        async with self._queue:
            while self._used and self._used + size > self._size:
                self._freed.clear()
                await self._freed.wait()
            self._used += size
        try:
            yield
        finally:
            self._used -= size
            self._freed.set()
