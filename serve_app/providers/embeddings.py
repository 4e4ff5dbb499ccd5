"""Asking one model for embeddings, and pricing them."""

import asyncio

from serve_app.core.answer import Completion
from serve_app.core.call import Call, ProviderError, Reply
from serve_app.core.errors import ApiError
from serve_app.core.request import Json
from serve_app.providers import failures
from serve_app.providers.base import Provider
from serve_app.providers.billing import bill
from serve_app.providers.fitting import Fitted

_APIS = ("openai", "openai_responses")


def _as_prompt_tokens(usage: object) -> Json | None:
    """Some servers give only a total, which for embeddings is all input."""
    if not isinstance(usage, dict):
        return None
    tokens = usage.get("prompt_tokens") or usage.get("total_tokens")
    return usage | {"prompt_tokens": tokens, "total_tokens": tokens, "completion_tokens": 0}


async def embed(provider: Provider, call: Call) -> Reply:
    """Raises whatever a call for an answer may."""
    model, settings = provider.model, provider.model.settings
    if settings.api not in _APIS:
        message = f"`{model.name}` has `api: {settings.api}`, and embeddings need `api: openai`."
        raise ApiError(400, "unsupported_parameter", message, param="model")
    request = Fitted(
        "chat", settings.params | call.body | {"model": settings.model}, (), None, provider.model.quirks
    )
    async with asyncio.timeout(settings.timeout_s):
        raw, envelope = await provider.embed(call, request)
    if not envelope.data:
        raise ProviderError(failures.UNREADABLE)
    body: Json = {"choices": [], "usage": _as_prompt_tokens(envelope.usage)}
    completion = Completion("chat", body, (), model=envelope.model, vectors=raw)
    return Reply(completion, None, *bill(model, completion, call.input_tokens))
