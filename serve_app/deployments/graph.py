"""Building the application. A config's `deployments` section overrides the options here."""

import secrets
import sys
from typing import Any

from ray import serve

from serve_app.cascade.policy import models_of
from serve_app.config.serve_file import parse_settings
from serve_app.core.errors import UserError
from serve_app.deployments.bucketer import Bucketer
from serve_app.deployments.gate_evaluator import GateEvaluator
from serve_app.deployments.models import CheapModel, StrongModel
from serve_app.deployments.preflight import download_models, preflight
from serve_app.deployments.router import Router
from serve_app.ledger.location import is_sqlite, locate

LONGEST_REQUEST_S = 900
# Small enough for two cores. A cluster's config gives honest figures.
_ANY_NODE: dict[str, Any] = {"num_cpus": 0.1}
_HEAD_NODE: dict[str, Any] = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}


def _deployment(
    stage: type, *, target_jobs: float, place: dict[str, Any] = _ANY_NODE, **options: Any
) -> serve.Deployment:
    return serve.deployment(
        name=stage.__name__,
        ray_actor_options=place,
        # The Router's own limits bound the work, and refuse the rest in the caller's dialect.
        max_ongoing_requests=100_000,
        autoscaling_config={
            "min_replicas": 1,
            "max_replicas": 4,
            "target_ongoing_requests": target_jobs,
            "policy": {"policy_function": "serve_app.deployments.scaling:by_load"},
        },
        max_surge_percent=25,  # A replica is replaced only once its successor is ready.
        graceful_shutdown_timeout_s=LONGEST_REQUEST_S,
        graceful_shutdown_wait_loop_s=0.5,
        health_check_period_s=2,
        logging_config={"enable_access_log": False, "log_level": "WARNING"},
        **options,
    )(stage)


def build_graph(args: dict[str, Any]) -> serve.Application:
    try:
        settings = parse_settings(args)
        preflight(settings)
        download_models(settings)
    except UserError as error:
        # `serve run` shows what is printed here, and not what is raised.
        print(f"hintgate cannot start; nothing is served.\n{error}", file=sys.stderr, flush=True)
        raise

    models = [endpoint for model in models_of(settings).values() for endpoint in model.endpoints]
    cheap_names = {name for kind in settings.kinds.values() for name in kind.pool}
    cheap = [(m.name, m.settings_json) for m in models if m.name in cheap_names or not m.is_strong]
    strong = [(m.name, m.settings_json) for m in models if m.is_strong]
    # Routers on other nodes would each keep a SQLite file, and a budget, of their own.
    place = _HEAD_NODE if is_sqlite(locate(settings.ledger).url) else _ANY_NODE
    router = _deployment(Router, target_jobs=1000, place=place, user_config={"force_strong": []})
    return router.bind(
        settings,
        secrets.token_bytes(32),  # Seals the dashboard's sessions, until the next deploy.
        _deployment(Bucketer, target_jobs=1).bind(settings),
        _deployment(CheapModel, target_jobs=500).bind(cheap),
        _deployment(GateEvaluator, target_jobs=2).bind(settings),
        _deployment(StrongModel, target_jobs=500).bind(strong),
    )
