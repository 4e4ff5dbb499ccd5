"""The one seam between a model client and whatever produces the tokens."""

from collections.abc import AsyncIterator
from typing import Protocol

from msgspec import Struct

from serve_app.core.call import Call, ProviderError
from serve_app.core.request import Json


class Piece(Struct):
    """What one read brought: chat chunks, or a whole completion."""

    chunks: list[Json] = []
    completion: Json | None = None
    done: bool = False
    """The server marked the end of its stream."""
    is_keep_alive: bool = False
    """It held only comments and pings, which a stuck server sends too."""
    error: ProviderError | None = None
    """It came after the chunks."""


class Backend(Protocol):
    def generate(self, call: Call) -> AsyncIterator[Piece]:
        """Closing the iterator stops the model. Raises ProviderError or ApiError."""
        ...

    async def close(self) -> None:
        return
