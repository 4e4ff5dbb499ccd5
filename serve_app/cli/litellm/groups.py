"""Turning the deployments that share a `model_name` into one model with endpoints."""

from serve_app.cli.litellm.deployments import SHARES, Deployment
from serve_app.cli.litellm.source import Notes
from serve_app.config.models import ModelSettings
from serve_app.core.errors import UserError
from serve_app.core.request import Json
from serve_app.providers.model import Model

_STANDBY = 1e-6
"""Beside another's, a weight at which an endpoint is in effect asked only when that one fails."""


def _weights(group: list[Deployment], notes: Notes) -> list[float]:
    """LiteLLM goes by the first of `weight`, `rpm` and `tpm` that any has, and gives nothing to one without."""
    given = ([each.shares[name] for each in group] for name in SHARES)
    shares = next((shares for shares in given if max(shares) > 0), [1.0] * len(group))
    orders = [float("inf") if each.order is None else each.order for each in group]
    weights = []
    for each, share, order in zip(group, shares, orders, strict=True):
        rank = sorted(set(orders)).index(order)
        if share <= 0 or rank:
            notes.to_check.append(
                f"{each.place}: had no share of the traffic, so its weight makes it a standby"
            )
        weights.append((share if share > 0 else max(shares) * _STANDBY) * _STANDBY**rank)
    return weights


def _is_priced(settings: Json) -> bool:
    try:
        Model("", ModelSettings.model_validate(settings))
    except UserError:
        return False
    return True


def _with_a_price(own: Deployment, other_names: list[str], notes: Notes) -> Json:
    settings = own.settings
    if _is_priced(settings):
        return settings
    if settings.get("server") in ("ollama", "vllm"):
        notes.to_check.append(f"{own.place}: is self-hosted and had no price, so its `price` is zero")
        return settings | {"price": {"input": 0, "output": 0}}
    # An Azure deployment may be called anything, but its group seldom is.
    for name in other_names if settings.get("server") == "azure" else ():
        if _is_priced(named := settings | {"base_model": name}):
            notes.to_check.append(f"{own.place}: had no `base_model`, and is priced as `{name}`")
            return named
    notes.to_check.append(f"{own.place}: no price is known; give it a `price` or a `base_model`")
    return settings


def model_of(name: str, group: list[Deployment], notes: Notes) -> Json:
    names = [name, *(each.settings.get("base_model") or each.settings["model"] for each in group)]
    endpoints = [_with_a_price(each, names, notes) for each in group]
    if len(endpoints) == 1:
        return {"api": None, "model": None} | endpoints[0]
    if len({own.get("base_model") or own["model"] for own in endpoints}) > 1:
        notes.to_check.append(f"{name}: its deployments go by different names, and now count as one model")
    first = endpoints[0]
    common = {key: value for key, value in first.items() if all(own.get(key) == value for own in endpoints)}
    shared = {"api": first["api"], "model": first["model"]} | common
    entries = [{key: value for key, value in own.items() if shared.get(key) != value} for own in endpoints]
    if len(set(weights := _weights(group, notes))) > 1:
        entries = [own | {"weight": weight} for own, weight in zip(entries, weights, strict=True)]
    return shared | {"endpoints": entries}
