"""What one key may take, and what is on record when a Router dies."""

import json
import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from bench.gateway import KEY, eventually
from serve_app.ledger.limits.peers import UNANNOUNCED_SHARE
from tests.served.conftest import base_args, key
from tests.served.test_resilience import kill
from tests.support.load import load
from tests.support.provider import HANG, HEDGE, Say


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def test_one_keys_stalled_uploads_leave_room_for_anothers_long_csv(ask, provider):
    script, address, size = provider.script(), urlsplit(ask.url), 32 * 2**20
    head = (
        f"POST /v1/chat/completions HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {KEY}\r\n"
        f"content-type: application/json\r\ncontent-length: {size}\r\n\r\n"
    )
    messages = [*script.messages, {"role": "user", "content": "1,2,3,4,5,6,7,8,9,0\n" * 115_000}]
    with ExitStack() as uploads:
        for _ in range(9):
            upload = uploads.enter_context(socket.create_connection((address.hostname, address.port), 5))
            with suppress(OSError):  # The last are refused.
                upload.sendall(head.encode() + b" " * (size - 1))
        eventually(lambda: ask(script, padding="x" * 2**22).status == 429)
        assert ask(script, messages=messages, headers=bearer("new-key")).status == 200
    eventually(lambda: ask(script, padding="x" * 2**22).status == 200)


def check_a_rate(ask, script):
    started = time.monotonic()
    with ThreadPoolExecutor(30) as pool:
        statuses = list(pool.map(lambda _: ask(script, headers=bearer("hasty-key")).status, range(90)))
    assert 30 <= statuses.count(200) <= 30 + (time.monotonic() - started) / 2
    assert set(statuses) == {200, 429}


def spend_all(ask, secret, body, callers):
    def refused_for_good(outcome):
        return outcome.status == 429 and outcome.body["error"]["code"] == "budget_exceeded"

    with load(ask.url, lambda: body, callers, secret, refused_for_good) as outcomes:
        eventually(lambda: sum(map(refused_for_good, outcomes)) == callers, 90)


def check_a_budget_under_many_callers(ask, provider):
    script, cost_usd = provider.script(Say(tokens=(3000, 700), delay_s=0.1)), 0.00144
    spend_all(ask, "team-key", {"messages": script.messages, "max_tokens": 700}, 200)
    assert 0.2 <= len(script.cheap) * cost_usd <= 0.2 * (1 + UNANNOUNCED_SHARE) + cost_usd


def check_a_small_budget_under_large_requests(ask, provider):
    assert ask(provider.script(Say(tokens=(1, 1))), headers=bearer("small-key")).status == 200
    script = provider.script(strong=Say(tokens=(30_000, 1000), delay_s=0.3))
    messages = [*script.messages, {"role": "user", "content": "word" * 30_000}]
    spend_all(ask, "small-key", {"model": "strong", "messages": messages}, 100)
    assert len(script.strong) == 1


def check_that_a_named_model_saves_nothing(ask, provider):
    receipt = ask(provider.script(), model="cheap").receipt
    assert receipt["baseline_usd"] == receipt["cost_usd"] > 0


def check_the_calls_that_a_kill_cuts_off(ask, provider, gateway):
    def cut_off(table):
        with closing(sqlite3.connect(gateway.folder / f"{ask.name}.db")) as database:
            receipts = [json.loads(row[0]) for row in database.execute(f"SELECT receipt FROM {table}")]
        return {r["kind"]: r for r in receipts if r["estimated"] and r["outcome"] == "failed"}

    escalated, shadowed, audited = (provider.script(*s) for s in ((Say(HEDGE), HANG), (HANG,), (Say(), HANG)))
    with ThreadPoolExecutor() as pool:
        pool.submit(ask, escalated)
        assert (ask(shadowed, "shadow").status, ask(audited, "audited").status) == (200, 200)
        eventually(lambda: escalated.strong and shadowed.cheap and audited.strong)
        kill(gateway, ask, "Router")()
    eventually(lambda: (len(cut_off("requests")), len(cut_off("side_runs"))) == (1, 2))
    found = cut_off("requests") | cut_off("side_runs")
    assert {kind: [(a["stage"], "estimated" in a) for a in r["attempts"]] for kind, r in found.items()} == {
        "default": [("cheap", False), ("strong", True)],
        "shadow": [("cheap", True)],
        "audited": [("strong", True)],
    }
    assert all(attempt["cost_usd"] for receipt in found.values() for attempt in receipt["attempts"])


@pytest.mark.long
def test_limits_and_records_hold_across_autoscaled_routers_and_their_deaths(deploy, gateway, provider):
    args = base_args(provider)[0]
    kinds = args["kinds"] | {"shadow": {"mode": "shadow"}, "audited": {"audit": {"share": 1}}}
    keys = args["keys"] | {
        "hasty": key("hasty-key", requests_per_minute=30),
        "team": key("team-key", budget={"usd": 0.2, "per": "day"}),
        "small": key("small-key", budget={"usd": 0.05, "per": "month"}),
    }
    routers = {"name": "Router", "autoscaling_config": {"min_replicas": 2, "max_replicas": 2}}
    script = provider.script()
    with deploy([routers], kinds=kinds, keys=keys) as ask:
        assert len(gateway.replicas("Router", ask.name)) == 2
        check_a_rate(ask, script)
        check_a_budget_under_many_callers(ask, provider)
        check_a_small_budget_under_large_requests(ask, provider)
        check_that_a_named_model_saves_nothing(ask, provider)
        check_the_calls_that_a_kill_cuts_off(ask, provider, gateway)
        reply = eventually(lambda: (r := ask(script, headers=bearer("team-key"))).body and r)
    tomorrow = datetime.now(UTC).date() + timedelta(days=1)
    assert (reply.status, f"resets at {tomorrow}T00:00:00Z" in reply.error["message"]) == (429, True)
    assert int(reply.headers["retry-after"]) == pytest.approx(86400 - time.time() % 86400, abs=60)
