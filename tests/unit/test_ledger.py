import shutil
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest
import sqlalchemy as sql
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from msgspec.structs import replace

from serve_app.cascade.policy import policy_of
from serve_app.config.serve_file import load
from serve_app.config.settings import LedgerSettings
from serve_app.learning.keeper import StandingKeeper
from serve_app.ledger import tables
from serve_app.ledger.evidence import read_evidence
from serve_app.ledger.limits.spend import read_spend
from serve_app.ledger.location import locate
from serve_app.ledger.shipper import Ledger, flushed
from serve_app.ledger.totals import CAUSES_PER_GATE
from serve_app.reports import queries
from serve_app.reports.report import build_report
from serve_app.telemetry.metrics import Metrics
from tests.support.pairs import write_config
from tests.support.records import CHEAP, REFUSED, STRONG, served, shadowed, sums_of

FORMAT_1 = Path(__file__).parent.parent / "formats" / "1"


@pytest.fixture
def settings(tmp_path):
    return load(
        write_config(
            tmp_path,
            {name: {"mode": "shadow"} for name in ("good", "better", "poor", "new", "wrong", "changed")},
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
    assert (
        report["requests"],
        report["cost_usd"],
        read_evidence(store.engine, {"default": "f"})["default"].requests,
    ) == (
        300,
        0.3,
        300,
    )
    assert read_evidence(store.engine, {"default": "other models"}) == {}


async def test_retention_deletes_old_rows_and_keeps_their_totals(store, ledger_url, settings, tmp_path):
    store.add([served(1), served(2, at=4e9)])
    ledger = Ledger(LedgerSettings(url=ledger_url, retention_days=30, spool_dir=str(tmp_path)), {})
    await ledger.start()
    await ledger.close()
    assert [row["id"] for row in queries.recent_requests(store, 9)] == ["req_2"]
    assert sum(sums_of(store)["outcome"].values()) == 2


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


async def test_the_kind_to_move_next_saves_most_of_those_that_are_ready(store, settings):
    traffic = {"good": (320, [CHEAP], 0), "better": (350, [CHEAP], 0), "new": (99, [CHEAP], 0)}
    traffic |= {"poor": (500, [REFUSED, STRONG], 0), "wrong": (500, [CHEAP], 1), "changed": (900, [CHEAP], 0)}
    policies = {kind: policy_of(settings, kind) for kind in traffic}
    for kind, (count, attempts, loss) in traffic.items():
        under = ("old", "old") if kind == "changed" else (policies[kind].fingerprint, policies[kind].terms)
        store.add([shadowed(n, *attempts, kind=kind, under=under, loss=loss) for n in range(count)])
    await (keeper := StandingKeeper(store, policies, fitter=None)).start()
    keeper.close()
    report = build_report(settings, store, None)
    assert report["move_next"] == "better"
    changed = report["kinds"].pop("changed")
    assert (changed["shadow"], changed["loss"], changed["shadow_usd"]) == (None, None, pytest.approx(0.9))
    assert {name for name, kind in report["kinds"].items() if kind["shadow"]["holding_back"]} == {
        "new",
        "poor",
        "wrong",
    }


def test_damaged_evidence_is_begun_again_and_keeps_no_row_out(store):
    store.add([served(1)])
    with store.writing() as connection:
        connection.execute(tables.evidence.update().values(state='{"at": null}'))
    store.add([served(2)])
    assert read_evidence(store.engine, {"default": "f"})["default"].requests == 1


def test_a_gate_whose_reasons_vary_gets_a_bounded_number_of_totals(store, settings):
    def refusal(number):
        return served(number, replace(REFUSED, gate="my:gate", reason=f"order {number} is wrong"), STRONG)

    for start in range(0, 300, 15):
        store.add([refusal(number) for number in range(start, start + 15)])
    store.add([served("last", REFUSED, STRONG)])
    reasons = build_report(settings, store, None)["kinds"]["default"]["gate_reasons"]
    assert (len(reasons), sum(reasons.values())) == (CAUSES_PER_GATE + 2, 301)
    assert (reasons["my:gate: other"], reasons["schema: breaks `type`"]) == (300 - CAUSES_PER_GATE, 1)


def test_error_codes_that_vary_make_a_bounded_number_of_series():
    counter = Mock()
    metrics = Metrics(lambda *_: counter, Mock(), Mock())
    for number in range(500):
        metrics.count("rejections", f"code_{number}")
        metrics.flush(0)
    codes = Counter(call.args[1]["code"] for call in counter.inc.call_args_list)
    assert (len(codes), codes["other"]) == (51, 450)


def _restore_the_released_ledger(url):
    """The dump is SQLite's, so its rows are copied into the tables of the first migration."""
    with closing(sqlite3.connect(":memory:")) as released:
        released.executescript((FORMAT_1 / "ledger.sql").read_text())
        if url.startswith("sqlite"):
            with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as copy:
                released.backup(copy)
            return
        released.row_factory = sqlite3.Row
        with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(tables.__file__).with_name("migrations")))
            command.upgrade(config, "0001")
            for table in (tables.requests, tables.side_runs, tables.totals, tables.evidence):
                for row in released.execute(f"SELECT * FROM {table.name}"):
                    connection.execute(table.insert(), dict(row))


def test_a_ledger_and_spool_of_the_first_format_open_whole(ledger_url, tmp_path, settings):
    ledger = LedgerSettings(url=ledger_url, spool_dir=str(tmp_path / "spool"))
    _restore_the_released_ledger(locate(ledger).url)
    (spool := locate(ledger).spool_dir).mkdir(parents=True)
    shutil.copy(FORMAT_1 / "spool.jsonl", spool)
    with flushed(ledger) as store, store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        report = build_report(settings, store, None)
        assert (report["requests"], report["cost_usd"], report["shadow_usd"]) == (3, 0.024, 0.002)
        whole = {name: report[name] for name in ("requests", "cost_usd", "baseline_usd")}
        assert build_report(settings, store, None, "key")["groups"] == {"backend": whole}
        assert build_report(settings, store, None, "user")["groups"] == {"": whole}
        assert queries.find_request(store, "req_2")["receipt"]["attempts"][0]["gate"] == "schema"
        assert read_evidence(store.engine, {"default": "f"})["default"].requests == 2
        assert read_spend(connection, None, 1e9)["backend"].month_usd == pytest.approx(0.024)
