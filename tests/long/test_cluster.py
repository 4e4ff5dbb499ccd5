"""A Ray cluster of several nodes on this machine, under Ray's own autoscaler."""

import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest
import yaml
from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID

from bench.gateway import BIN, ROOT, Gateway, eventually, ray_environment, running, shipped_config
from serve_app.config.serve_file import DEPLOYMENTS
from tests.served.conftest import base_args
from tests.served.test_resilience import answered
from tests.support.client import Client
from tests.support.load import load
from tests.support.provider import HEDGE, Say

pytestmark = pytest.mark.long

TIMELINE = ROOT / "bench/out/replicas.json"
QUICKLY = {"upscale_delay_s": 5, "downscale_delay_s": 15, "look_back_period_s": 6, "metrics_interval_s": 2}


def gateway_config(provider):
    config = shipped_config() | {"proxy_location": "HeadOnly"}  # The nodes share one set of ports.
    application = config["applications"][0]
    application["args"] = base_args(provider)[0]
    application["args"]["kinds"]["heavy"] = {"gates": ["tests.support.user_gates:heavy"]}
    for deployment in application["deployments"]:
        deployment["ray_actor_options"] = {"num_cpus": 1}
        deployment["autoscaling_config"] |= QUICKLY | {"max_replicas": 3}
        if deployment["name"].endswith("Model"):
            deployment["autoscaling_config"]["target_ongoing_requests"] = 20
    return config


