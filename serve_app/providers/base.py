"""The one seam between a model client and whatever produces the tokens."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from pkgutil import resolve_name

from msgspec import Struct

from serve_app.core.call import Call, ProviderError
from serve_app.core.request import Json
from serve_app.providers.model import Model

# The provider for each `api`. By name, which keeps unused libraries out of each replica's memory.
KINDS = {
    **dict.fromkeys(("openai", "openai_responses", "anthropic"), "serve_app.providers.http:HttpProvider"),
    "embedded": "serve_app.providers.embedded:EmbeddedProvider",
    "recorded": "serve_app.providers.recorded:RecordedProvider",
}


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


class Provider(ABC):
    """A way to reach a model. It only carries a call: timing and pricing it are `ModelClient`'s."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def generate(self, call: Call) -> AsyncGenerator[Piece]:
        """Closing the generator stops the model. Raises ProviderError or ApiError."""

    async def close(self) -> None:
        return


def provider_for(model: Model) -> Provider:
    kind: type[Provider] = resolve_name(KINDS[model.settings.api])
    return kind(model)
