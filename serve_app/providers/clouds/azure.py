"""Models on Azure, called with a Microsoft Entra token in place of a key."""

from azure.identity import DefaultAzureCredential

from serve_app.providers.clouds.credentials import Credentials
from serve_app.providers.connections import HttpRequest
from serve_app.providers.http import HttpProvider
from serve_app.providers.model import Model

_SCOPE = "https://cognitiveservices.azure.com/.default"


class AzureProvider(HttpProvider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._chain: DefaultAzureCredential | None = None
        self._token = Credentials(model, self._fetch)

    def _fetch(self) -> str:
        self._chain = self._chain or DefaultAzureCredential()
        return self._chain.get_token(_SCOPE).token

    async def sign(self, request: HttpRequest) -> None:
        self.secret = await self._token.get()
        request.headers["authorization"] = f"Bearer {self.secret}"
