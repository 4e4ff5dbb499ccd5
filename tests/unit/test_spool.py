"""The spool, through dead writers, full disks and databases that refuse."""

import os
import shutil
from contextlib import contextmanager
from unittest.mock import Mock

import psutil
import pytest
import sqlalchemy as sql
from msgspec.structs import replace

from serve_app.api.accounts import Accounts
from serve_app.api.keys import Key
from serve_app.config.keys import KeySettings
from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import ApiError
from serve_app.ledger.records import cut_off, decode
from serve_app.ledger.shipper import ship
from serve_app.ledger.spool import Spool
from serve_app.ledger.spool_files import SpoolFile
from serve_app.reports import queries
from tests.support.records import CHEAP, STRONG, served, sums_of


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "spool"


def provisional(number, *attempts):
    receipt = cut_off(f"req_{number}", "t", "default", tuple(replace(a, estimated=True) for a in attempts))
    return replace(served(number), receipt=receipt, status=502, provisional=True)


def die(spool):
    """Frees its locks, as the kernel would."""
    for file in filter(None, (spool._open, spool._sealed, spool._in_flight._file)):
        file.close()


def rows(store):
    return {row["id"]: (row["status"], row["cost_usd"]) for row in queries.recent_requests(store, 10**4)}


def open_files(folder):
    return [file.path for file in psutil.Process().open_files() if file.path.startswith(str(folder))]


@contextmanager
def full_disk():
    """A few bytes of each write still fit."""
    write = os.pwrite
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "pwrite", lambda file, data, offset: write(file, data[:9], offset))
        yield


@contextmanager
def refusing_writes(store):
    refuse = [
        "CREATE TRIGGER no BEFORE INSERT ON requests BEGIN SELECT raise(ABORT, 'no'); END",
        "DROP TRIGGER no",
    ]
    if store.engine.name == "postgresql":
        refuse = [
            f"ALTER TABLE requests {what}"
            for what in ("ADD CONSTRAINT never CHECK (false) NOT VALID", "DROP CONSTRAINT never")
        ]
    with store.writing() as connection:
        connection.exec_driver_sql(refuse[0])
    yield
    with store.writing() as connection:
        connection.exec_driver_sql(refuse[1])


def test_a_file_is_shipped_by_its_writer_or_once_abandoned(store, folder):
    writer, neighbour = Spool(folder), Spool(folder)
    writer.append(served(1))
    ship(neighbour, store)
    assert rows(store) == {}

    writer._open.append(b'{"type": "requ')
    die(writer)
    ship(neighbour, store)
    assert rows(store) == {"req_1": (200, 0.001)}
    assert [path.read_bytes() for path in folder.iterdir()] == [b'{"type": "requ']


def test_records_outlive_the_removal_of_the_spools_folder(store, folder):
    spool = Spool(folder)
    for number in (1, 2):
        spool.append(served(number))
        shutil.rmtree(folder)
        ship(spool, store)
    assert len(rows(store)) == 2


def test_a_dead_writers_calls_in_flight_are_recorded_and_its_ended_ones_count_once(store, folder):
    writer, neighbour = Spool(folder), Spool(folder)
    for number in ("shipped", "spooled", "cut"):
        writer.note(provisional(number, CHEAP))
    writer.note(provisional("cut", CHEAP, STRONG))
    writer.append(served("shipped"))
    for spool in (writer, neighbour):
        ship(spool, store)
    writer.append(served("spooled"))
    die(writer)

    # While another shipper has the real records, the provisional ones wait.
    taken = SpoolFile.adopt(next(folder.glob("*.jsonl")))
    ship(neighbour, store)
    assert list(rows(store)) == ["req_shipped"]
    taken.close()

    ship(neighbour, store)
    assert rows(store) == {"req_shipped": (200, 0.001), "req_spooled": (200, 0.001), "req_cut": (502, 0.011)}
    spend = sums_of(store)["spend"]
    assert (spend["served"], spend["estimated"]) == pytest.approx((0.013, 0.011))
    assert list(folder.iterdir()) == []


def test_the_file_of_calls_in_flight_stays_small_and_keeps_a_long_call(folder):
    spool = Spool(folder)
    spool.note(provisional("long", STRONG))
    for number in range(5000):
        spool.note(provisional(number, CHEAP))
        spool.append(served(number))
    [lines] = [path.read_bytes().splitlines() for path in folder.glob("*.in-flight")]
    assert (len(lines) < 1100, decode(lines[0]).receipt.request_id) == (True, "req_long")
    die(spool)


def test_a_database_that_refuses_writes_costs_no_more_files_and_no_record(store, folder):
    spool = Spool(folder)
    with refusing_writes(store):
        for number in range(20):
            spool.append(served(number))
            with pytest.raises(sql.exc.IntegrityError):
                ship(spool, store)
        assert len(open_files(folder)) == len(list(folder.iterdir())) == 2
    ship(spool, store)
    assert (len(rows(store)), list(folder.iterdir())) == (20, [])


def test_a_row_that_can_never_go_in_is_set_aside_and_holds_up_no_other(store, folder):
    spool = Spool(folder)
    records = [served(number) for number in range(40)]
    records[7] = replace(records[7], status=10**19)
    records[30] = replace(records[30], at=1e300)
    for record in records:
        spool.append(record)
    ship(spool, store)
    [aside] = folder.iterdir()
    assert list(map(decode, aside.read_bytes().splitlines())) == [records[7], records[30]]
    assert len(rows(store)) == sum(sums_of(store)["outcome"].values()) == 38


@pytest.mark.parametrize("disk_recovers", [True, False])
async def test_on_a_full_disk_each_row_says_what_its_caller_got(store, ledger_url, folder, disk_recovers):
    accounts = Accounts(Mock(ledger=LedgerSettings(url=ledger_url, spool_dir=str(folder))), {}, Mock())
    key = Key("backend", KeySettings(key_env="K"))
    await accounts.ledger.start()
    reservation = await accounts.reserve(key, float)
    with full_disk():
        with pytest.raises(ApiError) as withheld:
            accounts.enter(served(1), reservation)
        accounts.enter(replace(served(2), status=400), reservation)
        for _ in range(50):
            with pytest.raises(ApiError, match="disk is full"):
                await accounts.reserve(key, float)
        assert len(open_files(folder)) <= 2
        if not disk_recovers:
            await accounts.ledger.close()
    if disk_recovers:
        await accounts.ledger.close()
    accounts.ledger.store.engine.dispose()
    assert rows(store) == {"req_1": (withheld.value.status, 0.001), "req_2": (400, 0.001)}
    row = queries.find_request(store, "req_1")
    assert (row["status"], row["outcome"], row["baseline_usd"]) == (503, "failed", 0)
    assert not list(folder.rglob("*.aside"))
