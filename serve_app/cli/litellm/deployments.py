"""Turning one entry of LiteLLM's `model_list` into the settings of one endpoint."""

import re
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from serve_app.cli.litellm.clouds import CLOUDS, signs_in_to_azure
from serve_app.cli.litellm.source import Notes, Section, UnusableError
from serve_app.config.fields import describe
from serve_app.config.models import ModelSettings
from serve_app.core.request import Json


class _Provider(NamedTuple):
    key_variable: str | None
    base_url: str | None = None
    server: str | None = None
    url_variable: str | None = None
    api: str = "openai"


_OLLAMA = _Provider(None, "http://localhost:11434", "ollama", "OLLAMA_API_BASE")
# By LiteLLM's prefix, with the variables and addresses that it uses when the config gives none.
_PROVIDERS = {
    "openai": _Provider("OPENAI_API_KEY", url_variable="OPENAI_API_BASE"),
    "anthropic": _Provider("ANTHROPIC_API_KEY", api="anthropic"),
    "azure": _Provider("AZURE_API_KEY", None, "azure", "AZURE_API_BASE"),
    "groq": _Provider("GROQ_API_KEY", "https://api.groq.com/openai/v1"),
    "openrouter": _Provider("OPENROUTER_API_KEY", "https://openrouter.ai/api/v1"),
    "gemini": _Provider("GEMINI_API_KEY", "https://generativelanguage.googleapis.com/v1beta/openai"),
    "deepseek": _Provider("DEEPSEEK_API_KEY", "https://api.deepseek.com"),
    "mistral": _Provider("MISTRAL_API_KEY", "https://api.mistral.ai/v1"),
    "xai": _Provider("XAI_API_KEY", "https://api.x.ai/v1"),
    "cerebras": _Provider("CEREBRAS_API_KEY", "https://api.cerebras.ai/v1"),
    "together_ai": _Provider("TOGETHERAI_API_KEY", "https://api.together.ai/v1"),
    "fireworks_ai": _Provider("FIREWORKS_API_KEY", "https://api.fireworks.ai/inference/v1"),
    "hosted_vllm": _Provider(None, None, "vllm", "HOSTED_VLLM_API_BASE"),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
}
_UNPREFIXED = {r"gpt-|chatgpt-|o\d|text-embedding-|ft:": "openai", "claude-": "anthropic"}
_AZURE_ROUTE = re.compile("^(o|gpt5)_series/")
_NO_KEY = ("", "none", "empty")
_SHORTEST_SECRET = 12
_MODES = ("chat", "responses", "embedding")
_NUMERIC_PARAMS = ("temperature", "top_p", "max_tokens", "max_completion_tokens", "seed")
_PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
SHARES = ("weight", "rpm", "tpm")


class Deployment(NamedTuple):
    place: str
    settings: Json
    shares: dict[str, float]
    """Its value for each of `SHARES`."""
    order: float | None
    retries: float | None
    embeds: bool


def _provider_and_model(params: Section) -> tuple[str, str]:
    if not (model := params.text("model")):
        raise UnusableError("it has no `litellm_params.model`")
    if "*" in model:
        raise UnusableError("a wildcard stands for models that are not listed; add each that clients use")
    if named := params.text("custom_llm_provider"):
        return named, model.removeprefix(f"{named}/")
    if "/" in model:
        prefix, _, rest = model.partition("/")
        return prefix, rest
    for pattern, provider in _UNPREFIXED.items():
        if re.match(pattern, model):
            return provider, model
    raise UnusableError("its `model` does not say whose it is; write it as `provider/model`")


def _base_url(params: Section, provider: _Provider, key: Any, notes: Notes) -> str | None:
    given = params.text("api_base") or params.text("base_url", provider.url_variable) or provider.base_url
    if not given:
        return None
    try:
        url = urlsplit(given)
    except ValueError:
        raise UnusableError("its `api_base` is no address") from None
    if len(str(key)) >= _SHORTEST_SECRET and str(key) in unquote(url.path):
        raise UnusableError("its `api_base` holds its key")
    if url.query or "@" in url.netloc:
        notes.left_out.append(f"{params.place}.api_base: its password or query, which could hold a key")
    path = re.sub(r"/(chat/completions|messages)$", "", url.path.rstrip("/"))
    if provider.server == "azure":
        path = re.sub(r"/openai(/.*)?$", "", path) + "/openai/v1"
    elif provider.server == "ollama":
        path = path.removesuffix("/v1") + "/v1"
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{path}"


