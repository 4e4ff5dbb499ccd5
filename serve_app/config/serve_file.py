"""Reading a Serve config file without Ray, and catching what Serve would let through."""

import copy
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from serve_app.config.fields import describe
from serve_app.config.settings import Settings
from serve_app.config.slips import booleans_as_numbers, pasted_characters
from serve_app.config.yaml_file import read_yaml as read_yaml
from serve_app.core.errors import UserError

IMPORT_PATH = "serve_app:build"
DEPLOYMENTS = ("Router", "Bucketer", "CheapModel", "GateEvaluator", "StrongModel")

# Serve ignores keys that it does not know. A test holds these lists equal to its own.
SERVE_KEYS = {
    "": """applications config_id controller_options grpc_options http_options logging_config
        proxy_location target_capacity tracing_config""",
    "http_options": """host keep_alive_timeout_s port request_timeout_s root_path ssl_ca_certs
        ssl_certfile ssl_keyfile ssl_keyfile_password""",
    "applications": """args autoscaling_policy deployments external_scaler_enabled host import_path
        logging_config name port route_prefix runtime_env""",
    "deployments": """autoscaling_config backpressure_config deployment_actors gang_scheduling_config
        graceful_shutdown_timeout_s graceful_shutdown_wait_loop_s health_check_period_s
        health_check_timeout_s logging_config max_ongoing_requests max_queued_requests
        max_replicas_per_node max_surge_percent name num_replicas placement_group_bundle_label_selector
        placement_group_bundles placement_group_strategy ray_actor_options request_router_config
        rolling_update_percentage user_config""",
    "autoscaling_config": """aggregation_function downscale_delay_s downscale_smoothing_factor
        downscale_to_zero_delay_s downscaling_factor initial_replicas look_back_period_s max_replicas
        metrics_interval_s min_replicas policy smoothing_factor target_ongoing_requests
        upscale_delay_s upscale_smoothing_factor upscaling_factor""",
    "ray_actor_options": """accelerator_type fallback_strategy label_selector memory num_cpus num_gpus
        resources runtime_env""",
}


def application_in(config: Any) -> dict[str, Any]:
    applications = config.get("applications") if isinstance(config, dict) else None
    for application in applications if isinstance(applications, list) else ():
        if isinstance(application, dict) and application.get("import_path") == IMPORT_PATH:
            return application
    raise UserError(f"applications: none has `import_path: {IMPORT_PATH}`")


def _unknown_keys(section: str, value: Any, place: str) -> Iterator[str]:
    if isinstance(value, list):
        for position, item in enumerate(value):
            name = item.get("name", position) if isinstance(item, dict) else position
            yield from _unknown_keys(section, item, f"{place}{name}.")
    elif isinstance(value, dict):
        for name, child in value.items():
            if name not in SERVE_KEYS[section].split():
                yield f"{place}{name}: no such setting"
            elif isinstance(child, bool) and name != "external_scaler_enabled":
                yield f"{place}{name}: cannot be a boolean, as YAML takes yes, no, on and off to be"
            elif name in SERVE_KEYS:
                yield from _unknown_keys(name, child, f"{place}{name}.")
    elif value is not None:
        yield f"{place.rstrip('.')}: must be a map or a list"


def forced_kinds(user_config: Any, settings: Settings) -> frozenset[str]:
    """The kinds that the Router's `user_config` sends to the strong model."""
    match user_config or {"force_strong": []}:
        case {"force_strong": "*", **others} if not others:
            return frozenset(settings.kinds)
        case {"force_strong": list(kinds), **others} if not others:
            for kind in kinds:
                if kind not in (*settings.kinds, "*"):
                    raise UserError(f"Router.user_config.force_strong: `{kind}` is not a kind")
            return frozenset(settings.kinds if "*" in kinds else kinds)
    raise UserError("Router.user_config: must be `{force_strong: [KIND, ...]}`")


