"""`hintgate flush`: the spool's rows, into the ledger."""

from serve_app.cli.options import Config


def flush(config: Config) -> None:
    """Ship what stopped Routers left in this machine's spool to the ledger."""
    from serve_app.config.serve_file import load
    from serve_app.ledger.shipper import flushed

    with flushed(load(config).ledger):
        print("Nothing that a stopped Router wrote is left in the spool.")
