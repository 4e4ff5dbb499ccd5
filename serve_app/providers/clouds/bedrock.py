"""Models on Amazon Bedrock: Claude through InvokeModel, and the others through Converse."""

import base64
import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from urllib.parse import quote

import botocore.session
import msgspec
from aiohttp import ClientResponse
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import ReadOnlyCredentials
from botocore.eventstream import EventStreamBuffer, EventStreamMessage, ParserError
from botocore.exceptions import NoCredentialsError

from serve_app.core.call import Call, ProviderError
from serve_app.core.errors import blaming_the_request
from serve_app.core.request import Json
from serve_app.providers import failures
from serve_app.providers.clouds import converse_replies
from serve_app.providers.clouds.converse_requests import to_converse
from serve_app.providers.clouds.credentials import Credentials
from serve_app.providers.connections import HttpRequest, bounded
from serve_app.providers.fitting import Fitted
from serve_app.providers.http import HttpProvider, anthropic_version
from serve_app.providers.model import Model

_ANTHROPIC_VERSION = "bedrock-2023-05-31"
_PROFILE_PREFIX = re.compile(r"^[a-z-]+\.(?=anthropic\.)")
# A stream's exceptions have no status, and a quota's is 400.
_STATUSES = {
    "validationexception": 400,
    "throttlingexception": 429,
    "servicequotaexceededexception": 429,
    "serviceunavailableexception": 503,
}
_SAYS_NO_SUCH_MODEL = re.compile("model identifier is invalid|with on-demand throughput")


def _error_event(kind: str, payload: bytes, status: int) -> Json:
    """An exception of Bedrock's, in the shape that other providers give theirs."""
    message = None
    with suppress(ValueError, AttributeError):
        said = msgspec.json.decode(payload)
        message = said.get("message") or said.get("Message")
    # Bedrock calls it a bad request, but another endpoint may have the model.
    status = 404 if _SAYS_NO_SUCH_MODEL.search(str(message)) else _STATUSES.get(kind.lower(), status)
    return {"type": "error", "error": {"type": kind, "message": message, "status": status}}


def _invocation(call: Call, request: Fitted) -> Json:
    body = {name: value for name, value in request.body.items() if name not in ("model", "stream")}
    body["anthropic_version"] = anthropic_version(call, _ANTHROPIC_VERSION)
    if betas := request.betas(call.headers.get("anthropic-beta", "")):
        body["anthropic_beta"] = betas.split(",")
    return body


def _counting(invocation: Json) -> Json:
    """It takes a whole invocation, whose cap must be above any thinking budget."""
    cap = (invocation.get("thinking") or {}).get("budget_tokens", 0) + 1
    return {"input": {"invokeModel": {"body": msgspec.json.encode({"max_tokens": cap} | invocation)}}}


def _payload(frame: EventStreamMessage, chunks: converse_replies.Chunks) -> bytes:
    """Empty for a frame that says nothing."""
    headers = frame.headers
    if headers[":message-type"] != "event":
        kind = headers.get(":exception-type") or headers[":error-code"]
        return msgspec.json.encode(_error_event(kind, frame.payload, 502))
    event = msgspec.json.decode(frame.payload)
    if headers[":event-type"] == "chunk":
        return base64.b64decode(event["bytes"])
    chunk = chunks.of(headers[":event-type"], event)
    return msgspec.json.encode(chunk) if chunk else b""


class BedrockProvider(HttpProvider):
    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._api_key = self.secret or os.environ.get("AWS_BEARER_TOKEN_BEDROCK", "").strip()
        self._session: botocore.session.Session | None = None
        self._credentials = Credentials(model, self._fetch)

    def _fetch(self) -> ReadOnlyCredentials:
        self._session = self._session or botocore.session.Session()
        if (found := self._session.get_credentials()) is None:
            raise NoCredentialsError
        return found.get_frozen_credentials()

    async def sign(self, request: HttpRequest) -> None:
        if self._api_key:
            self.secret, request.headers["authorization"] = self._api_key, f"Bearer {self._api_key}"
            return
        credentials = await self._credentials.get()
        self.secret = credentials.token or ""
        signed = AWSRequest(
            "POST", str(request.url), {"host": request.url.host_port_subcomponent or ""}, request.content
        )
        SigV4Auth(credentials, "bedrock", self.model.settings.region).add_auth(signed)
        request.headers.update(dict(signed.headers))

    async def http_request(self, call: Call, request: Fitted) -> HttpRequest:
        name = self.model.settings.model
        if call.counts_only:  # Only a model itself counts, and no inference profile.
            name = _PROFILE_PREFIX.sub("", self.model.known_as)
            action, body = "count-tokens", _counting(_invocation(call, request))
        elif request.dialect == "messages":
            action = "invoke-with-response-stream" if call.stream else "invoke"
            body = _invocation(call, request)
        else:
            with blaming_the_request():
                body = to_converse(request.body)
            streams = call.stream and (self.model.quirks.streams_tools or "toolConfig" not in body)
            action = "converse-stream" if streams else "converse"
        return self.post(self.url(f"/model/{quote(name, safe=':')}/{action}"), body, {})

    async def count_tokens(self, call: Call, request: Fitted) -> Json | None:
        with suppress(ProviderError):  # Many models have no such route, which is no fault of the caller's.
            counted = await super().count_tokens(call, request)
            return counted and {"input_tokens": counted["inputTokens"]}
        return None

    async def read_whole(self, response: ClientResponse) -> Json:
        reply = await super().read_whole(response)
        is_claudes = self.model.dialect == "messages"
        return reply if is_claudes else converse_replies.completion(reply, self.model.settings.model)

    async def payloads(self, response: ClientResponse) -> AsyncIterator[list[bytes]]:
        frames, chunks = EventStreamBuffer(), converse_replies.Chunks()
        async for received in bounded(response):
            frames.add_data(received)
            try:
                payloads = [_payload(frame, chunks) for frame in frames]
            except ParserError:
                raise ProviderError(failures.UNREADABLE) from None
            yield payloads

    def error(self, status: int, raw: bytes, headers: Mapping[str, str]) -> ProviderError:
        if status != 200:
            event = _error_event(headers.get("x-amzn-errortype", "").partition(":")[0], raw, status)
            status, raw = event["error"]["status"], msgspec.json.encode(event)
        return super().error(status, raw, headers)