def _reached_by_key(name: str, params: Section, notes: Notes) -> Json:
    if (provider := _PROVIDERS.get(name)) is None:
        raise UnusableError("its provider is not one that can be converted")
    key = params.take("api_key")
    base_url = _base_url(params, provider, key, notes)
    if name == "azure" and key is None and signs_in_to_azure(params, notes):
        return {"api": provider.api, "server": provider.server, "base_url": base_url, "sign_in": "azure"}
    variable = provider.key_variable if key is None else None
    if key is not None and str(key).lower() not in _NO_KEY:
        variable = notes.key_variable(key, f"{params.place}.api_key", f"{name.upper()}_KEY")
    return {"api": provider.api, "server": provider.server, "base_url": base_url, "api_key_env": variable}


def _price(params: Section, info: Section, notes: Notes, *, embeds: bool) -> Json | None:
    price = {}
    for ours, theirs in _PRICES.items():
        for usd in (info.number(theirs), params.number(theirs)):
            if usd is not None:
                price[ours] = round(usd * 1e6, 9)
    price = {"output": 0} | price if price and embeds else price
    if price and not price.keys() >= {"input", "output"}:
        notes.left_out.append(f"{params.place}: its own prices, which do not cover both input and output")
        return None
    return price or None


def _request_defaults(params: Section, notes: Notes) -> Json:
    found: Json = {name: params.number(name) for name in _NUMERIC_PARAMS}
    if isinstance(effort := params.take("reasoning_effort"), dict):
        notes.left_out.append(f"{params.place}.reasoning_effort: all but its `effort`")
        effort = effort.get("effort")
    params.add({"reasoning_effort": effort})
    found |= {"stop": params.take("stop"), "reasoning_effort": params.text("reasoning_effort")}
    return {name: value for name, value in found.items() if value is not None}


def deployment(entry: Section, credentials: dict[str, Json], notes: Notes) -> Deployment:
    """Raises UnusableError if the gateway cannot serve it."""
    params, info = entry.section("litellm_params"), entry.section("model_info")
    if (credential := params.text("litellm_credential_name")) is not None:
        if credential not in credentials:
            raise UnusableError("its `litellm_credential_name` is not in `credential_list`")
        params.add(credentials[credential])
    if (mode := (info.text("mode") or "chat").lower()) not in _MODES:
        raise UnusableError(f"its `mode` is none of {', '.join(_MODES)}")
    provider, model = _provider_and_model(params)
    model = _AZURE_ROUTE.sub("", model) if provider == "azure" else model
    if provider == "fireworks_ai" and not model.startswith("accounts/"):
        model = f"accounts/fireworks/models/{model}"
    embeds = mode == "embedding" or "embed" in model.lower()
    base_model = info.text("base_model") or params.text("base_model")
    cloud = CLOUDS.get(provider)
    settings = (
        cloud(model, params, notes) if cloud else _reached_by_key(provider, params, notes) | {"model": model}
    )
    if embeds and settings["api"] != "openai":
        raise UnusableError("embeddings are served only through OpenAI's API")
    if settings["api"] == "openai" and (mode == "responses" or model.startswith("responses/")):
        settings |= {"api": "openai_responses", "model": model.removeprefix("responses/")}
    settings |= {
        "base_model": base_model and base_model.removeprefix(f"{provider}/"),
        "price": _price(params, info, notes, embeds=embeds),
        "timeout_s": params.number("timeout"),
        "params": _request_defaults(params, notes) or None,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
    try:
        ModelSettings.model_validate(settings)
    except ValueError as error:
        raise UnusableError(f"as converted, {'; '.join(describe(error))}") from None
    shares = {name: params.number(name) or 0 for name in SHARES}
    if shares["rpm"] or shares["tpm"]:
        notes.left_out.append(f"{params.place}: `rpm` and `tpm` as limits; they only set weights")
    found = Deployment(
        entry.place, settings, shares, params.number("order"), params.number("num_retries"), embeds
    )
    notes.left_out += [name for section in (entry, params, info) for name in section.unused()]
    return found
