"""The ways that load is offered."""

import asyncio
import gc
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import aiohttp

from bench.gateway import KEY
from bench.instant_provider import SLOW_S
from bench.workloads import Workload, chat

Figures = dict[str, float]

_HEADERS = {"authorization": f"Bearer {KEY}"}
_IN_FLIGHT = 2000


def closed_loop(url: str, workload: Workload, seconds: int) -> Figures:
    with tempfile.NamedTemporaryFile("w") as bodies:
        print(*map(json.dumps, workload.bodies), sep="\n", file=bodies, flush=True)
        options = f"-t1 -c{workload.connections} -d{seconds}s --timeout 60s".split()
        script = str(Path(__file__).with_name("load.lua"))
        printed = subprocess.check_output(
            ["wrk", *options, "-s", script, url + workload.path, "--", bodies.name, KEY]
        )
    figures: Figures = json.loads(printed.splitlines()[-1])
    return figures


async def first_token(url: str) -> Figures:
    """The provider's first chunk holds a whole opening, so none of this time is spent waiting for one."""
    waits_ms = []
    async with aiohttp.ClientSession(headers=_HEADERS) as session:
        for _ in range(60):
            started = time.perf_counter()
            async with session.post(f"{url}/v1/chat/completions", json=chat("PACED", stream=True)) as reply:
                while b"invoice" not in (line := await reply.content.readline()):
                    assert line, "the stream ended with no text"
                waits_ms.append((time.perf_counter() - started) * 1000)
                await reply.read()
    return {"p50_ms": statistics.median(waits_ms)}


async def many_in_flight(url: str, workload: Workload) -> Figures:
    """2,000 callers, who arrive evenly and each make three five-second requests."""
    usual = workload.bodies[0]
    body = json.dumps(usual | chat("SLOW " + usual["messages"][0]["content"])).encode()
    added_ms: list[float] = []

    async def call(session: aiohttp.ClientSession, number: int) -> None:
        await asyncio.sleep(number * SLOW_S / _IN_FLIGHT)
        for _ in range(3):
            started = time.perf_counter()
            try:
                async with session.post(url + workload.path, data=body, raise_for_status=True) as reply:
                    await reply.read()
            except (aiohttp.ClientError, TimeoutError):
                continue
            added_ms.append((time.perf_counter() - started - SLOW_S) * 1000)

    gc.disable()  # This process's own pauses are not the gateway's.
    headers = _HEADERS | {"content-type": "application/json"}
    async with aiohttp.ClientSession(headers=headers, connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(call(session, number) for number in range(_IN_FLIGHT)))
    gc.enable()
    return {
        "failed": 3 * _IN_FLIGHT - len(added_ms),
        "p50_ms": statistics.median(added_ms),
        "p99_ms": statistics.quantiles(added_ms, n=100)[-1],
    }
