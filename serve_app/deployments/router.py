"""The Router deployment: takes HTTP requests and runs the cascade over the other four."""

from functools import partial
from typing import Any

import ray
from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.util import metrics as ray_metrics
from starlette.types import ASGIApp

from serve_app.api.gateway import Gateway
from serve_app.cascade.stages import Stages
from serve_app.config.serve_file import forced_kinds
from serve_app.config.settings import Settings
from serve_app.deployments.lane import Lane
from serve_app.deployments.memory import collect_on_a_timer
from serve_app.deployments.scaling import JOBS, LoadMeter
from serve_app.deployments.sweep import sweep_other_nodes
from serve_app.deployments.switchboard import Switchboard
from serve_app.deployments.threads import take_turns
from serve_app.telemetry.metrics import Metrics
from serve_app.telemetry.tracing import finish_exporting, tracer_provider

_START_S = 45


def _routers() -> int:
    return serve.get_replica_context().world_size or 1


@serve.ingress()
class Router:
    async def __init__(self, settings: Settings, *stages: DeploymentHandle[Any]) -> None:  # type: ignore[misc]
        self._settings = settings
        self._traces = tracer_provider("Router")
        self._load = LoadMeter()
        metrics = Metrics(ray_metrics.Counter, ray_metrics.Gauge, ray_metrics.Histogram)
        self._switchboard = Switchboard(ray.util.get_node_ip_address())  # type: ignore[no-untyped-call]
        await self._switchboard.open()
        self._lanes = [
            Lane(
                handle,
                self._switchboard,
                has_fallback=handle.deployment_name != "StrongModel",
                on_loss=partial(metrics.count, "stage_losses", handle.deployment_name),
            )
            for handle in stages
        ]
        self._gateway = Gateway(
            settings, Stages(*self._lanes), self._traces.get_tracer("hintgate"), metrics, _routers
        )
        await self._gateway.start()
        for lane in self._lanes:
            await lane.warm_up(_START_S)
        take_turns()
        collect_on_a_timer(lambda: self._gateway.admission.requests)
        sweep_other_nodes(settings.ledger)

    def __serve_build_asgi_app__(self) -> ASGIApp:
        return self._gateway.app()

    async def reconfigure(self, user_config: Any) -> None:
        self._gateway.routes.switched_off = forced_kinds(user_config, self._settings)

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {**self._load.read(), JOBS: self._gateway.admission.requests}

    async def __del__(self) -> None:
        await self._gateway.close()
        for lane in self._lanes:
            lane.close()
        self._switchboard.close()
        await finish_exporting(self._traces)
