"""Flipping the kill switch from a Router, by the same steps as `hintgate force-strong`."""

import asyncio

import ray

from serve_app.core.errors import UserError

_TIMEOUT_S = 60
# By default Ray's API listens only on its head's loopback.
_ON_THE_HEAD = {"node:__internal_head__": 0.001}


def _flip(application: str, kinds: list[str], on: bool) -> str | None:
    """Returns what went wrong."""
    from ray.dashboard.utils import ray_address_to_api_server_url

    from serve_app.deployments.kill_switch import flip_in_serve, turning

    try:
        address = ray_address_to_api_server_url(ray.get_runtime_context().gcs_address)
        flip_in_serve(address, turning(kinds, on=on), application)
    except (UserError, ValueError) as error:
        return str(error)
    return None


async def flip_in_a_task(application: str, kinds: list[str], on: bool) -> None:
    task = ray.remote(num_cpus=0, max_calls=1, resources=_ON_THE_HEAD)(_flip).remote(application, kinds, on)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            problem = await task
    except (TimeoutError, ray.exceptions.RayError):
        ray.cancel(task, force=True)  # Or it might act long after the admin was told that it had not.
        problem = "Ray's head did not answer"
    if problem:
        raise UserError(problem)
