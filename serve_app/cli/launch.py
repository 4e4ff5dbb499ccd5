"""Running `serve run` on this machine alone."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from tempfile import gettempdir

import httpx


def quiet_environment(home: Path, base: Mapping[str, str]) -> dict[str, str]:
    """An environment in which Ray binds to loopback and reaches for nothing outside.

    Ray's dashboard probes cloud metadata addresses at start unless this file is in HOME.
    """
    home.mkdir(parents=True, exist_ok=True)
    (home / "ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    return {
        "HF_HOME": str(Path(base.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface")),
        **base,
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_serving(url: str, timeout_s: float = 2) -> bool:
    try:
        return httpx.get(f"{url}/v1/models", timeout=timeout_s, trust_env=False).status_code in (200, 401)
    except httpx.HTTPError:
        return False


def _users_token() -> Path:
    """Ray's token stays in the real HOME, where `hintgate force-strong` and Ray's commands look."""
    path = Path.home() / ".ray" / "auth_token"
    if not path.exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex(32))
    return path


def serve_run(config: Path, home: Path, port: int) -> int:
    environment = quiet_environment(home, os.environ)
    if "RAY_AUTH_TOKEN" not in environment:
        environment.setdefault("RAY_AUTH_TOKEN_PATH", str(_users_token()))
    environment.setdefault("HINTGATE_POLICY_DIR", str(config.absolute().parent))
    command = [str(Path(sys.executable).with_name("serve")), "run", str(config)]
    # A script's `&` ignores SIGINT, which the child would inherit; and that alone stops it cleanly.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=environment, start_new_session=True) as server:
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(stop, lambda *_: server.send_signal(signal.SIGINT))
        url = f"http://127.0.0.1:{port}"
        # Patient, since Serve logs every caller who leaves while the models load.
        while server.poll() is None and not is_serving(url, timeout_s=60):
            time.sleep(0.5)
        if server.poll() is None:
            logs = Path(environment.get("RAY_TMPDIR") or gettempdir(), "ray/session_latest/logs/serve")
            print(f"\nhintgate is serving at {url}/v1 and {url}/dashboard.", flush=True)
            print(f"Its logs are in {logs}. Ctrl-C stops it.", flush=True)
    return server.returncode
