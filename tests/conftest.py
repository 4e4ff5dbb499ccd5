import json

import pytest
import sqlalchemy as sql
from hypothesis import settings

from bench.gateway import eventually
from serve_app.config.settings import LedgerSettings
from serve_app.ledger.location import locate
from serve_app.ledger.store import Store
from tests.support.postgres import Postgres
from tests.support.provider import Provider

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def provider():
    provider = Provider()
    yield provider
    provider.close()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/ledger.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(ledger_url):
    store = Store(locate(LedgerSettings(url=ledger_url)).url)
    store.open()
    yield store
    store.engine.dispose()


@pytest.fixture
def rows(gateway):
    """Waits for a query on the main ledger to return something."""
    engine = sql.create_engine(f"sqlite:///{gateway.folder}/hintgate.db")

    def query(text, **parameters):
        with engine.connect() as connection:
            found = eventually(lambda: connection.execute(sql.text(text), parameters).mappings().all())
        return [{**row, "receipt": json.loads(row["receipt"])} for row in found]

    yield query
    engine.dispose()
