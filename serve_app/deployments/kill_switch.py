"""Flipping the Router's `force_strong` in Serve's config, which is the one place where the kill switch is kept."""

from collections.abc import Callable
from typing import Any

from serve_app.config.serve_file import application_in
from serve_app.core.errors import UserError
from serve_app.deployments.serve_api import ask_serve

Change = Callable[[set[str], set[str]], set[str]]
"""From the kinds that are forced, and all kinds, to those that shall be."""


def turning(kinds: list[str], *, on: bool) -> Change:
    def change(forced: set[str], known: set[str]) -> set[str]:
        if unknown := set(kinds) - known - {"*"}:
            raise UserError(f"`{min(unknown)}` is not a kind; the gateway has {', '.join(sorted(known))}")
        if on:
            return forced | set(kinds)
        return set() if "*" in kinds else (known if "*" in forced else forced) - set(kinds)

    return change


def forced_in_serve(address: str) -> list[str]:
    return edit({"applications": _deployed(ask_serve(address, "GET").json())}, lambda forced, _: forced)


def _deployed(running: Any) -> list[Any]:
    return [
        each["deployed_app_config"]
        for each in running["applications"].values()
        if each["deployed_app_config"]
    ]


def edit(config: Any, change: Change) -> list[str]:
    application = application_in(config)
    deployments = application.setdefault("deployments", [])
    if not any(deployment["name"] == "Router" for deployment in deployments):
        deployments.append({"name": "Router"})
    router = next(deployment for deployment in deployments if deployment["name"] == "Router")
    before = set((router.get("user_config") or {}).get("force_strong", ()))
    forced = sorted(change(before, set(application["args"]["kinds"])))
    router["user_config"] = {"force_strong": forced}
    return forced


def flip_in_serve(address: str, change: Change, name: str | None = None) -> list[str]:
    """Sends the running config back with that one change, so that nothing restarts.

    `name` picks an application, where a cluster has several gateways.
    """
    running = ask_serve(address, "GET").json()
    kept = ("proxy_location", "http_options", "target_capacity")
    config = {part: running[part] for part in kept if running.get(part)}
    config["applications"] = _deployed(running)
    named = [each for each in config["applications"] if name in (None, each.get("name", "default"))]
    forced = edit({"applications": named}, change)
    ask_serve(address, "PUT", config)
    return forced
