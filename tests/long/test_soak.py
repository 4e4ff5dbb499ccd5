"""An hour of faults and disconnects, and a flood, both with a dead trace collector."""

import asyncio
import json
import time
from collections import Counter
from contextlib import suppress
from random import Random
from statistics import linear_regression, median

import aiohttp
import psutil
import pytest
import regex

from bench.gateway import KEY, family, free_port, serving, shipped_config
from serve_app.config.serve_file import DEPLOYMENTS
from tests.served.conftest import LONG_ANSWERS, base_args
from tests.support.client import Client
from tests.support.load import load
from tests.support.provider import GOOD, HANG, HEDGE, Fail, Raw, Say
from tests.support.wire import chunk

pytestmark = pytest.mark.long

MINUTES, WARM_UP_MINUTES, CALLERS, FLOOD_S = 60, 15, 24, 90
RATED_PER_S = 100
"""The limit of requests in flight, on a provider that takes a second."""


async def misbehave(url, script, until, endings):
    random = Random(0)

    async def call(session):
        while time.monotonic() < until:
            body = {
                "model": random.choice(["auto", "auto/shadow"]),
                "messages": script.messages,
                "stream": random.random() < 0.5,
            }
            patience = aiohttp.ClientTimeout(total=random.choice([0.05, *[30] * 9]))
            try:
                async with session.post(f"{url}/v1/chat/completions", json=body, timeout=patience) as reply:
                    await reply.read()
                    endings[reply.status] += 1
            except TimeoutError:
                endings["left" if patience.total < 1 else "hung"] += 1

    async with aiohttp.ClientSession(headers={"authorization": f"Bearer {KEY}"}) as session:
        await asyncio.gather(*(call(session) for _ in range(CALLERS)))


@pytest.fixture
def gateway(provider):
    config = shipped_config()
    application = config["applications"][0]
    args = application["args"] = base_args(provider)[0] | {"limits": {"requests_in_flight": RATED_PER_S}}
    args["kinds"] = {
        "default": {"cheap": "cheap", "strong": "strong", "mode": "cascade", "hint": LONG_ANSWERS},
        "shadow": {"mode": "shadow"},
    }
    for model in args["models"].values():
        model["timeout_s"] = 2
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    dead = {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}"}

    with serving(config, {"PROVIDER_KEY": "sk-soak", **dead}) as gateway:
        yield gateway


def heaps_mb(gateway):
    """By process, without mapped files, whose share changes with whatever else the machine runs."""
    heaps = Counter()
    for process in family(gateway.process):
        with suppress(psutil.Error):
            title = regex.search(
                r"ray::(ServeReplica:\w+:)?\K\w+|\w+Head|\w+\.py", " ".join(process.cmdline()[:3])
            )
            memory = process.memory_info()
            heaps[title[0] if title else process.name()] += (memory.rss - memory.shared) / 1e6
    return heaps


def mb_a_minute(readings):
    return linear_regression(range(len(readings)), readings).slope


async def test_memory_stays_flat(gateway, provider):
    random = Random(1)
    faults = [Fail(429), Fail(500), HANG, Raw([chunk(content=GOOD), 0.05]), Raw([b"<html>"], "text/html")]
    healthy = Say(delay_s=0.2)
    script = provider.script(
        lambda body: random.choice([healthy] * 30 + [Say(HEDGE)] * 5 + faults),
        lambda body: random.choice([healthy] * 40 + [Say("The", finish="length")] * 5 + faults),
    )
    endings, memory = Counter(), []
    traffic = asyncio.create_task(misbehave(gateway.url, script, time.monotonic() + 60 * MINUTES, endings))
    for _ in range(MINUTES):
        await asyncio.sleep(60)
        memory.append(heaps_mb(gateway))
        print(f"{memory[-1].total():.0f} MB after {endings.total():,} requests", end=": ")
        print({name: round(memory[-1][name]) for name in DEPLOYMENTS}, flush=True)
    await traffic
    warm = memory[WARM_UP_MINUTES:]
    print("MB a minute:", {name: round(mb_a_minute([m[name] for m in warm]), 3) for name in warm[0]})
    print(f"In all: {(growth := mb_a_minute([m.total() for m in warm])):.2f}\nEndings: {dict(endings)}")
    assert growth < 0.25
    assert set(endings) <= {200, 429, 502, 503, 504, "left"}


def test_ten_times_the_rated_load_is_shed_and_recovered_from(gateway, provider):
    slow = provider.script(Say(delay_s=1))
    with load(gateway.url, lambda: {"messages": slow.messages}, 5 * RATED_PER_S) as outcomes:
        time.sleep(FLOOD_S * 0.6)  # Until the dead collector's queues are full.
        before = heaps_mb(gateway).total()
        time.sleep(FLOOD_S * 0.4)
    statuses, after = Counter(outcome.status for outcome in outcomes), heaps_mb(gateway).total()
    refusal_s = median(o.ended - o.started for o in outcomes if o.status == 429)
    print(f"\n{len(outcomes) / FLOOD_S:.0f} a second: {dict(statuses)}, refused in {refusal_s:.3f} s")
    print(f"MB: {before:.0f} midway, {after:.0f} at the end")
    assert (set(statuses), len(outcomes) / FLOOD_S >= 10 * RATED_PER_S) == ({200, 429}, True)
    assert after < 1.05 * before
    ask = Client(gateway.url)
    assert {ask(provider.script()).status for _ in range(50)} == {200}
    time.sleep(2)
    report = json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))
    assert report["requests"] == statuses[200] + 50
