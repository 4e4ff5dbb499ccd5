"""A ledger of 10,000 keys and a million tagged rows, and what it does to pages and to requests."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from random import Random
from statistics import median
from typing import Any

import httpx

from bench.clients import closed_loop
from bench.company import company_args
from bench.contestants import instant_provider
from bench.gateway import KEY, serving, shipped_config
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
_LOAD_S = 4
_ADMIN_KEY = "bench-admin"
# Each over all 90 days. The searches match nothing, so they read all that they may.
_PAGES = (
    "?",
    "/kinds?",
    "/kinds/support-reply?",
    "/requests?",
    "/requests?tag=team=none&",
    "/requests?outcome=shepherded&error=none&",
    "/worse?",
    "/models?",
    "/keys?",
    "/keys/key-5?",
    "/spend?by=tag:feature&",
    "/spend?by=session&",
)


def fill(settings: Settings) -> None:
    """Leaves a ledger that was filled before as it is."""
    with flushed(settings.ledger) as store:
        if (manager := KeyManager(settings, store)).history():
            return
        for number in range(KEYS):
            manager.create({"name": f"key-{number}", "kinds": ["default"], "budget": _BUDGET}, "bench")
        traffic = Traffic(settings, Random(0), callers(Random(0), USERS, KEYS))
        traffic.fill(store, _ROWS, time.time() - _DAYS * DAY_S, time.time())


def config_for(ledger_url: str) -> Any:
    config = shipped_config()
    config["applications"][0]["args"] |= {**company_args(), "aliases": {}, "ledger": {"url": ledger_url}}
    return config


@contextmanager
def served(settings: Settings, ledger: LedgerSettings) -> Iterator[str]:
    """The company's gateway with one replica of each stage, and a kind `load` whose provider is instant."""
    with flushed(ledger) as store:
        if not (manager := KeyManager(settings, store)).history("load"):
            manager.create({"name": "load", "sha256": [digest(KEY)], "budget": _BUDGET}, "bench")
        config = config_for(store.engine.url.render_as_string(hide_password=False))
    application = config["applications"][0]
    for deployment in application["deployments"]:
        deployment["autoscaling_config"]["max_replicas"] = 1
    with instant_provider() as provider_url:
        for name, model in shipped_config()["applications"][0]["args"]["models"].items():
            application["args"]["models"][f"instant-{name}"] = model | {"base_url": f"{provider_url}/v1"}
        load = {"cheap": "instant-luna", "strong": "instant-terra", "mode": "cascade"}
        application["args"]["kinds"]["load"] = load
        variables = {"OPENAI_API_KEY": "unused", "HINTGATE_KEY": "unused", "HINTGATE_ADMIN_KEY": _ADMIN_KEY}
        with serving(config, variables) as gateway:
            yield gateway.url


def _browser(url: str) -> httpx.Client:
    return httpx.Client(base_url=url, headers={"authorization": f"Bearer {_ADMIN_KEY}"}, timeout=60)


def _open_s(browser: httpx.Client, page: str) -> float:
    return browser.get(f"/dashboard{page}days=all").raise_for_status().elapsed.total_seconds()


def time_pages(url: str) -> None:
    with _browser(url) as browser:
        print(f"| A Router's first page | {_open_s(browser, _PAGES[0]):.2f} s | |")
        for page in _PAGES:
            took_s = median(_open_s(browser, page) for _ in range(3))
            print(f"| `/dashboard{page[:-1]}` | {took_s:.2f} s | |", flush=True)


@contextmanager
def opening_pages(url: str, pause_s: float) -> Iterator[None]:
    done = threading.Event()

    def open_each() -> None:
        with _browser(url) as browser:
            for page in cycle(_PAGES):
                _open_s(browser, page)
                if done.wait(pause_s):
                    return

    (reader := threading.Thread(target=open_each)).start()
    try:
        yield
        assert reader.is_alive(), "a page failed"
    finally:
        done.set()
        reader.join()


def time_requests(url: str, name: str, crowds: tuple[int, ...] = (1, 64)) -> None:
    """Tagged, and on a key that the ledger holds."""
    fields = {"model": "auto/load", "hintgate": {"tags": {"team": "load"}}}
    bodies = [chat("Name an invoice.", user=f"user-{n * 47}@example.com") | fields for n in range(1000)]
    closed_loop(url, Workload(bodies), 1)
    for connections in crowds:
        figures = closed_loop(url, Workload(bodies, connections), _LOAD_S)
        assert not figures["failed"], figures
        shown = "{per_s:.0f} a second, p50 {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms".format(**figures)
        print(f"| Requests, {connections} at a time, {name} | {shown} | |", flush=True)
