"""The Router deployment: takes HTTP requests and runs the cascade over the other four."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import ray
from ray import serve
from ray.exceptions import RayError
from ray.serve.handle import DeploymentHandle
from ray.util import metrics as ray_metrics
from starlette.types import ASGIApp

from serve_app.api.gateway import Gateway
from serve_app.cascade.stages import Stages
from serve_app.config_file import forced_kinds
from serve_app.deployments.lane import Lane
from serve_app.deployments.memory import collect_on_a_timer
from serve_app.deployments.scaling import LoadMeter
from serve_app.deployments.threads import take_turns
from serve_app.ledger.shipper import flush_when_possible
from serve_app.settings import Settings
from serve_app.telemetry.metrics import Metrics
from serve_app.telemetry.tracing import finish_exporting, tracer_provider

# Nothing can stand in for the strong model, so a new replica of it is worth waiting for.
_DISPATCH_S = {"Bucketer": 1.5, "CheapModel": 3, "GateEvaluator": 3, "StrongModel": 60}
_START_S = 45
_GAP_PER_REQUEST_S = 0.0002
_FULL_CROWD = 50
# Large bodies take longer to read, so their jobs come further apart.
_GAP_PER_MB_S = 0.004
_LONGEST_GAP_S = 0.025
# A bucket is seldom needed before the first answer is in.
_BUCKETER_SLACK = 2


def _routers() -> int:
    return serve.get_replica_context().world_size or 1


async def _wait_for(stages: Iterable[DeploymentHandle[Any]]) -> None:
    """Or the first requests would take a stage that is still starting for a lost one."""
    for handle in stages:
        answered = handle.options(method_name="cancel").remote([])
        with suppress(TimeoutError, RayError):
            await asyncio.wait_for(answered, _START_S)


def _sweep_other_nodes(settings: Settings) -> None:
    """This Router may replace one that died elsewhere, leaving a spool that no neighbour can see."""
    here = ray.get_runtime_context().get_node_id()
    for node in ray.nodes():  # type: ignore[no-untyped-call]
        if node["Alive"] and node["NodeID"] != here:
            there = ray.remote(num_cpus=0, label_selector={"ray.io/node-id": node["NodeID"]})
            there(flush_when_possible).remote(settings.ledger)


@serve.ingress()
class Router:
    async def __init__(self, settings: Settings, *stages: DeploymentHandle[Any]) -> None:  # type: ignore[misc]
        self._settings = settings
        self._traces = tracer_provider("Router")
        self._load = LoadMeter()
        metrics = Metrics(ray_metrics.Counter, ray_metrics.Gauge, ray_metrics.Histogram)
        lanes = [
            Lane(
                handle,
                dispatch_s=_DISPATCH_S[handle.deployment_name],
                gap_s=partial(self._gap_s, handle.deployment_name),
                on_loss=partial(metrics.count, "stage_losses", handle.deployment_name),
                fails_fast=handle.deployment_name != "StrongModel",
            )
            for handle in stages
        ]
        self._gateway = Gateway(
            settings, Stages(*lanes), self._traces.get_tracer("hintgate"), metrics, _routers
        )
        await self._gateway.start()
        await _wait_for(stages)
        take_turns()
        collect_on_a_timer(lambda: self._gateway.intake.requests)
        _sweep_other_nodes(settings)

    def __serve_build_asgi_app__(self) -> ASGIApp:
        return self._gateway.app()

    def _gap_s(self, stage: str) -> float:
        """A lone request never waits for company; a crowd waits a little, and shares more calls."""
        intake = self._gateway.intake
        if (others := min(intake.requests - 1, _FULL_CROWD)) < 1:
            return 0
        gap_s = min(others * _GAP_PER_REQUEST_S + intake.mean_body_mb * _GAP_PER_MB_S, _LONGEST_GAP_S)
        return gap_s * _BUCKETER_SLACK if stage == "Bucketer" else gap_s

    async def reconfigure(self, user_config: Any) -> None:
        self._gateway.routes.switched_off = forced_kinds(user_config, self._settings)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {**self._load.read(), "jobs": self._gateway.intake.requests}

    async def __del__(self) -> None:
        await self._gateway.close()
        await finish_exporting(self._traces)
