"""Flipping the Router's `force_strong`, in a running Serve cluster or in a RayService."""

import json
import subprocess
from collections.abc import Callable
from typing import Any

import yaml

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


def describe(forced: list[str]) -> str:
    return f"Forced to the strong model: {', '.join(forced) or 'nothing'}"


def _edit(config: Any, change: Change) -> list[str]:
    application = application_in(config)
    deployments = application.setdefault("deployments", [])
    if not any(deployment["name"] == "Router" for deployment in deployments):
        deployments.append({"name": "Router"})
    router = next(deployment for deployment in deployments if deployment["name"] == "Router")
    before = set((router.get("user_config") or {}).get("force_strong", ()))
    forced = sorted(change(before, set(application["args"]["kinds"])))
    router["user_config"] = {"force_strong": forced}
    return forced


def flip_in_serve(address: str, change: Change) -> list[str]:
    """Sends the running config back with that one change, so that nothing restarts."""
    running = ask_serve(address, "GET").json()
    kept = ("proxy_location", "http_options", "target_capacity")
    config = {name: running[name] for name in kept if running.get(name)}
    deployed = (application["deployed_app_config"] for application in running["applications"].values())
    config["applications"] = list(filter(None, deployed))
    forced = _edit(config, change)
    ask_serve(address, "PUT", config)
    return forced


def _kubectl(*arguments: str) -> str:
    try:
        return subprocess.run(["kubectl", *arguments], check=True, capture_output=True, text=True).stdout
    except FileNotFoundError:
        raise UserError("`kubectl` is not on the PATH") from None
    except subprocess.CalledProcessError as error:
        raise UserError(f"kubectl: {error.stderr.strip()}") from None


def _flip_in_head_pod(cluster: str, namespace: str, kinds: list[str], *, on: bool) -> str:
    """Only pods may reach a cluster's dashboard, so its head runs the command."""
    is_head = f"ray.io/cluster={cluster},ray.io/node-type=head"
    heads = _kubectl(
        "get", "pods", "--namespace", namespace, "--selector", is_head, "--output", "name"
    ).split()
    if not heads:
        raise UserError("it has no head pod")
    command = ("hintgate", "force-strong", *(() if on else ("--off",)), "--", *kinds)
    return _kubectl("exec", heads[0], "--namespace", namespace, "--", *command).strip()


def flip_in_kubernetes(name: str, namespace: str, kinds: list[str], *, on: bool) -> str:
    """Changes the RayService, for clusters to come, and then the cluster that serves. Says what came of it.

    During a rollout the operator passes the RayService's config to the pending cluster alone.
    """
    target = ("rayservice", name, "--namespace", namespace)
    service = json.loads(_kubectl("get", *target, "--output", "json"))
    config = yaml.safe_load(service["spec"]["serveConfigV2"])
    forced = _edit(config, turning(kinds, on=on))
    patch = {
        "metadata": {"resourceVersion": service["metadata"]["resourceVersion"]},
        "spec": {"serveConfigV2": yaml.safe_dump(config, sort_keys=False)},
    }
    patched = _kubectl("patch", *target, "--type", "merge", "--patch", json.dumps(patch), "--output", "json")
    status = json.loads(patched).get("status", {})
    active, pending = (
        status.get(f"{s}ServiceStatus", {}).get("rayClusterName") for s in ("active", "pending")
    )
    if not active:
        return f"{describe(forced)}\nNo cluster serves yet; the first will start that way."
    try:
        return _flip_in_head_pod(active, namespace, kinds, on=on)
    except UserError as error:
        if pending:
            raise UserError(
                f"The cluster that serves, {active}, was NOT changed: {error}\n"
                f"A rollout is under way, so only {pending} gets the change, and it has no traffic yet."
            ) from None
        return f"{describe(forced)}\nThat is left to the operator, since {active} was not reached: {error}"
