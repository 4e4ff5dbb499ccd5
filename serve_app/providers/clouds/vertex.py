"""Models on Google's Vertex AI: Claude in Messages, and the others in Chat Completions."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import google.auth
from google.auth.transport.requests import Request as TokenTransport

from serve_app.core.call import Call, ProviderError
from serve_app.providers.clouds.credentials import Credentials
from serve_app.providers.connections import HttpRequest
from serve_app.providers.fitting import Fitted
from serve_app.providers.http import HttpProvider, anthropic_version
from serve_app.providers.model import Model

_ANTHROPIC_VERSION = "vertex-2023-10-16"
_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_MISTRALS = re.compile("mistral|codestral")


class VertexProvider(HttpProvider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._location = f"/projects/{model.settings.project}/locations/{model.settings.region}"
        self._chain: Any = None
        self._signing = Credentials(model, self._fetch)

    def _fetch(self) -> dict[str, str]:
        """The token, and for a person's own sign-in the project whose quota it uses."""
        self._chain = self._chain or google.auth.default(scopes=[_SCOPE])[0]
        if not self._chain.valid:
            self._chain.refresh(TokenTransport())
        headers: dict[str, str] = {}
        self._chain.apply(headers)
        return headers

    async def sign(self, request: HttpRequest) -> None:
        request.headers.update(await self._signing.get())
        self.secret = request.headers["authorization"].removeprefix("Bearer ")

    def _publishers(self, publisher: str, name: str, call: Call) -> str:
        method = "streamRawPredict" if call.stream else "rawPredict"
        return f"/publishers/{publisher}/models/{quote(name, safe='@')}:{method}"

    async def http_request(self, call: Call, request: Fitted) -> HttpRequest:
        body, headers = dict(request.body), {}
        publisher, _, name = body.pop("model").rpartition("/")
        if request.dialect == "messages":
            path = self._publishers("anthropic", "count-tokens" if call.counts_only else name, call)
            body["anthropic_version"] = anthropic_version(call, _ANTHROPIC_VERSION)
            if call.counts_only:
                body["model"] = name
            if betas := request.betas(call.headers.get("anthropic-beta", "")):
                headers["anthropic-beta"] = betas
        elif _MISTRALS.match(name):
            path, body["model"] = self._publishers("mistralai", name, call), name.partition("@")[0]
        else:
            path, body["model"] = "/endpoints/openapi/chat/completions", f"{publisher or 'google'}/{name}"
        return self.post(self.url(self._location + path), body, headers)

    def error(self, status: int, raw: bytes, headers: Mapping[str, str]) -> ProviderError:
        # This 400 says that the project or region lacks the model, which another endpoint may have.
        is_missing = status == 400 and b'"FAILED_PRECONDITION"' in raw
        return super().error(404 if is_missing else status, raw, headers)
