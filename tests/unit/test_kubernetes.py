"""The manifests, against a real API server and against what it lets through."""

import json
import os
import re
import secrets
import shlex
import subprocess
from importlib.metadata import version
from types import SimpleNamespace

import psutil
import pytest
import yaml
from ray.scripts.scripts import start as ray_start
from ray.serve.schema import ServeDeploySchema

from bench.gateway import BIN, ROOT, eventually, free_port, running
from k8s import generate
from serve_app.config.serve_file import settings_in
from serve_app.core.errors import UserError
from serve_app.deployments import succession
from serve_app.deployments.graph import LONGEST_REQUEST_S
from tests.support import needs
from tests.support.pairs import write_config

K8S = ROOT / "k8s"


def mistakes_in(service):
    """What KubeRay's schema does not check."""
    spec = service["spec"]
    cluster = spec["rayClusterConfig"]
    config = yaml.safe_load(spec["serveConfigV2"])
    try:
        settings_in(config)
        ServeDeploySchema.model_validate(config)
    except (UserError, ValueError):
        yield "serveConfigV2"
    if spec["upgradeStrategy"]["type"] not in ("NewCluster", "NewClusterWithIncrementalUpgrade", "None"):
        yield "upgradeStrategy"
    if any(group["minReplicas"] > group["maxReplicas"] for group in cluster["workerGroupSpecs"]):
        yield "minReplicas"
    options = {name.removeprefix("--") for parameter in ray_start.params for name in parameter.opts}
    if any(
        set(group["rayStartParams"]) - options
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])
    ):
        yield "rayStartParams"


@pytest.fixture
def service():
    service = yaml.safe_load((K8S / "rayservice.yaml").read_text())
    service["spec"] |= next(yaml.safe_load_all((K8S / "serve-config.patch.yaml").read_text()))["spec"]
    return service


def test_the_generated_files_follow_prod_yaml():
    assert {name: (K8S / name).read_text() for name in generate.generated()} == generate.generated(), (
        "run `make k8s`"
    )


@pytest.mark.parametrize(
    ("right", "wrong", "mistake"),
    [
        ("import_path", "import_pth", "serveConfigV2"),
        ('"NewCluster"', '"NewClustr"', "upgradeStrategy"),
        ('"minReplicas": 2', '"minReplicas": 99', "minReplicas"),
        ("num-cpus", "num-cpu", "rayStartParams"),
    ],
)
def test_the_mistakes_that_the_api_server_accepts_are_caught(service, right, wrong, mistake):
    assert list(mistakes_in(service)) == []
    assert list(mistakes_in(json.loads(json.dumps(service).replace(right, wrong)))) == [mistake]


def test_pods_outlast_the_longest_drain_and_match_our_ray(service):
    cluster = service["spec"]["rayClusterConfig"]
    deadline_s = int(re.search(r"remaining-seconds (\d+)", (K8S / "drain.sh").read_text())[1])
    grace_s = cluster["workerGroupSpecs"][0]["template"]["spec"]["terminationGracePeriodSeconds"]
    assert LONGEST_REQUEST_S < min(deadline_s, service["spec"]["rayClusterDeletionDelaySeconds"]) < grace_s
    assert cluster["rayVersion"] == version("ray")


def test_a_failed_check_keeps_its_pod_and_its_log_and_holds_the_rollout(service, tmp_path):
    cluster, config, log = service["spec"]["rayClusterConfig"], tmp_path / "config.yaml", tmp_path / "log"
    groups = (cluster["headGroupSpec"], *cluster["workerGroupSpecs"])
    [command] = {tuple(group["template"]["spec"]["initContainers"][0]["command"]) for group in groups}
    command = [str(config) if word.startswith("/etc/") else word for word in command]
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    config.write_text("applications: []")
    with running(command, log, env=environment) as container:
        eventually(lambda: "none has `import_path" in log.read_text())
        eventually(lambda: "sleep" in [child.name() for child in psutil.Process(container.pid).children()])
        [sleep] = psutil.Process(container.pid).children()
        container.terminate()
        assert container.wait(20) == 1
        sleep.kill()
    assert subprocess.run([*command[:-1], write_config(tmp_path, {})], env=environment).returncode == 0


def test_a_new_deployment_is_held_to_the_serving_size_until_it_gets_there(service, monkeypatch):
    def decide(replicas, state):
        context = SimpleNamespace(
            app_name="hintgate",
            deployment_name="Router",
            current_num_replicas=replicas,
            capacity_adjusted_max_replicas=48,
            policy_state=state,
        )
        return succession.starting_at_the_serving_size(lambda _: (2, {}))(context)

    monkeypatch.setenv("HINTGATE_SERVING_CLUSTER", f"http://127.0.0.1:{free_port()}")
    assert decide(0, {})[0] == 2  # The first cluster has none to ask.
    monkeypatch.setattr(succession, "_replicas_at", lambda _: {("hintgate", "Router"): 29})
    state, decisions = {}, []
    for replicas in (0, 5, 29, 0):
        wanted, state = decide(replicas, state)
        decisions.append(wanted)
    assert (decisions, decide(3, {})[0]) == ([29, 29, 2, 2], 2)

    address = f"HINTGATE_SERVING_CLUSTER=http://{service['metadata']['name']}-head-svc:8265"
    assert address in (K8S / "kustomization.yaml").read_text()
    for deployment in yaml.safe_load(service["spec"]["serveConfigV2"])["applications"][0]["deployments"]:
        assert deployment["autoscaling_config"]["policy"]["policy_function"].endswith(":by_load")


