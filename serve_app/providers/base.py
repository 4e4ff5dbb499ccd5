"""The one seam between a model client and whatever produces the tokens."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator
from pkgutil import resolve_name

from msgspec import Struct

from serve_app.core.call import Call, ProviderError
from serve_app.core.request import Json
from serve_app.dialects.embeddings import Envelope
from serve_app.providers.fitting import Fitted
from serve_app.providers.model import Model

# The provider for each `sign_in`, or else `api`. By name, so that unused libraries stay out of memory.
KINDS = {
    **dict.fromkeys(("openai", "openai_responses", "anthropic"), "serve_app.providers.http:HttpProvider"),
    "azure": "serve_app.providers.clouds.azure:AzureProvider",
    "bedrock": "serve_app.providers.clouds.bedrock:BedrockProvider",
    "vertex": "serve_app.providers.clouds.vertex:VertexProvider",
    "embedded": "serve_app.providers.embedded:EmbeddedProvider",
    "recorded": "serve_app.providers.recorded:RecordedProvider",
}


class Piece(Struct):
    """What one read brought, in the dialect that the provider was asked in: events, or a whole reply."""

    events: list[Json] = []
    whole: Json | None = None
    done: bool = False
    """The server marked the end of its stream."""
    error: ProviderError | None = None
    """It came after the events."""


class Provider(ABC):
    """A way to reach a model. It only carries a request: `ModelClient` fits, times, reads and prices it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @abstractmethod
    def generate(self, call: Call, request: Fitted) -> AsyncGenerator[Piece]:
        """Closing the generator stops the model. Raises ProviderError or ApiError."""

    async def count_tokens(self, call: Call, request: Fitted) -> Json | None:
        """The provider's answer to Anthropic's `count_tokens`, if it has such a route."""
        return None

    async def embed(self, call: Call, request: Fitted) -> tuple[bytes, Envelope]:
        """The provider's reply as it came, and all of it but the vectors. Only for OpenAI's API."""
        raise NotImplementedError

    async def close(self) -> None:
        return


def provider_for(model: Model) -> Provider:
    kind: type[Provider] = resolve_name(KINDS[model.settings.sign_in or model.settings.api])
    return kind(model)
