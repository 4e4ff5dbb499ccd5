"""A made-up company's gateway with a past: quiet, busy or in trouble."""

import time
from contextlib import contextmanager
from random import Random

from bench.company import JOBS, company_args
from bench.traffic import Traffic, callers
from serve_app.config.serve_file import parse_settings
from serve_app.ledger.keys.changes import digest
from serve_app.ledger.keys.managing import KeyManager
from serve_app.ledger.shipper import flushed
from serve_app.ledger.totals import DAY_S, HOUR_S, MINUTE_S
from tests.support.in_process import in_process

ADMIN_KEY = "admin-key"
ADMIN = {"admin": {"sha256": [digest(ADMIN_KEY)], "admin": True}}


def company(folder):
    return company_args() | {"keys": ADMIN, "ledger": {"url": f"sqlite:///{folder}/hintgate.db"}}


def fill(args, requests, last_hour, *, in_trouble=False, with_keys=True):
    """A month of `requests`, and then an hour. In trouble, it ends with an outage, a bad prompt and a bad model."""
    settings, now = parse_settings(args), time.time()
    traffic = Traffic(settings, Random(0), callers(Random(0), users=300))
    with flushed(settings.ledger) as store:
        for number, name in enumerate(sorted({job.key for job in JOBS.values() if with_keys})):
            budget = {"usd": 25 * (number + 1), "per": "month" if number % 2 else "day"}
            KeyManager(settings, store).create(
                {"name": name, "budget": budget if number % 3 else None}, "key:admin"
            )
        traffic.fill(store, requests, now - 30 * DAY_S, now - HOUR_S)
        if in_trouble:
            traffic.jobs["invoice-extraction"] = JOBS["invoice-extraction"]._replace(worse=0.7)
        traffic.fill(store, last_hour * 5 // 6, now - HOUR_S, now - 10 * MINUTE_S)
        if in_trouble:
            traffic.jobs["support-reply"] = JOBS["support-reply"]._replace(refused=0.6)
            traffic.down.add("opus")
        traffic.fill(store, last_hour // 6, now - 10 * MINUTE_S, time.time())


@contextmanager
def scene(folder, requests=0, last_hour=0, *, in_trouble=False):
    args = company(folder)
    if requests:
        fill(args, requests, last_hour, in_trouble=in_trouble)
    with in_process(args, folder) as client:
        yield client
