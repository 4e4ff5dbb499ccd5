"""`hintgate keys`: keys that need no deploy. It works on the ledger, so it needs no key itself."""

import getpass
import json
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from serve_app.cli.options import AsJson, Config
from serve_app.cli.terminal import Result, show, show_table
from serve_app.core.errors import ApiError, UserError

if TYPE_CHECKING:
    from serve_app.ledger.keys.managing import KeyManager

commands = Typer(
    help="Make, change, revoke and list keys while the gateway runs.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

KeyName = Annotated[str, Argument(metavar="NAME")]
KeySettings = Annotated[
    list[str] | None,
    Argument(metavar="[SETTING=VALUE]...", help="Values are YAML: 'budget={usd: 5, per: day}'."),
]
_NOT_SETTINGS = ("name", "source", "state", "problems", "changed_at", "changed_by")


@contextmanager
def _manager(config: Path) -> Iterator["KeyManager"]:
    from serve_app.config.serve_file import load
    from serve_app.ledger.keys.managing import KeyManager
    from serve_app.ledger.shipper import flushed

    settings = load(config)
    with flushed(settings.ledger) as store:
        # A relative path names another ledger in another folder, where a key would do nothing.
        print(f"The ledger is {store.engine.url.database}.", file=sys.stderr)
        try:
            yield KeyManager(settings, store)
        except ApiError as error:
            raise UserError(error.message) from None


def _operator() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = "unknown"
    return f"cli:{user}@{socket.gethostname()}"


def _parsed(settings: list[str] | None) -> Result:
    import yaml

    parsed: Result = {}
    for setting in settings or ():
        name, _, text = setting.partition("=")
        if not text or name in parsed:
            raise UserError(f"{name}: give each setting once, as SETTING=VALUE")
        try:
            # Every scalar stays text, for its setting's own type to read: `0100` is then no octal.
            parsed[name] = None if text == "null" else yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise UserError(f"{name}: {error}") from None
    return parsed


def _show_secret(key: Result) -> None:
    print(f"This is the key `{key['name']}`. It cannot be shown again.", file=sys.stderr)
    print(key["key"])


def _in_brief(settings: Result) -> str:
    given = {
        name: value
        for name, value in settings.items()
        if value or (value == [] and name in ("kinds", "models"))
    }
    return " ".join(
        f"{name}={json.dumps(value)}" for name, value in given.items() if name not in _NOT_SETTINGS
    )


def _show_keys(listing: Result) -> None:
    rows = ((key["name"], key["source"], key["state"], _in_brief(key)) for key in listing["keys"])
    show_table(["Key", "In", "State", "Settings"], rows)
    for key in listing["keys"]:
        for problem in key["problems"]:
            print(f"{key['name']}: {problem}")


def _show_changes(listing: Result) -> None:
    rows = ((c["at"], c["name"], c["action"], c["by"], _in_brief(c["settings"])) for c in listing["changes"])
    show_table(["When", "Key", "Was", "By", "Settings"], rows)


@commands.command()
def create(name: KeyName, config: Config, settings: KeySettings = None, as_json: AsJson = False) -> None:
    """Make a key, and print it this once."""
    with _manager(config) as manager:
        show(manager.create(_parsed(settings) | {"name": name}, _operator()), as_json, _show_secret)


@commands.command()
def change(name: KeyName, config: Config, settings: KeySettings = None, as_json: AsJson = False) -> None:
    """Replace some of a key's settings. The value `null` unsets one."""
    if not settings:
        raise UserError("give at least one SETTING=VALUE")
    with _manager(config) as manager:
        key = manager.change(name, _parsed(settings), _operator())
    show(key, as_json, lambda _: _show_keys({"keys": [key]}))


@commands.command()
def rotate(name: KeyName, config: Config, as_json: AsJson = False) -> None:
    """Give a key a new secret, and end the old one. Its name, settings and spend stay."""
    with _manager(config) as manager:
        show(manager.change(name, {"rotate": True}, _operator()), as_json, _show_secret)


@commands.command()
def revoke(name: KeyName, config: Config, as_json: AsJson = False) -> None:
    """End a key for good."""
    with _manager(config) as manager:
        show(manager.revoke(name, _operator()), as_json, lambda _: print(f"The key `{name}` is revoked."))


@commands.command("list")
def list_keys(
    config: Config,
    revoked: Annotated[bool, Option("--revoked", help="Revoked keys too.")] = False,
    as_json: AsJson = False,
) -> None:
    """The config's keys and the ledger's."""
    with _manager(config) as manager:
        show({"keys": manager.listing(with_revoked=revoked)}, as_json, _show_keys)


@commands.command()
def history(
    config: Config, name: Annotated[str | None, Argument(metavar="[NAME]")] = None, as_json: AsJson = False
) -> None:
    """Who changed which key, and when. The newest come first."""
    found: list[Result] = []
    with _manager(config) as manager:
        while page := manager.history(name, found[-1]["number"] if found else None):
            found += page
    show({"changes": found}, as_json, _show_changes)
