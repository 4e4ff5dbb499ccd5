"""Killing replicas and databases, rolling changes, overload and budgets."""

import os
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from random import Random

import psutil
import pytest
import sqlalchemy as sql

from bench.gateway import eventually
from serve_app.config.settings import LedgerSettings
from serve_app.ledger.location import locate
from tests.served.conftest import key
from tests.support.load import load
from tests.support.provider import GOOD, HEDGE, Say


def kill(gateway, ask, deployment):
    pids = {replica["pid"] for replica in gateway.replicas(deployment, ask.name)}
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    return lambda: eventually(lambda: {r["pid"] for r in gateway.replicas(deployment, ask.name)} - pids, 90)


def answered(outcomes, more):
    """Waits for this many more answers."""
    wanted = sum(outcome.status == 200 for outcome in outcomes) + more
    eventually(lambda: sum(outcome.status == 200 for outcome in outcomes) >= wanted, 90)


@contextmanager
def stopped(engine, request):
    if engine.name == "postgresql":
        server = request.getfixturevalue("postgres")
        server.stop()
        yield
        server.start()
        return
    # SQLite has no server to stop; another process holding its lock has the same effect.
    with closing(engine.raw_connection()) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield
        connection.rollback()


@pytest.mark.long
def test_the_ledger_equals_the_providers_bill_through_a_kill_and_an_outage(
    deploy, gateway, provider, ledger_url, request
):
    random, scripts = Random(0), {}

    def make_body():
        cheap, strong = ((random.randint(1, 5000), random.randint(1, 900)) for _ in range(2))
        script = provider.script(
            Say(HEDGE if random.random() < 0.3 else GOOD, tokens=cheap, delay_s=0.02), Say(tokens=strong)
        )
        script.steps["cheap"].extra = script.steps["strong"].extra = {"system_fingerprint": script.marker}
        scripts[script.marker] = script
        return {"messages": script.messages}

    def bill(script):
        calls = [(call, 1) for call in script.cheap] + [(call, 10) for call in script.strong]
        return (
            sum(times * (0.2 * call.step.tokens[0] + 1.2 * call.step.tokens[1]) for call, times in calls)
            / 1e6
        )

    engine = sql.create_engine(locate(LedgerSettings(url=ledger_url)).url, pool_pre_ping=True)
    with deploy(ledger={"url": ledger_url}) as ask, load(ask.url, make_body, 12) as outcomes:
        answered(outcomes, 200)
        kill(gateway, ask, "Router")()
        answered(outcomes, 100)
        with stopped(engine, request):
            answered(outcomes, 200)
            kill(gateway, ask, "Router")()
            answered(outcomes, 200)
        answered(outcomes, 100)

    billed = {
        o.receipt["request_id"]: bill(scripts[o.body["system_fingerprint"]])
        for o in outcomes
        if o.status == 200
    }
    with engine.connect() as connection:
        recorded = dict(connection.execute(sql.text("SELECT id, cost_usd FROM requests")).all())
        total = connection.scalar(sql.text("SELECT sum(value) FROM totals WHERE measure = 'key_spend'"))
    engine.dispose()
    assert {id_: recorded.get(id_) for id_ in billed} == pytest.approx(billed, abs=1e-11)
    assert total == pytest.approx(sum(recorded.values()))
    # A request can be on record and its reply lost with the Router.
    assert len(recorded) - len(billed) <= 2 * 12


@pytest.mark.long
def test_no_model_is_paid_while_the_spool_cannot_be_written(deploy, provider, tmp_path):
    ledger = {"url": f"sqlite:///{tmp_path}/ledger.db", "spool_dir": str(blocked := tmp_path / "spool")}
    script = provider.script()
    with deploy(ledger=ledger) as ask:
        blocked.touch()
        assert [ask(script).error["code"] for _ in range(3)] == ["ledger_unwritable"] * 3
        assert len(script.cheap) == 1
        blocked.unlink()
        assert ask(script).status == 200
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
        assert database.execute("SELECT status FROM requests ORDER BY at").fetchall() == [(503,), (200,)]


