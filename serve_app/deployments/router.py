"""The Router deployment: takes HTTP requests and runs the cascade over the other four."""

from functools import partial
from typing import Any

from ray import serve
from ray.serve.handle import DeploymentHandle
from ray.util import metrics as ray_metrics
from starlette.types import ASGIApp

from serve_app.api.dashboard import Cluster
from serve_app.api.gateway import Gateway
from serve_app.cascade.stages import Stages
from serve_app.config.serve_file import forced_kinds
from serve_app.config.settings import Settings
from serve_app.core.garbage import collect_less_often
from serve_app.deployments.fitting import fit_in_a_task
from serve_app.deployments.scaling import JOBS, LoadMeter
from serve_app.deployments.stage_client import StageClient
from serve_app.deployments.sweep import sweep_other_nodes
from serve_app.deployments.switch_task import flip_in_a_task
from serve_app.telemetry.metrics import Metrics
from serve_app.telemetry.tracing import finish_exporting, tracer_provider

_START_S = 45
_GAP_PER_REQUEST_S = 0.0002
_LONGEST_GAP_S = 0.01


@serve.ingress()
class Router:
    async def __init__(self, settings: Settings, session_key: bytes, *stages: DeploymentHandle[Any]) -> None:  # type: ignore[misc]
        self._settings = settings
        self._cluster = Cluster(session_key, partial(flip_in_a_task, serve.get_replica_context().app_name))
        self._traces = tracer_provider("Router")
        self._load = LoadMeter()
        metrics = Metrics(ray_metrics.Counter, ray_metrics.Gauge, ray_metrics.Histogram)
        clients = [
            StageClient(
                handle,
                has_fallback=handle.deployment_name != "StrongModel",
                gap_s=self._gap_s,
                on_loss=partial(metrics.count, "stage_losses", handle.deployment_name),
            )
            for handle in stages
        ]
        self._gateway = Gateway(
            settings, Stages(*clients), self._traces.get_tracer("hintgate"), metrics, fit_in_a_task
        )
        await self._gateway.start()
        for client in clients:
            await client.warm_up(_START_S)
        collect_less_often()
        sweep_other_nodes(settings.ledger)

    def __serve_build_asgi_app__(self) -> ASGIApp:
        return self._gateway.app(self._cluster)

    def _gap_s(self) -> float:
        """The time between shared calls: none for a lone request, and a little for a crowd."""
        return min((self._gateway.admission.requests - 1) * _GAP_PER_REQUEST_S, _LONGEST_GAP_S)

    async def reconfigure(self, user_config: Any) -> None:
        self._gateway.routes.switched_off = forced_kinds(user_config, self._settings)

    async def drain(self) -> bool:
        return await self._gateway.drain()

    async def record_autoscaling_stats(self) -> dict[str, float]:
        return {**self._load.read(), JOBS: self._gateway.admission.requests}

    async def __del__(self) -> None:
        await self._gateway.close()
        await finish_exporting(self._traces)
