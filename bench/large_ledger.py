"""A ledger of 10,000 keys and a million tagged rows, and what it does to requests."""

import time
from random import Random

from bench.clients import closed_loop
from bench.contestants import hintgate, instant_provider
from bench.gateway import KEY
from bench.traffic import Traffic, callers
from bench.workloads import Workload, chat
from serve_app.config.settings import LedgerSettings, Settings
from serve_app.ledger.keys.changes import digest
from serve_app.ledger.keys.managing import KeyManager
from serve_app.ledger.shipper import flushed
from serve_app.ledger.totals import DAY_S

KEYS, USERS = 10_000, 50_000
_ROWS, _DAYS = 1_000_000, 90
_BUDGET = {"usd": 1e6, "per": "month"}
_LOAD_S = 6


def fill(settings: Settings) -> None:
    """Leaves a ledger that was filled before as it is."""
    with flushed(settings.ledger) as store:
        if (manager := KeyManager(settings, store)).history():
            return
        for number in range(KEYS):
            manager.create({"name": f"key-{number}", "kinds": ["default"], "budget": _BUDGET}, "bench")
        traffic = Traffic(settings, Random(0), callers(Random(0), USERS, KEYS))
        traffic.fill(store, _ROWS, time.time() - _DAYS * DAY_S, time.time())


def time_requests(name: str, settings: Settings, ledger: LedgerSettings) -> None:
    """Tagged requests through the served graph, on a key that the ledger holds."""
    with flushed(ledger) as store:
        if not (manager := KeyManager(settings, store)).history("load"):
            manager.create({"name": "load", "sha256": [digest(KEY)], "budget": _BUDGET}, "bench")
        url = store.engine.url.render_as_string(hide_password=False)
    bodies = [
        chat(
            "Name an invoice.", user=f"user-{number * 47}@example.com", hintgate={"tags": {"team": "team-1"}}
        )
        for number in range(1000)
    ]
    with instant_provider() as provider_url, hintgate(provider_url, url, HINTGATE_KEY="unused") as gateway:
        closed_loop(gateway.url, Workload(bodies), 2)
        for connections in (1, 64):
            figures = closed_loop(gateway.url, Workload(bodies, connections), _LOAD_S)
            assert not figures["failed"], figures
            shown = "{per_s:.0f} a second, p50 {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms".format(**figures)
            print(f"| Requests, {connections} at a time, on {name} | {shown} | |", flush=True)
