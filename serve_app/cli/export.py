"""`hintgate export`: the ledger's stored pairs, as a file."""

import sys
from typing import Annotated

import typer
from typer import Option

from serve_app.cli.options import Config
from serve_app.core.errors import UserError


def export(
    config: Config,
    kind: Annotated[str, Option(help="A kind with `store_content: true`.")],
    out: Annotated[typer.FileBinaryWrite, Option(help="Where to write.", lazy=True)] = "-",  # type: ignore[assignment]
) -> None:
    """Recorded pairs from a kind's shadow and audit traffic."""
    from serve_app.cascade.policy import kind_in
    from serve_app.config.serve_file import load
    from serve_app.ledger import shipper
    from serve_app.reports import queries

    settings, count = load(config), 0
    with shipper.flushed(settings.ledger) as store:
        for pair in queries.stored_pairs(store, kind):
            out.write(f"{pair}\n".encode())
            count += 1
    if not count:
        kind_in(settings, kind)
        raise UserError(
            f"`{kind}` has no stored pairs. It needs `store_content: true`, and `mode: shadow` or an audit."
        )
    print(f"Exported {count:,} pairs.", file=sys.stderr)
