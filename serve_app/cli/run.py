"""`hintgate run`: the gateway on this machine."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from serve_app.cli.check import checked
from serve_app.cli.options import ConfigArgument
from serve_app.core.errors import UserError

if TYPE_CHECKING:
    from serve_app.config.settings import Settings

_ROUTES_S = 5
_FIRST_REQUEST = (
    '{"model": "auto", "messages": [{"role": "user", "content": "What is the capital of France?"}]}'
)


def run(
    config: ConfigArgument,
    verbose: Annotated[bool, Option("--verbose", help="Also show what Ray prints.")] = False,
) -> None:
    """Check a config, fetch its embedded models, and serve it with Ray kept to this machine."""
    from serve_app.cli.launch import is_listening, is_serving, serve
    from serve_app.config.serve_file import application_in
    from serve_app.deployments.preflight import download_models
    from serve_app.ledger.shipper import flushed

    whole, settings = checked(config)
    http: dict[str, Any] = {"host": "127.0.0.1", "port": 8000} | (whole.get("http_options") or {})
    # Serve would share the port with another gateway, and each would get half the requests.
    if is_listening(int(http["port"])):
        raise UserError(f"http_options.port: {http['port']} is in use")
    download_models(settings)
    url = _address(http) + (application_in(whole).get("route_prefix") or "").rstrip("/")

    def on_ready() -> None:
        # The proxy learns of the routes a moment after Serve calls them ready.
        deadline = time.monotonic() + _ROUTES_S
        while not is_serving(url) and time.monotonic() < deadline:
            time.sleep(0.1)
        print(_welcome(url, settings), flush=True)

    print("Starting Ray and the five deployments...", flush=True)
    if any(model.api == "embedded" for _, model in settings.places()):
        print("Loading the models, which can take a minute or two...", flush=True)
    serve(config, on_ready, verbose=verbose)
    # Routers that were cut short had no time to ship their spools.
    with flushed(settings.ledger):
        print("Stopped.")


def _address(http: dict[str, Any]) -> str:
    host = "127.0.0.1" if http["host"] in ("0.0.0.0", "::") else http["host"]
    scheme = "https" if http.get("ssl_certfile") else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{http['port']}"


def _welcome(url: str, settings: "Settings") -> str:
    from tempfile import gettempdir

    variables = (key.key_env for key in settings.keys.values() if os.environ.get(key.key_env or ""))
    key = "" if settings.allow_anonymous else f' -H "Authorization: Bearer ${next(variables, "KEY")}"'
    logs = Path(os.environ.get("RAY_TMPDIR") or gettempdir(), "ray/session_latest/logs/serve")
    return (
        f"hintgate is serving at {url}/v1. Try it:\n\n"
        f"  curl {url}/v1/chat/completions{key} \\\n"
        f"    -H 'Content-Type: application/json' \\\n"
        f"    -d '{_FIRST_REQUEST}'\n\n"
        f"Dashboard: {url}/dashboard\n"
        f"Logs: {logs}\n"
        "Ctrl-C stops it."
    )
