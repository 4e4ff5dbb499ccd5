"""Rates and budgets, with several Routers' ledgers on one database."""

import asyncio
import time
from itertools import count
from random import Random

import pytest
import sqlalchemy as sql
from msgspec.structs import replace

from serve_app.config.keys import Budget
from serve_app.config.settings import LedgerSettings
from serve_app.core.errors import ApiError
from serve_app.ledger import shipper
from serve_app.ledger.limits import budgets, exchange, sharing
from serve_app.ledger.limits.peers import UNANNOUNCED_SHARE
from serve_app.ledger.shipper import Ledger
from tests.support.records import CHEAP, served

DOLLAR_A_DAY = Budget(usd=1, per="day")
_numbers = count()


async def until(probe):
    async with asyncio.timeout(30):
        while not probe():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


@pytest.fixture
async def start(ledger_url, tmp_path, monkeypatch):
    """Starts more Routers, and waits until all have counted each other."""
    monkeypatch.setattr(sharing, "INTERVAL_S", 0.05)
    monkeypatch.setattr(shipper, "_INTERVAL_S", 0.05)
    monkeypatch.setattr(sharing, "PATIENCE_S", 30)
    running = []

    async def start(routers):
        new = [Ledger(LedgerSettings(url=ledger_url, spool_dir=str(tmp_path)), {}) for _ in range(routers)]
        for ledger in new:
            await ledger.start()
        running.extend(new)
        await until(lambda: all(r.limits.peers.routers == len(running) for r in running))
        return new

    start.running = running
    yield start
    for ledger in running:
        await ledger.close()
        ledger.store.engine.dispose()


def cut_off_from_the_database(ledger):
    def refuse(*_):
        raise ConnectionError

    sql.event.listen(ledger.store.engine, "engine_connect", refuse)
    return lambda: sql.event.remove(ledger.store.engine, "engine_connect", refuse)


async def turns(routers, each, per_minute, key="backend"):
    """How many of a burst get through, less those that came back while it lasted."""
    started = time.monotonic()
    asked = [r.limits.rates.take_turn(key, per_minute) for r in routers for _ in range(each)]
    results = await asyncio.gather(*asked, return_exceptions=True)
    assert {result.code for result in results if result} <= {"rate_limit_exceeded"}
    return pytest.approx(results.count(None), abs=int((time.monotonic() - started) * per_minute / 60))


async def spend(ledger, most_usd, cost_usd, takes_s=0.0):
    with await ledger.limits.budgets.reserve("backend", DOLLAR_A_DAY, most_usd) as reservation:
        await asyncio.sleep(takes_s)
        ledger.spool.append(served(next(_numbers), replace(CHEAP, cost_usd=cost_usd), at=time.time()))
        reservation.charge(cost_usd)
    return cost_usd


async def test_a_rate_holds_for_the_whole_gateway_wherever_the_traffic_lands(start):
    routers = await start(3)
    assert await turns(routers, 30, 30, "spread") == 30
    assert await turns(routers[:1], 90, 30, "on one") == 30


async def test_a_router_that_comes_later_gives_no_fresh_turns(start):
    [first] = await start(1)
    assert await turns([first], 1, 1) == 1
    [second] = await start(1)
    await first.close()
    start.running.remove(first)
    await until(lambda: second.limits.peers.routers == 1)
    with pytest.raises(ApiError, match="1 requests a minute") as refusal:
        await second.limits.rates.take_turn("backend", 1)
    assert 0 < refusal.value.retry_after_s < 60


async def test_without_the_database_each_router_takes_its_share_of_what_is_left(start, monkeypatch):
    monkeypatch.setattr(budgets, "LONGEST_WAIT_S", 0.05)
    routers = await start(2)
    reconnections = list(map(cut_off_from_the_database, routers))
    try:
        assert await turns(routers, 10, 6) == 6
        asked = [spend(router, 0.1, 0.1) for router in routers for _ in range(20)]
        assert (await asyncio.gather(*asked, return_exceptions=True)).count(0.1) == 10
    finally:
        for reconnect in reconnections:
            reconnect()


@pytest.mark.parametrize(("routers", "used"), [(1, 1), (3, 3), (3, 1)])
async def test_a_budget_is_used_up_and_overshot_by_no_more_than_the_stated_bound(start, routers, used):
    ledgers, random, costs = (await start(routers))[:used], Random(0), []

    async def call_until_refused(ledger):
        while True:
            most_usd = random.choice((0.001, 0.01, 0.1))
            costs.append(await spend(ledger, most_usd, most_usd * random.random(), random.random() / 50))

    callers = [call_until_refused(ledger) for ledger in ledgers for _ in range(40)]
    assert {error.code for error in await asyncio.gather(*callers, return_exceptions=True)} == {
        "budget_exceeded"
    }
    assert 1 <= sum(costs) <= 1 + 0.1 + (UNANNOUNCED_SHARE if used > 1 else 0)


async def test_a_tiny_request_makes_no_room_for_large_ones(start):
    routers = await start(2)
    await spend(routers[0], 1e-5, 1e-5)
    large = [spend(router, 1.44, 1.44, 0.05) for router in routers for _ in range(50)]
    assert (await asyncio.gather(*large, return_exceptions=True)).count(1.44) == 1


async def test_a_budget_counts_this_period_only_and_outlasts_its_router(start, store):
    dear = replace(CHEAP, cost_usd=50)
    store.add([served("old", dear, at=time.time() - 86400)])
    [router] = await start(1)
    await spend(router, 0.6, 0.6)
    await spend(router, 0.4, 0.4)
    await router.close()
    start.running.remove(router)
    [successor] = await start(1)
    with pytest.raises(ApiError, match="resets at"):
        await spend(successor, 0.1, 0.1)


async def test_what_a_side_run_a_caller_who_left_or_a_dead_router_holds_comes_back(start, monkeypatch):
    here, there = await start(2)
    with await here.limits.budgets.reserve("backend", DOLLAR_A_DAY, 2) as reservation:
        side_run = reservation.hand_over()
    leaves, stays = (asyncio.create_task(spend(here, 2, 0)) for _ in range(2))
    assert not (await asyncio.wait([leaves, stays], timeout=0.2))[0]
    side_run.release()
    leaves.cancel()
    await stays

    await there.limits.budgets.reserve("backend", DOLLAR_A_DAY, 2)
    reconnect = cut_off_from_the_database(there)
    try:
        waits = asyncio.create_task(spend(here, 2, 0))
        assert not (await asyncio.wait([waits], timeout=0.2))[0]
        monkeypatch.setattr(exchange, "_PRESUMED_DEAD_S", 0.1)
        await waits
    finally:
        reconnect()


async def test_a_key_far_from_its_limits_waits_for_nothing_and_then_costs_nothing(start, monkeypatch):
    monkeypatch.setattr(exchange, "_OVERLAP_S", 0)
    router, _ = await start(2)
    limits = router.limits
    await limits.rates.take_turn("backend", 600)
    with await limits.budgets.reserve("backend", DOLLAR_A_DAY, 0.01) as reservation:
        assert not limits.peers.exchange_wanted.is_set()
        reservation.charge(0.01)
    await until(lambda: not limits.rates._active and not limits.budgets._accounts)
    idle = exchange.Exchange(router.store)
    idle({}, {})
    news = idle({}, {})
    assert (news.refill_s, news.spend, news.held_elsewhere_usd) == ({}, {}, {})
