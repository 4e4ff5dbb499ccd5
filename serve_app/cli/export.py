"""`hintgate export`: the ledger's stored pairs, as a file."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from serve_app.cli.options import Config
from serve_app.cli.outputs import refuse_overwriting
from serve_app.core.errors import UserError


def export(
    config: Config,
    kind: Annotated[str, Option(help="A kind with `store_content: true`.")],
    out: Annotated[Path, Option(help="Where to write.")] = Path("-"),
) -> None:
    """Recorded pairs from a kind's shadow and audit traffic."""
    from serve_app.cascade.policy import kind_in
    from serve_app.config.serve_file import load
    from serve_app.ledger import shipper
    from serve_app.providers.pairs import written
    from serve_app.reports import queries

    refuse_overwriting({"--out": out}, config)
    settings, count = load(config), 0
    with shipper.flushed(settings.ledger) as store, ExitStack() as stack:
        file = sys.stdout.buffer
        for pair in queries.stored_pairs(store, kind):
            # Opened only now, so that an export of nothing leaves an earlier one alone.
            if not count and out != Path("-"):
                file = stack.enter_context(written(out))
            file.write(f"{pair}\n".encode())
            count += 1
    if not count:
        kind_in(settings, kind)
        raise UserError(
            f"`{kind}` has no stored pairs. It needs `store_content: true`, and `mode: shadow` or an audit."
        )
    print(f"Exported {count:,} pairs.", file=sys.stderr)