def test_losing_a_stage_costs_money_and_no_request(deploy, gateway, provider):
    good, refused = (provider.script(Say(delay_s=0.05)), provider.script(Say(HEDGE), Say(delay_s=0.5)))
    turn = count()

    def faults():
        return [(a, o.receipt["outcome"]) for o in outcomes for a in o.receipt["attempts"] if "error" in a]

    with (
        deploy() as ask,
        load(ask.url, lambda: {"messages": (good, refused)[next(turn) % 2].messages}, 8) as outcomes,
    ):
        # A killed one may be back before any request gives up on it; a frozen one is not.
        [gates] = gateway.replicas("GateEvaluator", ask.name)
        os.kill(gates["pid"], signal.SIGSTOP)
        eventually(lambda: any(attempt["error"] == "ungated" for attempt, _ in faults()))
        for stage in ("GateEvaluator", "Bucketer", "CheapModel", "StrongModel"):
            answered(outcomes, 30)
            kill(gateway, ask, stage)()
        answered(outcomes, 30)
    assert {outcome.status for outcome in outcomes} == {200}
    assert {outcome.body["choices"][0]["message"]["content"] == HEDGE for outcome in outcomes} == {False}
    assert {(a["stage"], outcome) for a, outcome in faults()} == {("cheap", "large"), ("strong", "large")}
    lost = [attempt for attempt, _ in faults() if attempt["error"] == "replica_lost"]
    assert lost
    assert all(attempt["estimated"] and attempt["cost_usd"] for attempt in lost)


@pytest.mark.long
def test_neither_a_bad_nor_a_rolling_change_fails_a_request_or_cuts_a_stream(deploy, gateway, provider):
    script = provider.script(Say(delay_s=0.05))
    long = provider.script(Say("word " * 250, pause_s=0.1))
    with (
        deploy() as ask,
        ThreadPoolExecutor() as pool,
        load(ask.url, lambda: {"messages": script.messages}, 4) as outcomes,
    ):
        stream = pool.submit(ask, long, stream=True)
        eventually(lambda: long.cheap)
        ask.application["args"]["kinds"]["default"]["cheap"] = "misspelt"
        ask.redeploy()
        eventually(lambda: gateway.status(ask.name)["status"] == "DEPLOY_FAILED", 90)
        answered(outcomes, 20)
        ask.application["args"]["kinds"]["default"]["cheap"] = "cheap"
        ask.application["args"]["keys"]["added"] = key("added-key")
        ask.redeploy()
        eventually(lambda: ask(script, headers={"authorization": "Bearer added-key"}).status == 200, 90)
        assert (stream.result().text, stream.result().outcome) == ("word " * 250, "small")
        eventually(lambda: gateway.status(ask.name)["status"] == "RUNNING", 90)
    # Each stage has one replica, which serves on until its successor is ready.
    assert {(outcome.status, outcome.receipt["outcome"]) for outcome in outcomes} == {(200, "small")}


@pytest.mark.long
def test_serves_own_policy_scales_a_stage_up_from_none_and_each_replica_gets_work(deploy, gateway, provider):
    scaling = {"min_replicas": 0, "initial_replicas": 1, "max_replicas": 2, "target_ongoing_requests": 2}
    quickly = {"upscale_delay_s": 0, "downscale_delay_s": 3, "look_back_period_s": 2, "metrics_interval_s": 1}
    script = provider.script(strong=Say(delay_s=1))

    def calling_the_provider():
        replicas = [psutil.Process(replica["pid"]) for replica in gateway.replicas("StrongModel", ask.name)]
        return [r for r in replicas if any(provider.url.endswith(f":{c.raddr[1]}") for c in connections(r))]

    def connections(process):
        return [connection for connection in process.net_connections() if connection.raddr]

    with deploy([{"name": "StrongModel", "autoscaling_config": scaling | quickly}]) as ask:
        eventually(lambda: not gateway.status(ask.name)["deployments"]["StrongModel"]["replicas"], 120)
        with load(ask.url, lambda: {"model": "strong", "messages": script.messages}, 8) as outcomes:
            eventually(lambda: len(calling_the_provider()) == 2, 120)
    assert {outcome.status for outcome in outcomes} == {200}


@pytest.mark.long
def test_overload_is_shed_with_429_and_recovered_from(deploy, provider):
    script = provider.script(Say(delay_s=2))
    with (
        deploy(limits={"requests_in_flight": 5, "body_mb": 1, "body_mb_in_flight": 1}) as ask,
        ThreadPoolExecutor(50) as pool,
    ):
        for fields, admitted in (({}, 5), ({"padding": "x" * 400_000}, 2)):
            replies = list(pool.map(lambda _, fields=fields: ask(script, **fields), range(12)))
            shed = [(r.status, r.error["code"], r.headers["retry-after"]) for r in replies if r.status != 200]
            assert shed == [(429, "overloaded", "1")] * (12 - admitted)
        assert ask(provider.script()).status == 200
