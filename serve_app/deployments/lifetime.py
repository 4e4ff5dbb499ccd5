"""The process that holds Ray for `hintgate run`: `serve run`, with a start that reports and a stop that drains.

Serve's own shutdown kills its proxies first, and with them every connection. So the Routers are emptied
before it is called.

It prints `ready`, or why the gateway cannot start; all that Ray prints goes to standard error. The end of
standard input stops it gently, so it also stops if its parent is killed. SIGINT stops it at once.
Either way, Ray ends with it.
"""

import asyncio
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from ray import serve
from ray.serve.schema import ApplicationStatus, ApplicationStatusOverview
from ray.serve.scripts import cli as serve_command

from serve_app.config.serve_file import application_in, read_yaml
from serve_app.core.errors import UserError
from serve_app.deployments.graph import LONGEST_REQUEST_S

_POLL_S = 0.25


def _cause(application: ApplicationStatusOverview) -> str:
    """Serve's account of a failed start, without the tracebacks."""

    def last_words(message: str) -> str:
        return re.split(r'(?m)^  File ".*\n(?: .*\n)*', message)[-1].strip()

    failed = [
        f"{name}: {last_words(deployment.message)}"
        for name, deployment in application.deployments.items()
        if deployment.status == "DEPLOY_FAILED"
    ]
    return "\n".join(failed) or last_words(application.message)


def _start(config: str, name: str, stopping: threading.Event) -> None:
    serve_command.main(["run", config, "--non-blocking"], standalone_mode=False)
    while not stopping.wait(_POLL_S):
        application = serve.status().applications[name]
        if application.status == ApplicationStatus.RUNNING:
            return
        if application.status == ApplicationStatus.DEPLOY_FAILED:
            raise UserError(_cause(application))


def _drain(name: str) -> None:
    """Returns when no Router has work. One may be starting meanwhile, or leaving after a change."""
    deadline = time.monotonic() + LONGEST_REQUEST_S
    is_quiet = False
    while not is_quiet and (left_s := deadline - time.monotonic()) > 0:
        application = serve.status().applications.get(name)
        router = application.deployments.get("Router") if application else None
        states: dict[Any, int] = router.replica_states if router else {}
        is_quiet = not (states.get("STOPPING") or states.get("UPDATING"))
        if states.get("RUNNING"):
            draining = serve.get_app_handle(name).broadcast("drain")
            # Unlike `results`, this leaves no thread behind that an exit would wait for.
            were_open = asyncio.run(draining.results_async(timeout_s=left_s, return_exceptions=True))
            is_quiet &= True not in were_open
        time.sleep(_POLL_S)  # Also lets the last bytes pass the proxy.


def main(config: str) -> None:
    report = os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    stopping = threading.Event()

    def await_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        stopping.set()

    threading.Thread(target=await_end_of_input, daemon=True).start()
    name = application_in(read_yaml(Path(config))).get("name", "default")
    with suppress(KeyboardInterrupt):
        try:
            _start(config, name, stopping)
        except Exception as error:
            print(error, file=report)
            sys.exit(1)
        with suppress(BrokenPipeError):
            print("ready", file=report)
        stopping.wait()
        with suppress(TimeoutError):
            _drain(name)
        serve.shutdown()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    main(sys.argv[1])
