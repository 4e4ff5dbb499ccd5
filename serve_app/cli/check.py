"""`hintgate check`: a config's mistakes, found without starting Ray."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from serve_app.cli.options import ConfigArgument

if TYPE_CHECKING:
    from serve_app.config.settings import Settings


def check(config: ConfigArgument) -> None:
    """Validate a config, its secrets, prices and gates, without starting Ray."""
    checked(config)


def checked(path: Path) -> tuple[Any, "Settings"]:
    """The whole config, and the gateway's settings in it."""
    from serve_app.config.serve_file import misses_disconnects, read_yaml, settings_in
    from serve_app.deployments.preflight import guessed_prices, preflight

    config = read_yaml(path)
    preflight(settings := settings_in(config, path.parent))
    for notice in guessed_prices(settings):
        print(notice, file=sys.stderr)
    if misses_disconnects(config):
        print(
            "controller_options: HAProxy will miss callers who leave, and their model calls will run on. "
            "Copy RAY_SERVE_HAPROXY_BALANCE_ALGORITHM from the starter configs.",
            file=sys.stderr,
        )
    print(f"{path} is valid. Models: {', '.join(settings.models)}. Kinds: {', '.join(settings.kinds)}.")
    return config, settings