@pytest.fixture(scope="module")
def cluster(provider):
    """A head with no CPUs and two workers with three each. The autoscaler may add two more."""
    nodes = {
        "cluster_name": "test",
        "max_workers": 4,
        "idle_timeout_minutes": 10,
        "head_node_type": "ray.head.default",
        # "Fake" only in that its nodes, each a real raylet, start on this machine.
        "provider": {
            "type": "external",  # The wheel lacks the defaults file that `fake_multinode` reads.
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
            "head_node_id": FAKE_HEAD_NODE_ID,
        },
        "auth": {},
        "file_mounts_sync_continuously": False,
        "file_mounts": {},
        "cluster_synced_files": [],
        **{
            f"{step}_commands": []
            for step in (
                "initialization",
                "setup",
                "head_setup",
                "worker_setup",
                "head_start_ray",
                "worker_start_ray",
            )
        },
    }
    nodes["available_node_types"] = {
        "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
        "worker": {
            "resources": {"CPU": 3, "object_store_memory": 10**8},
            "node_config": {},
            "min_workers": 2,
            "max_workers": 4,
        },
    }
    config, port = gateway_config(provider), 6379  # Where the provider's nodes look for their head.
    with tempfile.TemporaryDirectory(prefix="hg", dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        # On the nodes, as in Kubernetes.
        variables = config.pop("controller_options")["runtime_env"]["env_vars"] | {
            "PROVIDER_KEY": "sk-cluster",
            "PYTHONPATH": str(ROOT),
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "RAY_ADDRESS": f"127.0.0.1:{port}",
            "RAY_AUTH_MODE": "token",
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
            "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        }
        environment = ray_environment(folder, variables)
        (folder / "home/.ray").mkdir()
        (folder / "home/.ray/auth_token").write_text(os.urandom(16).hex())
        (folder / "nodes.yaml").write_text(yaml.safe_dump(nodes))
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        options = f"--head --block --num-cpus 0 --port {port} --autoscaling-config nodes.yaml"
        with running(
            [BIN / "ray", "start", *options.split()], folder / "terminal.log", cwd=folder, env=environment
        ) as head:
            gateway = Gateway(config, folder, environment, head)
            eventually(lambda: "--block" in gateway.terminal, 90)
            gateway.serve_api("PUT", config)
            gateway.wait_until_serving(180)
            yield gateway


def nodes_of(cluster):
    found = httpx.get(f"{cluster.ray_url}/api/v0/nodes", headers=cluster.ray_headers, timeout=30).json()
    return [
        node
        for node in found["data"]["result"]["result"]
        if node["state"] == "ALIVE" and not node["is_head_node"]
    ]


def counts(cluster):
    deployments = cluster.status()["deployments"]
    return {name: sum(r["state"] == "RUNNING" for r in deployments[name]["replicas"]) for name in DEPLOYMENTS}


@contextmanager
def watching(cluster):
    timeline, stop, started = [], threading.Event(), time.monotonic()

    def watch():
        while not stop.wait(1):
            timeline.append(
                {"at_s": time.monotonic() - started, "nodes": len(nodes_of(cluster)), **counts(cluster)}
            )

    (thread := threading.Thread(target=watch)).start()
    try:
        yield timeline
    finally:
        stop.set()
        thread.join()


def peaks(timeline):
    return {name: max(moment[name] for moment in timeline) for name in (*DEPLOYMENTS, "nodes")}


def test_each_stage_scales_on_its_own_and_a_scale_down_fails_nothing(cluster, provider):
    slow, quick = (
        provider.script(Say(HEDGE), Say(delay_s=10)),
        provider.script(Say(delay_s=0.2), Say(delay_s=0.2)),
    )
    one_each = dict.fromkeys(DEPLOYMENTS, 1)
    with (
        watching(cluster) as timeline,
        load(cluster.url, lambda: {"model": "strong", "messages": quick.messages}, 2) as steady,
    ):
        time.sleep(10)
        with load(cluster.url, lambda: {"messages": slow.messages}, 60) as waiting:
            eventually(lambda: counts(cluster)["StrongModel"] == 3, 180)
            time.sleep(10)
        eventually(lambda: counts(cluster) == one_each, 180)
        assert peaks(timeline) == one_each | {"StrongModel": 3, "nodes": 3}

        time.sleep(5)
        first_phase = len(timeline)
        with load(cluster.url, lambda: {"model": "auto/heavy", "messages": quick.messages}, 10) as gated:
            eventually(lambda: counts(cluster)["GateEvaluator"] > 1, 180)
            time.sleep(10)
        eventually(lambda: counts(cluster) == one_each, 180)
        time.sleep(5)
    assert {name for name in DEPLOYMENTS if peaks(timeline[first_phase:])[name] > 1} == {"GateEvaluator"}
    assert {outcome.status for outcome in (*steady, *waiting, *gated)} == {200}
    TIMELINE.parent.mkdir(exist_ok=True)
    TIMELINE.write_text(json.dumps(timeline))


def test_a_three_minute_stream_outlives_a_rolling_change_and_its_nodes_drain(cluster, provider):
    ask, quick = Client(cluster.url), provider.script(Say(delay_s=0.2))
    long = provider.script(Say("word " * 360, pause_s=0.5))
    [router] = cluster.replicas("Router")
    with ThreadPoolExecutor() as pool, load(cluster.url, lambda: {"messages": quick.messages}, 4) as outcomes:
        stream = pool.submit(ask, long, stream=True)
        eventually(lambda: long.cheap)
        drain = f"""drain-node --node-id {router["node_id"]} --reason DRAIN_NODE_REASON_PREEMPTION
            --reason-message test --deadline-remaining-seconds 960"""
        subprocess.run([BIN / "ray", *drain.split()], env=cluster.environment, check=True)
        eventually(lambda: {r["node_id"] for r in cluster.replicas("Router")} - {router["node_id"]}, 120)
        cluster.config["applications"][0]["args"]["kinds"]["added"] = {}
        cluster.serve_api("PUT", cluster.config)
        assert (stream.result().text, stream.result().outcome) == ("word " * 360, "small")
        ask = Client(cluster.url)  # The replaced HAProxy closes the stream's connection after it.
        eventually(lambda: ask(quick, "added").status == 200 and cluster.status()["status"] == "RUNNING", 180)
        eventually(
            lambda: (
                not psutil.pid_exists(router["pid"]) or psutil.Process(router["pid"]).status() == "zombie"
            ),
            120,
        )
    assert {outcome.status for outcome in outcomes} == {200}


def test_killing_a_node_fails_only_what_was_in_flight_there(cluster, provider):
    for deployment in cluster.config["applications"][0]["deployments"]:
        deployment["autoscaling_config"]["min_replicas"] = 2
        deployment["max_replicas_per_node"] = 1
        deployment["ray_actor_options"] = {"num_cpus": 0.5}
    cluster.serve_api("PUT", cluster.config)
    eventually(
        lambda: counts(cluster) == dict.fromkeys(DEPLOYMENTS, 2) and cluster.status()["status"] == "RUNNING",
        300,
    )
    script = provider.script(Say(delay_s=0.3), Say(delay_s=0.3))
    with load(cluster.url, lambda: {"messages": script.messages}, 10) as outcomes:
        answered(outcomes, 100)
        raylet = psutil.Process(cluster.replicas("Router")[0]["pid"]).parent()
        for process in (*raylet.children(recursive=True), raylet):
            process.send_signal(signal.SIGKILL)
        killed_at = time.monotonic()
        eventually(
            lambda: time.monotonic() > killed_at + 30 and counts(cluster) == dict.fromkeys(DEPLOYMENTS, 2),
            300,
        )
        answered(outcomes, 100)
    failed = [outcome for outcome in outcomes if outcome.status != 200]
    print(f"\n{len(failed)} of {len(outcomes)} requests failed with the node")
    assert all(outcome.started < killed_at + 0.1 for outcome in failed)


def test_with_sqlite_every_router_runs_on_the_head(cluster, provider):
    application = cluster.config["applications"][0]
    application["deployments"] = [{"name": "Router", "num_replicas": 2, "autoscaling_config": None}]
    cluster.serve_api("PUT", cluster.config)

    def nodes():
        is_running = cluster.status()["status"] == "RUNNING"
        return is_running and [replica["node_id"] for replica in cluster.replicas("Router")]

    eventually(lambda: nodes() == [FAKE_HEAD_NODE_ID] * 2, 180)
    assert Client(cluster.url)(provider.script()).status == 200
