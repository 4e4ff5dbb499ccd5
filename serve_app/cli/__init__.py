"""The `hintgate` command. Each command imports what is heavy when it runs, so that all start quickly."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer
from typer import Option

from serve_app.cli import (
    check,
    estimate,
    export,
    flush,
    force_strong,
    init,
    keys,
    replay,
    report,
    run,
    trial,
    tune,
)
from serve_app.core.errors import UserError
from serve_app.core.garbage import collect_less_often

commands = typer.Typer(
    help="An LLM gateway that asks a cheap model first and checks the answer.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
commands.command()(init.init)
commands.command()(check.check)
commands.command()(run.run)
commands.command()(force_strong.force_strong)
commands.add_typer(keys.commands, name="keys")
commands.command()(estimate.estimate)
commands.command()(trial.trial)
commands.command()(report.report)
commands.command()(export.export)
commands.command()(flush.flush)
commands.command()(replay.replay)
commands.command()(tune.tune)


def main() -> None:
    collect_less_often()
    if isinstance(sys.stdout, TextIOWrapper):  # A user's own names may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        commands()
    except (UserError, OSError) as error:
        sys.exit(str(error))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"hintgate {version('hintgate')}")
        raise typer.Exit


@commands.callback()
def _options(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass
