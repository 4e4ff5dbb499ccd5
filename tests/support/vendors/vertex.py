"""Vertex AI, with Google's token server for one service account."""

import base64
import json
import re

from aiohttp import web
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.vendors.anthropic import Anthropic
from tests.support.vendors.gemini import Gemini

PROJECT, REGION = "made-up-project", "europe-west4"
_VERSIONS = ("vertex-2023-10-16", "2026-10-21")
_BETAS = (
    "",
    "context-management-2025-06-27",
    "interleaved-thinking-2025-05-14",
    "tool-search-tool-2025-10-19",
)


def _decoded(part):
    return base64.urlsafe_b64decode(part + "==")


class Vertex(Anthropic):
    APIS = Anthropic.APIS | Gemini.APIS
    PRICES = Anthropic.PRICES | {"^google/gemini": Gemini.PRICES["gemini-"]}

    def __init__(self):
        self._key = rsa.generate_private_key(65537, 2048)
        self.tokens = []
        super().__init__()

    def model(self, name, **settings):
        return {
            "api": "vertex",
            "model": name,
            "project": PROJECT,
            "region": REGION,
            "base_url": self.url,
        } | settings

    @property
    def service_account(self):
        pem = self._key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return {
            "type": "service_account",
            "project_id": PROJECT,
            "client_email": "gateway@example.com",
            "private_key": pem.decode(),
            "token_uri": f"{self.url}/token",
        }

    async def _serve(self, request):
        if request.path != "/token":
            return await super()._serve(request)
        signed, _, signature = (await request.post())["assertion"].rpartition(".")
        self._key.public_key().verify(
            _decoded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
        )
        assert json.loads(_decoded(signed.split(".")[1]))["scope"].endswith("/auth/cloud-platform")
        self.tokens.append(f"ya29.made-up-{len(self.tokens)}")
        return web.json_response({"access_token": self.tokens[-1], "expires_in": 3599})

    def _exchange(self, exchange):
        """Checks what is Vertex's own, and leaves the rest to the rules of the model's maker."""
        path, raw = exchange.path, exchange.raw
        if refusal := self._unwrap(exchange):
            self.requests.append(exchange)
            exchange.status, exchange.refusal = refusal
            exchange.reply = [{"error": {"code": exchange.status, "message": exchange.refusal}}]
            return exchange
        super()._exchange(exchange)
        exchange.path, exchange.raw = path, raw
        return exchange

    def _unwrap(self, exchange):
        if exchange.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 401, "invalid authentication credentials"
        route = exchange.path.removeprefix(f"/v1/projects/{PROJECT}/locations/{REGION}")
        if route == "/endpoints/openapi/chat/completions":
            return None
        if not (found := re.fullmatch(r"/publishers/anthropic/models/([\w@-]+):(streamR|r)awPredict", route)):
            return 404, f"no route {route}"
        body, counts = json.loads(exchange.raw), found[1] == "count-tokens"
        if body.pop("anthropic_version", None) not in _VERSIONS or ("model" in body) != counts:
            return 400, "needs anthropic_version, and the model in the path alone"
        if bool(body.get("stream")) != (found[2] == "streamR"):
            return 400, "the method does not match `stream`"
        if not set(exchange.headers.get("anthropic-beta", "").split(",")) <= set(_BETAS):
            return 400, "Unexpected value(s) for the anthropic-beta header"
        body["model"] = body.get("model", found[1]).replace("@", "-")
        exchange.path, exchange.raw = "/messages" + "/count_tokens" * counts, json.dumps(body).encode()
        exchange.headers["anthropic-version"] = "2023-06-01"
        return None
