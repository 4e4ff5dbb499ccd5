"""Shipping the spool of a Router that died on another node."""

import msgspec
import pytest

from serve_app.config.settings import LedgerSettings
from serve_app.deployments import sweep
from serve_app.ledger.location import locate
from tests.support.records import served


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """A ledger with one record in an abandoned spool."""
    monkeypatch.setattr(sweep, "_RETRY_S", 0)
    settings = LedgerSettings(url=f"sqlite:///{tmp_path}/ledger.db")
    (folder := locate(settings).spool_dir).mkdir(parents=True)
    (folder / "left.jsonl").write_bytes(msgspec.json.encode(served(1)) + b"\n")
    return settings


def test_a_sweep_gives_up_on_a_database_that_stays_away_and_the_next_ships_the_spool(settings, tmp_path):
    (database := tmp_path / "ledger.db").write_text("not a database" * 100)
    sweep.sweep(settings)
    assert len(list(locate(settings).spool_dir.iterdir())) == 1
    database.unlink()
    sweep.sweep(settings)
    assert not list(locate(settings).spool_dir.iterdir())