def _check_deployment(deployment: dict[str, Any], settings: Settings) -> None:
    name = deployment.get("name")
    if name not in DEPLOYMENTS:
        raise UserError(f"deployments.{name}: the deployments are {', '.join(DEPLOYMENTS)}")
    scaling = deployment.get("autoscaling_config") or {}
    least, most = scaling.get("min_replicas", 1), scaling.get("max_replicas", 2**31)
    if not (isinstance(least, int) and isinstance(most, int) and 0 <= least <= most):
        problem = "must be a whole number from 0 to `max_replicas`"
        raise UserError(f"deployments.{name}.autoscaling_config.min_replicas: {problem}")
    if name == "Router":
        forced_kinds(deployment.get("user_config"), settings)


def weight_holders(args: dict[str, Any]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each map in the raw settings that has tuned `weights`, with its kind and its own name."""
    kinds = args.get("kinds")
    for name, kind in kinds.items() if isinstance(kinds, dict) else ():
        gates = kind.get("gates") if isinstance(kind, dict) else None
        for owner in [kind, *(gates if isinstance(gates, list) else ())]:
            for part in ("bucketer", "risk"):
                holder = owner.get(part) if isinstance(owner, dict) else None
                if isinstance(holder, dict) and holder.get("weights"):
                    yield name, part, holder


def _weight_file(name: str, args: dict[str, Any], also_in: tuple[Path, ...]) -> Path:
    named = (os.environ.get("HINTGATE_POLICY_DIR"), *also_in, args.get("policy_dir"), ".")
    paths = [Path(str(folder), name) for folder in named if folder]
    return next(filter(Path.exists, paths), paths[0])


def weight_files(args: dict[str, Any], *also_in: Path) -> list[Path]:
    names = (holder["weights"] for _, _, holder in weight_holders(args))
    return [_weight_file(name, args, also_in) for name in names if isinstance(name, str)]


def with_weights(args: dict[str, Any], *also_in: Path) -> dict[str, Any]:
    """The settings with each weights file read in, so that replicas need no copy of it."""
    args = copy.deepcopy(args)
    for kind, part, holder in weight_holders(args):
        if isinstance(name := holder["weights"], str):
            try:
                holder["weights"] = json.loads(_weight_file(name, args, also_in).read_bytes())
            except (OSError, ValueError) as error:
                raise UserError(f"kinds.{kind}.{part}.weights: {error}") from None
    return args


def parse_settings(args: dict[str, Any], *also_in: Path) -> Settings:
    try:
        if not (lines := list(pasted_characters(args))):
            settings = Settings.model_validate(with_weights(args, *also_in))
            if not (lines := list(booleans_as_numbers(args, settings))):
                return settings
    except ValueError as error:
        lines = describe(error)
    # Every endpoint inherits its model's mistakes, and every kind the default's.
    lines = [x for x in lines if (own := re.sub(r"\.endpoints\.\d+", "", x)) == x or own not in lines]
    prefix = "kinds.default."
    inherited = tuple("." + line.removeprefix(prefix) for line in lines if line.startswith(prefix))
    raise UserError("\n".join(x for x in lines if x.startswith(prefix) or not x.endswith(inherited)))


def settings_in(config: Any, *also_in: Path) -> Settings:
    if pasted := list(pasted_characters(config) if isinstance(config, dict) else ()):
        raise UserError("\n".join(pasted))
    application = application_in(config)
    if unknown := list(_unknown_keys("", config, "")):
        raise UserError("\n".join(unknown))
    if not isinstance(application.get("args"), dict):
        raise UserError("args: must hold the gateway's settings")
    settings = parse_settings(application["args"], *also_in)
    for deployment in application.get("deployments") or ():
        _check_deployment(deployment, settings)
    return settings


def misses_disconnects(config: Any) -> bool:
    """Whether the config turns HAProxy on and leaves its request splicing on."""
    text = str(config.get("controller_options"))
    return "RAY_SERVE_ENABLE_HA_PROXY" in text and "no option splice-request" not in text


def load(path: Path) -> Settings:
    return settings_in(read_yaml(path), path.parent)
