import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from serve_app.config.serve_file import load
from serve_app.config.settings import LedgerSettings
from serve_app.ledger import tables
from serve_app.ledger.budgets import Budgets
from serve_app.ledger.location import locate
from serve_app.ledger.shipper import Ledger, flushed, ship
from serve_app.ledger.spool import Spool
from serve_app.ledger.store import Store
from serve_app.reports import queries
from serve_app.reports.report import build_report
from tests.support.pairs import write_config
from tests.support.records import CHEAP, REFUSED, STRONG, served, shadowed

FORMAT_1 = Path(__file__).parent.parent / "formats" / "1"


@pytest.fixture
def store(ledger_url):
    store = Store(locate(LedgerSettings(url=ledger_url)).url)
    store.open()
    yield store
    store.engine.dispose()


@pytest.fixture
def settings(tmp_path):
    return load(
        write_config(
            tmp_path, {name: {"mode": "shadow"} for name in ("good", "better", "poor", "new", "wrong")}
        )
    )


def test_the_migrations_build_the_tables_that_the_code_expects(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_records_offered_again_or_at_once_count_once(store, settings):
    records = [served(number) for number in range(300)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(store.add, [records[:200], records[100:], records[:200], records + records]))
    report = build_report(settings, store, None)
    assert (report["requests"], report["cost_usd"], store.evidence({"default": "f"})["default"].requests) == (
        300,
        0.3,
        300,
    )
    assert store.evidence({"default": "other models"}) == {}


def test_a_segment_is_shipped_by_its_writer_or_once_abandoned(store, tmp_path):
    writer, neighbour = Spool(tmp_path / "spool"), Spool(tmp_path / "spool")
    writer.append(served(1))
    ship(neighbour, store)
    assert queries.find_request(store, "req_1") is None

    [segment] = writer.take()
    segment.file.write(b'{"type": "requ')
    segment.file.close()
    ship(neighbour, store)
    assert queries.find_request(store, "req_1")["cost_usd"] == 0.001
    assert [path.read_bytes() for path in (tmp_path / "spool").iterdir()] == [b'{"type": "requ']


def test_records_outlive_the_removal_of_the_spools_folder(store, tmp_path):
    spool = Spool(tmp_path / "spool")
    for number in (1, 2):
        spool.append(served(number))
        shutil.rmtree(tmp_path / "spool")
        ship(spool, store)
    assert len(queries.recent_requests(store, 9)) == 2


async def test_retention_deletes_old_rows_and_keeps_their_totals(store, ledger_url, settings, tmp_path):
    store.add([served(1), served(2, at=4e9)])
    ledger = Ledger(
        LedgerSettings(url=ledger_url, retention_days=30, spool_dir=str(tmp_path)), {}, Budgets({}, lambda: 1)
    )
    await ledger.start()
    await ledger.close()
    assert [row["id"] for row in queries.recent_requests(store, 9)] == ["req_2"]
    assert sum(queries.sums_by_kind(store, 0)["default"]["outcome"].values()) == 2


def test_a_report_has_rates_and_percentiles(store, settings):
    store.add(
        [served(n, duration_s=n / 100) for n in range(1, 101)]
        + [served(n, REFUSED, STRONG) for n in range(200, 225)]
    )
    kind = build_report(settings, store, None)["kinds"]["default"]
    assert (kind["outcomes"], kind["gate_reasons"]) == (
        {"small": 100, "large": 25},
        {"schema: breaks `type`": 25},
    )
    assert (kind["escalation"]["rate"], kind["break_even_escalation_rate"]) == pytest.approx((0.2, 0.9))
    assert kind["latency_s"]["small"] == pytest.approx({"p50": 0.5, "p95": 0.95, "p99": 0.99}, rel=0.02)
    assert kind["correctness_checked"] is False


def test_the_kind_to_move_next_saves_most_of_those_that_are_ready(store, settings):
    traffic = {"good": (120, [CHEAP], True), "better": (150, [CHEAP], True), "new": (99, [CHEAP], True)}
    traffic |= {"poor": (500, [REFUSED, STRONG], None), "wrong": (500, [CHEAP], False)}
    for kind, (count, attempts, agreed) in traffic.items():
        store.add([shadowed(f"{kind}{n}", *attempts, kind=kind, agreed=agreed) for n in range(count)])
    report = build_report(settings, store, None)
    assert report["move_next"] == "better"
    assert {name for name, kind in report["kinds"].items() if kind["shadow"]["holding_back"]} == {
        "new",
        "poor",
        "wrong",
    }


def test_a_ledger_and_spool_of_the_first_format_open_whole(tmp_path, settings):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        database.executescript((FORMAT_1 / "ledger.sql").read_text())
    (spool := locate(settings.ledger).spool_dir).mkdir(parents=True)
    shutil.copy(FORMAT_1 / "spool.jsonl", spool)
    with flushed(settings.ledger) as store:
        report = build_report(settings, store, None)
        assert (report["requests"], report["cost_usd"], report["shadow_usd"]) == (3, 0.024, 0.002)
        assert queries.find_request(store, "req_2")["receipt"]["attempts"][0]["gate"] == "schema"
        assert store.evidence({"default": "f"})["default"].requests == 2
