"""Flipping the Router's `force_strong`, in a running Serve cluster or in a RayService."""

import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx
import yaml

from serve_app.config.serve_file import application_in
from serve_app.core.errors import UserError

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


def _authorization() -> dict[str, str]:
    path = Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")
    token = os.environ.get("RAY_AUTH_TOKEN") or (path.read_text().strip() if path.exists() else "")
    return {"authorization": f"Bearer {token}"} if token else {}


def flip_in_serve(address: str, change: Change) -> list[str]:
    """Sends the running config back with that one change, so that nothing restarts."""
    url = f"{address.rstrip('/')}/api/serve/applications/"
    try:
        with httpx.Client(headers=_authorization(), timeout=30, trust_env=False) as ray:
            running = ray.get(url).raise_for_status().json()
            deployed = [
                application["deployed_app_config"] for application in running["applications"].values()
            ]
            config = {
                name: running[name]
                for name in ("proxy_location", "http_options", "target_capacity")
                if running.get(name)
            }
            config["applications"] = list(filter(None, deployed))
            forced = _edit(config, change)
            ray.put(url, json=config).raise_for_status()
    except httpx.HTTPStatusError as error:
        raise UserError(
            f"Ray at {address} answered {error.response.status_code}: {error.response.text[-500:]}"
        ) from None
    except httpx.HTTPError as error:
        raise UserError(f"Ray's dashboard cannot be reached at {address}: {error}") from None
    return forced


def _kubectl(*arguments: str) -> str:
    try:
        return subprocess.run(["kubectl", *arguments], check=True, capture_output=True, text=True).stdout
    except FileNotFoundError:
        raise UserError("`kubectl` is not on the PATH") from None
    except subprocess.CalledProcessError as error:
        raise UserError(f"kubectl: {error.stderr.strip()}") from None


def flip_in_kubernetes(name: str, namespace: str, change: Change) -> list[str]:
    """Edits the RayService, since its operator would undo a change made behind its back."""
    target = ("rayservice", name, "--namespace", namespace)
    service = json.loads(_kubectl("get", *target, "--output", "json"))
    config = yaml.safe_load(service["spec"]["serveConfigV2"])
    forced = _edit(config, change)
    patch = {
        "metadata": {"resourceVersion": service["metadata"]["resourceVersion"]},
        "spec": {"serveConfigV2": yaml.safe_dump(config, sort_keys=False)},
    }
    _kubectl("patch", *target, "--type", "merge", "--patch", json.dumps(patch))
    return forced