def test_promtool_passes_the_rules():
    for arguments in (("check", "rules", "alerts.yaml"), ("test", "rules", "alerts.test.yaml")):
        assert subprocess.run([needs.program("promtool"), *arguments], cwd=K8S / "prometheus").returncode == 0


@pytest.fixture
def kubectl(tmp_path, monkeypatch):
    definitions = needs.data("kuberay")
    etcd, server, client = map(needs.program, ("etcd", "kube-apiserver", "kubectl"))
    store, peers, port, token = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
        secrets.token_hex(),
    )
    subprocess.run(["openssl", "genrsa", "-out", tmp_path / "key", "2048"], check=True, capture_output=True)
    (tmp_path / "tokens").write_text(f"{token},admin,1,system:masters\n")
    cluster = {
        "server": f"https://127.0.0.1:{port}",
        "certificate-authority": str(tmp_path / "certs/apiserver.crt"),
    }
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path / "cache"))
    etcd_options = f"--listen-client-urls {store} --advertise-client-urls {store} --listen-peer-urls {peers}"
    server_options = f"""--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
        --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs --token-auth-file=tokens
        --service-account-key-file=key --service-account-signing-key-file=key
        --service-account-issuer=https://localhost --service-cluster-ip-range=10.0.0.0/24"""

    def run(*arguments, **options):
        return subprocess.run([client, *map(str, arguments)], capture_output=True, text=True, **options)

    with (
        running([etcd, *etcd_options.split()], tmp_path / "log", cwd=tmp_path),
        running([server, *server_options.split()], tmp_path / "log", cwd=tmp_path),
    ):
        eventually(lambda: run("get", "--raw", "/readyz").returncode == 0, 90)
        run("apply", "--server-side", "-f", definitions, check=True)
        eventually(lambda: run("get", "rayservices").returncode == 0)
        yield run


def test_a_real_api_server_accepts_the_manifests_and_the_kill_switch(kubectl, tmp_path):
    for source in (("-k", K8S), ("-f", K8S / "secret.example.yaml")):
        applied = kubectl("apply", "--validate=strict", *source)
        assert (applied.returncode, applied.stderr) == (0, "")
    misspelt = kubectl("kustomize", K8S).stdout.replace("maxReplicas", "maxReplicaz")
    assert (
        "unknown field"
        in kubectl("apply", "--validate=strict", "--dry-run=server", "-f", "-", input=misspelt).stderr
    )

    def deployed():
        spec = json.loads(kubectl("get", "rayservice", "hintgate", "-n", "hintgate", "-o", "json").stdout)[
            "spec"
        ]
        return spec["rayClusterConfig"], yaml.safe_load(spec["serveConfigV2"])["applications"][0][
            "deployments"
        ][0]["user_config"]

    cluster, _ = deployed()
    maps = {
        item["metadata"]["name"]: item["data"]
        for item in json.loads(kubectl("get", "configmaps", "-n", "hintgate", "-o", "json").stdout)["items"]
    }
    assert set(re.findall(r"hintgate-(?:config|environment)[\w-]*", json.dumps(cluster))) == set(maps)
    assert set(re.findall(r'"image": "(.*?)"', json.dumps(cluster))) == {f"hintgate:{version('hintgate')}"}
    assert any(data.get("RAY_SERVE_ENABLE_HA_PROXY") == "1" for data in maps.values())

    subprocess.run([BIN / "hintgate", "force-strong", "*", "--rayservice", "hintgate"], check=True)
    assert deployed() == (cluster, {"force_strong": ["*"]})
    kubectl("apply", "-k", K8S, check=True)
    assert deployed() == (cluster, {"force_strong": []})

    def force(*arguments, **options):
        command = [BIN / "hintgate", "force-strong", *arguments, "--rayservice", "hintgate"]
        return subprocess.run(command, capture_output=True, text=True, **options)

    def set_clusters(**names):
        status = {f"{role}ServiceStatus": {"rayClusterName": name} for role, name in names.items()}
        patch = ("--subresource=status", "--type=merge", "--patch", json.dumps({"status": status}))
        kubectl("patch", "rayservice", "hintgate", "-n", "hintgate", *patch, check=True)

    set_clusters(active="old")
    assert "left to the operator" in force("default", check=True).stdout
    set_clusters(active="old", pending="new")
    refused = force("*")
    assert (refused.returncode, refused.stdout, "old, was NOT changed" in refused.stderr) == (1, "", True)

    kubectl("create", "serviceaccount", "default", "-n", "hintgate", check=True)
    for name, node in (("new", "head"), ("old", "head"), ("old", "a-worker")):
        labels = f"--labels=ray.io/cluster={name},ray.io/node-type={node}"
        kubectl("run", f"{name}-{node}", "-n", "hintgate", "--image=hintgate", labels, check=True)
    assert "was NOT changed: kubectl:" in force("*").stderr  # With no kubelet, `exec` fails.
    (stand_in := tmp_path / "kubectl").write_text(
        f'#!/bin/sh\n[ "$1" = exec ] && echo "$@" || exec {shlex.quote(str(needs.program("kubectl")))} "$@"\n'
    )
    stand_in.chmod(0o755)
    ran = force("*", "--off", check=True, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert ran.stdout == "exec pod/old-head --namespace hintgate -- hintgate force-strong --off -- *\n"
    assert deployed() == (cluster, {"force_strong": []})

    # What the dashboard has forced is known only to the cluster, and must outlive the next change.
    stand_in.write_text(
        stand_in.read_text().replace('echo "$@"', "echo 'Forced to the strong model: *, gone'")
    )
    force("default", check=True, env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    assert deployed() == (cluster, {"force_strong": ["*", "default"]})
