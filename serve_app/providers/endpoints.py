"""Which of a model's endpoints a request goes to."""

import math
from collections.abc import Iterator
from hashlib import blake2b
from itertools import takewhile
from random import randbytes

from msgspec.structs import replace

from serve_app.core.call import Failure
from serve_app.core.request import Request
from serve_app.providers import failures
from serve_app.providers.model import Model

_DRAW_BYTES = 6


def _conversation(request: Request) -> bytes:
    """The same on every turn: its session, or else all that came before the first answer."""
    opening = takewhile(lambda message: message[0] != "assistant", request.view.messages)
    named = request.session or "\0".join(text for _, text in opening)
    # With no messages there is no cache to keep warm.
    return blake2b(named.encode(errors="replace")).digest() if named else randbytes(_DRAW_BYTES)


def ranked(model: Model, request: Request) -> list[Model]:
    """The endpoints that can take the request, by weighted rendezvous hashing.

    Every Router finds the same order, and a change to one endpoint moves only what it gains or loses.
    """
    if len(model.endpoints) == 1:
        return list(model.endpoints)
    conversation = _conversation(request)

    def distance(endpoint: Model) -> float:
        draw = blake2b(conversation + str(endpoint.endpoint).encode(), digest_size=_DRAW_BYTES).digest()
        return -math.log((int.from_bytes(draw) + 1) / 256**_DRAW_BYTES) / endpoint.weight

    able = [endpoint for endpoint in model.endpoints if not endpoint.lacks(request)]
    able = able or [endpoint for endpoint in model.endpoints if not endpoint.cannot_honour(request)]
    return sorted(able or model.endpoints, key=distance)


def to_try(model: Model, request: Request, *, is_last_hope: bool) -> Iterator[Model]:
    """Each endpoint in its turn, judged only when that comes.

    With `is_last_hope`, those whose breakers are open follow, though never against a `Retry-After`.
    """
    skipped, has_tried = [], False
    for endpoint in ranked(model, request):
        others = [other.health for other in model.endpoints if other is not endpoint]
        if endpoint.health.allows(endpoint.settings.timeout_s, others):
            has_tried = True
            yield endpoint
        else:
            skipped.append(endpoint)
    for endpoint in sorted(skipped, key=lambda endpoint: endpoint.health.hangs) if is_last_hope else ():
        # Asking a working endpoint again beats waiting out one that hangs.
        if not (endpoint.health.breaker.rest_s or (endpoint.health.hangs and has_tried)):
            yield endpoint


def passed_over(model: Model, request: Request) -> tuple[Model, Failure]:
    """When `to_try` gives nothing: the endpoint that will be free first, and why it was not asked."""
    endpoint = min(ranked(model, request), key=lambda endpoint: endpoint.health.breaker.rest_s)
    if rest_s := endpoint.health.breaker.rest_s:
        return endpoint, replace(failures.TOLD_TO_WAIT, retry_after_s=rest_s)
    return endpoint, failures.CIRCUIT_OPEN
