"""`hintgate run`: the gateway on this machine."""

from pathlib import Path

import typer

from serve_app.cli.check import checked
from serve_app.cli.options import ConfigArgument
from serve_app.core.errors import UserError


def run(config: ConfigArgument) -> None:
    """Check a config, fetch its embedded models, and serve it with Ray kept to this machine."""
    from tempfile import TemporaryDirectory

    from serve_app.cli.launch import is_listening, serve_run
    from serve_app.deployments.preflight import download_models

    whole, settings = checked(config)
    port = (whole.get("http_options") or {}).get("port", 8000)
    # Serve would share the port with another gateway, and each would get half the requests.
    if is_listening(int(port)):
        raise UserError(f"http_options.port: {port} is in use")
    download_models(settings)
    with TemporaryDirectory() as home:
        raise typer.Exit(serve_run(config, Path(home), port))
