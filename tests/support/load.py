"""Steady load in the background, with every reply kept."""

import asyncio
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import aiohttp

from bench.gateway import KEY


@dataclass
class Outcome:
    status: int
    """0 if the connection broke."""
    body: dict | None
    started: float
    ended: float

    @property
    def receipt(self):
        return self.body["hintgate"]


@contextmanager
def load(url, make_body, callers, key=KEY, until=lambda outcome: False):
    """Yields the list of outcomes as it grows. A caller also stops at the first that meets `until`."""
    outcomes, stop = [], threading.Event()

    async def call(session):
        while not stop.is_set():
            started = time.monotonic()
            try:
                async with session.post(f"{url}/v1/chat/completions", json=make_body()) as reply:
                    status, body = (
                        reply.status,
                        await reply.json() if reply.content_type == "application/json" else None,
                    )
            except aiohttp.ClientError:
                status, body = 0, None
            outcomes.append(outcome := Outcome(status, body, started, time.monotonic()))
            if until(outcome):
                return
            if status != 200:
                await asyncio.sleep(0.2)

    async def run():
        headers, connector = {"authorization": f"Bearer {key}"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(headers=headers, connector=connector) as session:
            await asyncio.gather(*(call(session) for _ in range(callers)))

    thread = threading.Thread(target=lambda: asyncio.run(run()))
    thread.start()
    try:
        yield outcomes
    finally:
        stop.set()
        thread.join()
