"""What the commands that pay providers share: asking first, a progress bar, and stopping without waste."""

import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from typer import confirm, secho

from serve_app.core.errors import UserError

if TYPE_CHECKING:
    from serve_app.config.settings import Settings
    from serve_app.learning.buying.calls import DirectCalls
    from serve_app.providers.model import Model

INTERRUPTED = "it was interrupted"
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def agreed(offer: str, yes: bool) -> bool:
    secho(offer, err=True)
    if not (yes or sys.stdin.isatty()):
        raise UserError("Nothing was spent: there is no terminal to ask on. Add --yes to go ahead.")
    return yes or confirm("Go ahead?", err=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to tell how many are done, and of how many."""
    from rich.console import Console
    from rich.progress import Progress

    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
        task = progress.add_task(description, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def direct_calls(settings: "Settings", models: list["Model"], concurrency: int) -> "DirectCalls":
    from serve_app.deployments.preflight import preflight_models
    from serve_app.learning.buying.calls import DirectCalls

    preflight_models(settings, {model.name for model in models})
    return DirectCalls(models, concurrency)


def spend(calls: "DirectCalls", work: Callable[[], Awaitable[None]]) -> None:
    """A first Ctrl-C waits for the calls under way, which are billed anyway. A second does not."""
    import asyncio

    def interrupt() -> None:
        secho("Finishing the calls under way. Press Ctrl-C again to abandon them.", err=True)
        calls.stop(INTERRUPTED)
        for number in _SIGNALS:
            asyncio.get_running_loop().remove_signal_handler(number)

    async def run() -> None:
        for number in _SIGNALS:
            asyncio.get_running_loop().add_signal_handler(number, interrupt)
        try:
            await work()
        finally:
            await calls.close()

    asyncio.run(run())
