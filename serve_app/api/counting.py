"""Anthropic's `count_tokens`, which costs nothing and so is on no record."""

from contextlib import suppress

from serve_app.api.routing import Route
from serve_app.cascade.model_calls import call_for
from serve_app.cascade.stages import StageLostError, Stages
from serve_app.core.errors import ApiError
from serve_app.core.request import Json, Request
from serve_app.providers.endpoints import ranked


async def count_tokens(stages: Stages, route: Route, request: Request) -> Json:
    """The count of the model that the caller would have asked, or else our estimate."""
    endpoints = ranked(route.pinned or route.policy.strong, request)
    model = min(endpoints, key=lambda endpoint: endpoint.health.breaker.is_open)
    if model.speaks("messages") and not model.cannot_honour(request):
        stage = stages.strong if model.is_strong else stages.cheap
        with suppress(StageLostError):
            call = call_for(request, "pinned", model, stream=False, counts_only=True)
            reply = await stage(call, None, lambda: None)
            if reply.completion:
                return reply.completion.body
            if (failure := reply.failure) and failure.fault == "caller":
                raise ApiError(failure.status, failure.code, failure.message, param=failure.param)
    return {"input_tokens": request.input_tokens}
