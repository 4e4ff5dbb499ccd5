"""Writes the cluster's Serve config from configs/prod.yaml. Run it with `make k8s`."""

import json
import sys
import textwrap
from pathlib import Path
from typing import Any

import yaml

from serve_app.config.fields import merged
from serve_app.config.serve_file import application_in, read_yaml, settings_in
from serve_app.core.errors import UserError

FOLDER = Path(__file__).parent
SOURCE = FOLDER.parent / "configs" / "prod.yaml"

_HEADER = "# Generated from configs/prod.yaml by `make k8s`. Do not edit.\n"
_LEDGER = {"url_env": "HINTGATE_LEDGER_URL", "spool_dir": "/var/spool/hintgate"}
# The CPUs of one replica and the most replicas. docs/operating.md has the sums.
_SIZES = {
    "Router": (1, 48),
    "Bucketer": (0.5, 12),
    "CheapModel": (1, 48),
    "GateEvaluator": (1, 24),
    "StrongModel": (0.5, 48),
}


def _for_cluster(deployment: dict[str, Any]) -> Any:
    cpus, most = _SIZES[deployment["name"]]
    sized = {
        "ray_actor_options": {"num_cpus": cpus},
        # Spread, so that no stage is lost with one pod.
        "max_replicas_per_node": 1,
        "autoscaling_config": {"min_replicas": 2, "max_replicas": most, "upscale_delay_s": 15},
    }
    return merged(deployment, sized)


def generated() -> dict[str, str]:
    """Each generated file's text. Raises UserError if the config is wrong."""
    config = read_yaml(SOURCE)
    application = application_in(config)
    # Under KubeRay these go on the containers.
    variables = config.pop("controller_options")["runtime_env"]["env_vars"]
    del application["runtime_env"]
    ledger = application["args"].get("ledger", {})
    application["args"]["ledger"] = {name: value for name, value in ledger.items() if name != "url"} | _LEDGER
    application["deployments"] = [_for_cluster(d) for d in application["deployments"]]
    settings_in(config, FOLDER)
    # Through JSON, to write out what YAML anchors share.
    text = yaml.safe_dump(json.loads(json.dumps(config)), sort_keys=False)
    patches = [
        {"apiVersion": "ray.io/v1", "kind": "RayService", "metadata": {"name": "hintgate"}},
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "hintgate-environment"},
            "data": variables,
        },
    ]
    service, environment = (yaml.safe_dump(patch, sort_keys=False) for patch in patches)
    service += "spec:\n  serveConfigV2: |\n" + textwrap.indent(text, "    ")
    return {
        "serve-config.yaml": _HEADER + text,
        "serve-config.patch.yaml": f"{_HEADER}{service}---\n{environment}",
    }


if __name__ == "__main__":
    try:
        for name, content in generated().items():
            (FOLDER / name).write_text(content)
    except UserError as error:
        sys.exit(str(error))
