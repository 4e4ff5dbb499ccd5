"""Starting and stopping Ray for `hintgate run`, on this machine alone."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

import httpx

from serve_app.core.errors import UserError

_LAST_LINES = 20
_SIGN_INS = (".aws", ".azure", ".config", ".pgpass", ".postgresql")
"""Where the clouds' libraries and PostgreSQL's look for credentials, in a home folder."""
_ECHO_S = 0.2
"""Wrappers such as `timeout` deliver one signal twice: to the process, and to its group."""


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


def _environment(config: Path, home: Path) -> dict[str, str]:
    environment = quiet_environment(home, os.environ)
    for name in _SIGN_INS:
        if (own := Path.home() / name).exists():
            (home / name).symlink_to(own)
    if "RAY_AUTH_TOKEN" not in environment:
        environment.setdefault("RAY_AUTH_TOKEN_PATH", str(_users_token()))
    environment.setdefault("HINTGATE_POLICY_DIR", str(config.absolute().parent))
    # A leaving Router waits 30 s for load balancers to notice. Here there is only Serve's own proxy.
    environment.setdefault("RAY_SERVE_DIRECT_INGRESS_MIN_DRAINING_PERIOD_S", "2")
    return environment


class _Stopper:
    """A signal handler: the first signal drains the gateway, and a later one cuts its requests."""

    def __init__(self, ray: subprocess.Popen[str]) -> None:
        self._ray = ray
        self.was_asked = False
        self._asked_at = 0.0

    def __call__(self, number: int, frame: object) -> None:
        if not self.was_asked:
            self.was_asked, self._asked_at = True, time.monotonic()
            assert self._ray.stdin
            self._ray.stdin.close()
            with suppress(OSError):  # The terminal may be gone.
                print("Stopping once the requests in flight are done. Ctrl-C again cuts them.", flush=True)
        elif number != signal.SIGHUP and time.monotonic() - self._asked_at > _ECHO_S:
            self._ray.send_signal(signal.SIGINT)


def serve(config: Path, on_ready: Callable[[], None], *, verbose: bool) -> None:
    """Returns once a signal has stopped the gateway. deployments/lifetime.py is the other end."""
    # A script's `&` ignores SIGINT, which the child would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with (
        TemporaryDirectory() as home,
        TemporaryFile("a+", errors="replace") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "serve_app.deployments.lifetime", str(config.absolute())],
            env=_environment(config, Path(home)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if verbose else log,
            text=True,
            start_new_session=True,  # Or Ctrl-C would reach Ray's processes too.
        ) as ray,
    ):
        stopper = _Stopper(ray)
        for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(stop) != signal.SIG_IGN:  # As `nohup` asks.
                signal.signal(stop, stopper)
        assert ray.stdout
        first_line = ray.stdout.readline()
        is_ready = first_line == "ready\n"
        if is_ready and not stopper.was_asked:
            on_ready()
        cause = "" if is_ready else first_line + ray.stdout.read()
        ray.wait()
        if cause or not stopper.was_asked:
            log.seek(0)
            what = f"Ray stopped with status {ray.returncode}" if is_ready else "hintgate cannot start"
            raise UserError(f"{what}.\n{cause or ''.join(deque(log, _LAST_LINES))}".strip())
