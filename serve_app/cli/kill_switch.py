"""Flipping the kill switch in a RayService, and in the cluster that serves for it."""

import json
import subprocess
from contextlib import suppress
from typing import Any

import yaml

from serve_app.core.errors import UserError
from serve_app.deployments.kill_switch import edit, turning

_FORCED, _NOTHING = "Forced to the strong model: ", "nothing"


def describe(forced: list[str]) -> str:
    return _FORCED + (", ".join(forced) or _NOTHING)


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


def _forced_now(cluster: str | None, namespace: str) -> set[str]:
    """What the dashboard has forced is in no RayService, and the operator would undo it along with our change."""
    with suppress(UserError):
        said = _flip_in_head_pod(cluster, namespace, [], on=True) if cluster else ""
        if _FORCED in said:
            return set(said.rpartition(_FORCED)[2].split(", ")) - {_NOTHING}
    return set()


def _cluster(service: Any, role: str) -> str | None:
    name: str | None = service.get("status", {}).get(f"{role}ServiceStatus", {}).get("rayClusterName")
    return name


def flip_in_kubernetes(name: str, namespace: str, kinds: list[str], *, on: bool) -> str:
    """Changes the RayService, for clusters to come, and then the cluster that serves. Says what came of it.

    During a rollout the operator passes the RayService's config to the pending cluster alone.
    """
    target = ("rayservice", name, "--namespace", namespace)
    service = json.loads(_kubectl("get", *target, "--output", "json"))
    config = yaml.safe_load(service["spec"]["serveConfigV2"])
    change, already = turning(kinds, on=on), _forced_now(_cluster(service, "active"), namespace)
    forced = edit(config, lambda forced, known: change(forced | (already & {*known, "*"}), known))
    if not kinds:
        return describe(forced)
    patch = {
        "metadata": {"resourceVersion": service["metadata"]["resourceVersion"]},
        "spec": {"serveConfigV2": yaml.safe_dump(config, sort_keys=False)},
    }
    patched = _kubectl("patch", *target, "--type", "merge", "--patch", json.dumps(patch), "--output", "json")
    active, pending = (_cluster(json.loads(patched), role) for role in ("active", "pending"))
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
