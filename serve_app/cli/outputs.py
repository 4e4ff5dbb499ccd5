"""Keeping a command from writing over what it reads."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from serve_app.core.errors import UserError


def _files_of(config: Path) -> Iterator[Path]:
    """A config, and the weights, recordings and ledger that it names."""
    from serve_app.config.serve_file import application_in, read_yaml, settings_in, weight_files
    from serve_app.ledger.location import is_sqlite, locate

    yield config
    settings = settings_in(whole := read_yaml(config), config.parent)
    yield from weight_files(application_in(whole)["args"], config.parent)
    yield from (Path(model.pairs) for _, model in settings.places() if model.pairs)
    with suppress(UserError):  # Most commands need no ledger, and its variable may not be set.
        url, spool = locate(settings.ledger)
        yield from spool.rglob("*")
        if is_sqlite(url):
            yield from (Path(url.partition(":///")[2] + end) for end in ("", "-wal", "-shm"))


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.is_file() and one.samefile(other)  # Also through links. /dev/null may be used twice.
    return one.resolve() == other.resolve()


def refuse_overwriting(outputs: Mapping[str, Path | None], config: Path | None, *inputs: Path | None) -> None:
    """Raises UserError if an option's file is one that the command reads, or that another option writes."""
    wanted = {option: path for option, path in outputs.items() if path}
    if not wanted:
        return
    from serve_app.learning.buying.purchases import purchases_path

    inputs += tuple(purchases_path(path) for path in inputs if path and path.name)
    taken = {path: "is an input" for path in (*inputs, *(_files_of(config) if config else ())) if path}
    for option, output in wanted.items():
        for path, why in taken.items():
            if _same(output, path):
                raise UserError(f"{option} would overwrite {path}, which {why}")
        taken[output] = f"{option} writes"
