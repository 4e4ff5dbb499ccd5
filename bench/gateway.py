"""A real `serve run`, kept to this machine, for benchmarks and tests."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
import psutil
import yaml

from serve_app.cli.launch import is_serving, quiet_environment

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
KEY = "sk-caller-key-5f1c9a7e3b"
Value = TypeVar("Value")

_PORT_VARIABLES = ("HAPROXY_STATS_PORT", "HAPROXY_METRICS_PORT", "FALLBACK_PROXY_HTTP_PORT")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def eventually(probe: Callable[[], Value | None], timeout_s: float = 30) -> Value:
    """The probe's first truthy result."""
    deadline = time.monotonic() + timeout_s
    while not (result := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still {result!r} after {timeout_s} s")
        time.sleep(0.1)
    return result


def family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    root = psutil.Process(process.pid)
    return [root, *root.children(recursive=True)]


def memory_mb(process: subprocess.Popen[bytes]) -> float:
    """Of a process and all below it, with shared pages counted once."""
    total = 0
    for member in family(process):
        with suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total / 1e6


@contextmanager
def running(command: list[Any], log: Path, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a server, and afterwards kills it with everything that it started."""
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for member in family(process):
                with suppress(psutil.Error):
                    member.kill()
        process.wait()


def shipped_config(name: str = "prod") -> Any:
    """A starter config, moved to a free loopback port."""
    config = yaml.safe_load((ROOT / "configs" / f"{name}.yaml").read_bytes())
    config["http_options"] = {"host": "127.0.0.1", "port": free_port()}
    return config


def ray_environment(folder: Path, variables: Mapping[str, str]) -> dict[str, str]:
    ports = {f"RAY_SERVE_{name}": str(free_port()) for name in _PORT_VARIABLES}
    own = {"HINTGATE_KEY": KEY, "OTEL_TRACES_EXPORTER": "none", "RAY_TMPDIR": str(folder), **ports}
    return quiet_environment(folder / "home", {**os.environ, **own, **variables})


class Gateway:
    def __init__(
        self, config: Any, folder: Path, environment: dict[str, str], process: subprocess.Popen[bytes]
    ) -> None:
        self.config = config
        self.folder = folder
        self.environment = environment
        self.process = process
        self.url = f"http://127.0.0.1:{config['http_options']['port']}"

    @property
    def terminal(self) -> str:
        return (self.folder / "terminal.log").read_text()

    @property
    def ray_url(self) -> str:
        pattern = r"(?:dashboard at|RAY_API_SERVER_ADDRESS=)\s*\S*?(127\.0\.0\.1:\d+)"
        return f"http://{re.findall(pattern, self.terminal)[0]}"

    @property
    def ray_headers(self) -> dict[str, str]:
        token = (self.folder / "home" / ".ray" / "auth_token").read_text().strip()
        return {"authorization": f"Bearer {token}"}

    def serve_api(self, method: str, config: Any = None) -> httpx.Response:
        url = f"{self.ray_url}/api/serve/applications/"
        return httpx.request(
            method, url, json=config, headers=self.ray_headers, timeout=60
        ).raise_for_status()

    def status(self, application: str = "hintgate") -> Any:
        return self.serve_api("GET").json()["applications"].get(application, {})

    def replicas(self, deployment: str, application: str = "hintgate") -> list[Any]:
        found = self.status(application)["deployments"][deployment]["replicas"]
        return [replica for replica in found if replica["state"] == "RUNNING"]

    def wait_until_serving(self, timeout_s: float = 120) -> None:
        def serving() -> bool:
            if self.process.poll() is not None or "cannot start" in self.terminal:
                raise RuntimeError(self.terminal)
            return is_serving(self.url)

        eventually(serving, timeout_s)

    def hintgate(self, *arguments: Any) -> str:
        command = [str(BIN / "hintgate"), *map(str, arguments)]
        return subprocess.check_output(command, cwd=self.folder, env=self.environment, text=True)


@contextmanager
def started(
    config: Any, variables: Mapping[str, str], *arguments: str, programs: Path = BIN
) -> Iterator[Gateway]:
    # A short path, since Ray puts Unix sockets under it.
    with tempfile.TemporaryDirectory(prefix="hg", dir="/tmp", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        environment = ray_environment(folder, variables)
        command = [programs / "serve", "run", "config.yaml", *arguments]
        with running(command, folder / "terminal.log", cwd=folder, env=environment) as process:
            yield Gateway(config, folder, environment, process)


@contextmanager
def serving(
    config: Any, variables: Mapping[str, str], *arguments: str, programs: Path = BIN
) -> Iterator[Gateway]:
    with started(config, variables, *arguments, programs=programs) as gateway:
        gateway.wait_until_serving()
        yield gateway
