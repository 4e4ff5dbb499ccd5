"""Starting a new cluster at the size of the one whose traffic it will take.

KubeRay moves all traffic as soon as the new cluster's application is running, and an idle one is of the
smallest size. Before a deployment has a replica, though, Serve follows its policy with no delay, and does
not call it running until it has as many as the policy asked for.
"""

import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from ray.serve.config import AutoscalingContext

from serve_app.core.errors import UserError, log

Policy = Callable[[AutoscalingContext], tuple[float, dict[str, Any]]]

_TIMEOUT_S = 5


@cache  # Serve's controller waits for a policy, so it asks once.
def _replicas_at(address: str) -> dict[tuple[str | None, str], int]:
    from serve_app.deployments.serve_api import ask_serve  # Or every replica would hold httpx.

    try:
        applications = ask_serve(address, "GET", timeout_s=_TIMEOUT_S).json()["applications"]
    except (UserError, ValueError) as error:
        log.warning("No serving cluster was found, so this one starts at its smallest size. %s", error)
        return {}
    return {
        (application_name, name): deployment["target_num_replicas"]
        for application_name, application in applications.items()
        for name, deployment in application["deployments"].items()
    }


def _inherited(context: AutoscalingContext) -> int:
    address = os.environ.get("HINTGATE_SERVING_CLUSTER")
    if not address or context.current_num_replicas:
        return 0
    replicas = _replicas_at(address).get((context.app_name, context.deployment_name), 0)
    return min(replicas, context.capacity_adjusted_max_replicas)


def starting_at_the_serving_size(policy: Policy) -> Policy:
    """Holds a new deployment to the serving cluster's count until it has got there."""

    @wraps(policy)
    def sized(context: AutoscalingContext) -> tuple[float, dict[str, Any]]:
        wanted, state = policy(context)
        floor = context.policy_state.get("floor")
        if floor is None:
            floor = _inherited(context)
        if context.current_num_replicas >= floor:
            floor = 0
        return max(wanted, floor), state | {"floor": floor}

    return sized
