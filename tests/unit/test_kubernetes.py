"""The manifests, against a real API server and against what it lets through."""

import json
import re
import secrets
import subprocess
from importlib.metadata import version

import pytest
import yaml
from ray.scripts.scripts import start as ray_start
from ray.serve.schema import ServeDeploySchema

from bench.gateway import BIN, ROOT, eventually, free_port, running
from k8s import generate
from serve_app.config.serve_file import settings_in
from serve_app.core.errors import UserError
from serve_app.deployments.graph import LONGEST_REQUEST_S
from tests.support import needs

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


def test_a_real_api_server_accepts_the_manifests_and_the_kill_switch(kubectl):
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
