"""One Ray cluster, started from the shipped prod.yaml, for all the tests of the served graph."""

import hashlib
import itertools
import shutil
from contextlib import contextmanager

import pytest

from bench.gateway import ROOT, eventually, free_port, serving, shipped_config
from bench.labelled_traffic import LabelledProvider
from serve_app.cli.launch import is_serving
from tests.support.client import Client
from tests.support.provider import PROVIDER_KEY

METRICS_PORT = free_port()
CHEAP_PRICE = {"input": 0.2, "output": 1.2}
LONG_ANSWERS = {"expected_output_tokens": 2000, "rescue_prior": 0.7, "enabled": True}
USER_GATES = [
    {"tests.support.user_gates:no_word": {"options": {"word": "banana"}, "timeout_s": 0.5}},
    "tests.support.user_gates:polite",
]


def base_args(provider):
    def model(name, api="openai", **more):
        return {
            "api": api,
            "model": name,
            "base_url": f"{provider.url}/v1",
            "api_key_env": "PROVIDER_KEY",
            **more,
        }

    return {
        "models": {
            "cheap": model("cheap-1", price=CHEAP_PRICE),
            "strong": model("strong-1", price={"input": 2, "output": 12}),
        },
        "kinds": {
            "default": {
                "cheap": "cheap",
                "strong": "strong",
                "mode": "cascade",
                "learn": False,
                "hint": {"enabled": False},
            }
        },
        "keys": {"backend": {"key_env": "HINTGATE_KEY"}},
    }, model


def key(secret, **settings):
    return {"sha256": [hashlib.sha256(secret.encode()).hexdigest()], **settings}


def main_args(provider):
    args, model = base_args(provider)
    for name in ("prod", "anthropic"):
        for short, shipped in shipped_config(name)["applications"][0]["args"]["models"].items():
            args["models"][short] = shipped | model(shipped["model"], shipped["api"])
    args["models"] |= {
        "astra": model("gpt-6-astra"),
        "azure": model("my-deployment", server="azure", base_model="gpt-5.6-luna")
        | {"base_url": f"{provider.url}/openai/v1?api-version=1"},
        "local": model("cheap-2", server="vllm", price=CHEAP_PRICE),
        "narrow": model("cheap-3", price=CHEAP_PRICE, quirks={"vision": False, "context_tokens": 500}),
        "slow": model("cheap-4", price=CHEAP_PRICE, timeout_s=0.3),
        "dying": model("cheap-5", price=CHEAP_PRICE, timeout_s=0.2),
        "spread": args["models"]["strong"]
        | {"endpoints": [{"name": at, "base_url": f"{provider.url}/{at}/v1"} for at in ("east", "west")]},
        "absent": model("cheap-7", price=CHEAP_PRICE, retries=0, fallback=["strong"])
        | {"base_url": f"http://127.0.0.1:{free_port()}/v1"},
        "vectors": model("text-embedding-3-small", server="openai"),
        "impatient": model("cheap-impatient", price=CHEAP_PRICE, timeout_s=3),
        "caching": model("cheap-6", price={"input": 1, "output": 0, "cache_read": 0.1}),
    }
    args["kinds"] |= {
        "hinted": {"hint": LONG_ANSWERS},
        "proactive": {"hint": LONG_ANSWERS | {"when": "proactive"}},
        "unprofitable": {"hint": {"enabled": True, "expected_output_tokens": 60}},
        "prefill": {"cheap": "local", "hint": LONG_ANSWERS},
        "openai": {"cheap": "luna", "strong": "terra", "hint": LONG_ANSWERS},
        "anthropic": {"cheap": "haiku", "strong": "opus", "hint": LONG_ANSWERS},
        "thinker": {"cheap": "haiku", "strong": "astra", "hint": LONG_ANSWERS},
        **{name: {"cheap": name} for name in ("narrow", "slow", "dying", "impatient")},
        "forced": {"mode": "strong"},
        "switched": {},
        "cached": {"cache": {"ttl_s": 600}},
        "never": {"degrade": "never"},
        "always": {"degrade": "always"},
        "unchecked": {"gates": [{"schema": False}]},
        "own_schema": {"schema": {"required": ["total"]}},
        "buffer": {"stream": "buffer"},
        "pin": {"stream": "pin"},
        "agent": {"max_tool_rounds": 1},
        "shadow": {"mode": "shadow", "store_content": True},
        "private_shadow": {"mode": "shadow"},
        "audited": {"audit": {"share": 1}, "store_content": True},
        "maths": {"gates": ["truncated", "arithmetic"]},
        "invoice": {
            "gates": [
                {"rules": {"require": ["sum(i.price for i in items) == total"]}},
                {"grounded": {"fields": ["vendor"]}},
            ]
        },
        "voted": {"gates": [{"agreement": {"samples": 2, "model": ["cheap", "local"]}}]},
        "own_gates": {"gates": USER_GATES},
        **({"code": {"gates": ["tests"]}} if shutil.which("bwrap") else {}),
    }
    args["limits"] = {"stalled_reader_s": 5}
    args["aliases"] = {"gpt-5.6-terra": "openai"}
    args["keys"] |= {
        "admin": key("admin-key", admin=True),
        "rotating": {"key_env": "ROTATING_KEYS"},
        "narrow": key("narrow-key", kinds=["maths"], models=["cheap"]),
        "hasty": key("hasty-key", requests_per_minute=3),
    }
    return args


@pytest.fixture(scope="package")
def labelled():
    with (provider := LabelledProvider()).serving():
        yield provider


@pytest.fixture(scope="package")
def gateway(provider, labelled):
    config = shipped_config()
    application = config["applications"][0]
    args = application["args"] = main_args(provider)
    args["models"] |= {f"labelled-{name}": model for name, model in labelled.models().items()}
    args["kinds"]["learning"] = {
        "cheap": "labelled-cheap",
        "strong": "labelled-strong",
        "mode": "auto",
        "max_loss": 0.1,
    }
    application["runtime_env"]["env_vars"]["RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S"] = "2"
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    variables = {
        "PROVIDER_KEY": PROVIDER_KEY,
        "ROTATING_KEYS": "old-key, new-key",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": provider.url,
        "PYTHONPATH": str(ROOT),
        "RAY_metrics_report_interval_ms": "1000",
    }
    with serving(config, variables, "--metrics-export-port", str(METRICS_PORT)) as gateway:
        eventually(lambda: gateway.status()["status"] == "RUNNING")
        yield gateway


@pytest.fixture(scope="package")
def ask(gateway):
    return Client(gateway.url)


_names = (f"app{number}" for number in itertools.count())


@pytest.fixture
def deploy(gateway, provider):
    """A second gateway in the same cluster, for tests that kill things or need other settings."""

    def put(*extra):
        gateway.serve_api(
            "PUT", {**gateway.config, "applications": [*gateway.config["applications"], *extra]}
        )

    @contextmanager
    def deployed(deployments=(), **args):
        name = next(_names)
        application = gateway.config["applications"][0] | {"name": name, "route_prefix": f"/{name}"}
        args = base_args(provider)[0] | {"ledger": {"url": f"sqlite:///{name}.db"}} | args
        application |= {"args": args, "deployments": list(deployments)}
        client = Client(f"{gateway.url}/{name}")
        client.name, client.application, client.redeploy = (name, application, lambda: put(application))
        put(application)
        try:
            eventually(
                lambda: gateway.status(name).get("status") == "RUNNING" and is_serving(client.url), 120
            )
            yield client
        finally:
            put()
            eventually(lambda: not gateway.status(name), 60)

    return deployed
