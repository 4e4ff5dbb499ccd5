"""Passing a model's stream on to the caller, once its opening is known to be worth sending."""

from collections.abc import Awaitable, Callable

from serve_app.core.call import Progress
from serve_app.dialects.base import Json
from serve_app.dialects.chat.request import BYTES_PER_TOKEN

Outlet = Callable[[list[Json]], Awaitable[None]]


class Relay:
    def __init__(
        self,
        outlet: Outlet,
        hold_chars: int = 0,
        check_opening: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """`check_opening` stops the stream by raising."""
        self._outlet = outlet
        self._hold_chars = hold_chars
        self._check_opening = check_opening
        self._held: list[Json] = []
        self._opening = ""
        self._chars = 0
        self.released = False
        self.usage: Json | None = None

    @property
    def seen_tokens(self) -> int:
        return -(-self._chars // BYTES_PER_TOKEN)

    async def __call__(self, progress: Progress) -> None:
        self.usage = progress.usage
        deltas = [piece["delta"] for chunk in progress.chunks for piece in chunk["choices"]]
        text = "".join(delta.get("content") or "" for delta in deltas)
        self._chars += len(text) or BYTES_PER_TOKEN * len(deltas)
        if self.released:
            await self._outlet(progress.chunks)
            return
        self._held += progress.chunks
        self._opening += text
        # Until something is sent, a failure can still be hidden by asking again.
        said_something = any(name != "role" and value for delta in deltas for name, value in delta.items())
        if not said_something or len(self._opening.strip()) < self._hold_chars:
            return
        if self._check_opening:
            await self._check_opening(self._opening)
        self.released = True
        await self._outlet(self._held)
