"""Starting the provider, hintgate and the LiteLLM proxy for a benchmark."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from bench.gateway import (
    KEY,
    ROOT,
    Gateway,
    eventually,
    free_port,
    running,
    serving,
    shipped_config,
)
from serve_app.cli.launch import is_listening

# Or the provider spends the shared cores on mapping fresh pages for each large body.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20)}
_OFFLINE = (
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "MODEL_COST_MAP",
    "POLICY_TEMPLATES",
)


@contextmanager
def instant_provider() -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", "bench.instant_provider", port]
    with running(command, Path(os.devnull), cwd=ROOT, env=os.environ | _KEEP_FREED_MEMORY):
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"


@contextmanager
def hintgate(provider_url: str, ledger_url: str | None = None, /, **variables: str) -> Iterator[Gateway]:
    """prod.yaml with a budgeted key and one replica of each stage, exporting every span."""
    config = shipped_config()
    application = config["applications"][0]
    args = application["args"]
    if ledger_url:
        args["ledger"] = {"url": ledger_url}
    for model in args["models"].values():
        model["base_url"] = f"{provider_url}/v1"
    for name in ("sonnet", "opus"):
        claude = {"api": "anthropic", "model": f"claude-{name}-5", "api_key_env": "OPENAI_API_KEY"}
        args["models"][name] = claude | {"base_url": provider_url}
    vectors = {"api": "openai", "model": "text-embedding-3-small", "api_key_env": "OPENAI_API_KEY"}
    args["models"]["vectors"] = vectors | {"server": "openai", "base_url": f"{provider_url}/v1"}
    args["keys"]["backend"]["budget"] = {"usd": 1e6, "per": "day"}
    args["kinds"]["default"]["mode"] = "cascade"
    # The cheap model always fails for these two, so a planner that learned would stop asking it.
    args["kinds"] |= {
        "proven": {"mode": "auto"},
        "plain": {"learn": False, "hint": {"enabled": False}},
        "hinted": {"learn": False, "hint": {"rescue_prior": 0.9, "expected_output_tokens": 2000}},
    }
    args["kinds"]["coding"] = {"cheap": "sonnet", "strong": "opus"}
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    tracing = {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": provider_url}
    with serving(config, {"OPENAI_API_KEY": "sk-bench", **tracing, **variables}) as gateway:
        yield gateway


@contextmanager
def litellm(provider_url: str, workers: int) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    """One call a request, with a master key and no database, callbacks, tracing or retries."""
    target = {"model": "openai/gpt-5.6-terra", "api_base": f"{provider_url}/v1", "api_key": "sk-bench"}
    targets = dict.fromkeys(("auto", "auto/plain", "auto/hinted"), target)
    targets["auto/coding"] = target | {"model": "anthropic/claude-opus-5", "api_base": provider_url}
    targets["vectors"] = target | {"model": "openai/text-embedding-3-small"}
    config = {
        "model_list": [{"model_name": name, "litellm_params": dict(own)} for name, own in targets.items()],
        "general_settings": {"master_key": KEY},
        "litellm_settings": {"telemetry": False, "num_retries": 0},
    }
    offline = {f"LITELLM_LOCAL_{name}": "True" for name in _OFFLINE}
    environment = {**os.environ, **offline, "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(yaml.safe_dump(config))
        port, log = free_port(), Path(folder, "log")
        options = f"--config config.yaml --host 127.0.0.1 --port {port} --num_workers {workers}".split()
        with running(
            [ROOT / ".venv-litellm/bin/litellm", *options], log, cwd=folder, env=environment
        ) as process:
            eventually(lambda: is_listening(port), 60)
            time.sleep(6 * workers)  # Until every worker is up.
            yield f"http://127.0.0.1:{port}", process
