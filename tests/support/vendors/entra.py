"""Microsoft's token server for one client secret, over TLS, on which azure-identity insists."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bench.gateway import free_port
from tests.support.loopback import LoopbackServer

CLIENT_SECRET, TOKEN = "made-up-client-secret", "made-up-entra-token"


def _key_and_certificate():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=loopback")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + certificate.public_bytes(pem)


class Entra(LoopbackServer):
    def __init__(self, folder):
        super().__init__(
            web.get("/adfs/.well-known/openid-configuration", self._describe),
            web.post("/adfs/token", self._issue),
        )
        (pem := folder / "entra.pem").write_bytes(_key_and_certificate())
        (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
        self._run(web.TCPSite(self._runner, "127.0.0.1", port := free_port(), ssl_context=tls).start())
        self.url = f"https://127.0.0.1:{port}"
        self.environment = {
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_TENANT_ID": "adfs",  # For any other, the library asks Microsoft about the host.
            "AZURE_CLIENT_ID": "gateway",
            "AZURE_CLIENT_SECRET": CLIENT_SECRET,
            "REQUESTS_CA_BUNDLE": str(pem),
        }

    async def _describe(self, request):
        base = f"{self.url}/adfs"
        return web.json_response(
            {"issuer": base, "authorization_endpoint": f"{base}/authorize", "token_endpoint": f"{base}/token"}
        )

    async def _issue(self, request):
        form = await request.post()
        if (form["client_secret"], form["scope"]) != (
            CLIENT_SECRET,
            "https://cognitiveservices.azure.com/.default",
        ):
            refusal = {"error": "invalid_client", "error_description": f"{form['client_secret']} is wrong"}
            return web.json_response(refusal, status=401)
        return web.json_response({"access_token": TOKEN, "token_type": "Bearer", "expires_in": 3599})
