"""Fitting a request with no gateway around it."""

from functools import cache

from serve_app.config.models import ModelSettings
from serve_app.core.call import Call
from serve_app.dialects.reading import DIALECTS, read_request
from serve_app.providers.fitting import fit
from serve_app.providers.model import Model

PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
APIS = {"chat": "openai", "responses": "openai_responses", "messages": "anthropic"}


@cache
def model(name, api="openai", server=None):
    price = {"input": 1, "output": 1}
    return Model(
        name, ModelSettings(api=api, model=name, server=server, base_url="http://127.0.0.1", price=price)
    )


def fitted(to, dialect, body, **changes):
    request = read_request(DIALECTS[dialect], body)
    names = ("dialect", "body", "size", "input_tokens", "choices", "output_cap", "effort", "stream")
    as_asked = {"stage": "strong"} | {name: getattr(request, name) for name in names}
    return fit(to, Call(model=to.name, settings="", **as_asked | changes))
