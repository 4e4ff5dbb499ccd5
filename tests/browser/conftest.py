"""The dashboard in real Chromium, on gateways that run in process."""

import time
from contextlib import ExitStack

import pytest

from bench.gateway import KEY, eventually
from serve_app.ledger.shipper import flushed
from serve_app.ledger.totals import DAY_S
from serve_app.reports.queries import find_request
from tests.served.conftest import base_args
from tests.support.browser import chromium_page
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY
from tests.support.scenes import ADMIN

_LONGEST_TEST_S = 60


@pytest.fixture(scope="package")
def tab():
    """One for all the tests, since a new one costs more than most of them do."""
    with chromium_page() as page:
        page.add_init_script("window.setInterval = () => {}")  # A page refreshes only when a test says.
        page.faults = faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        own = ("http://127.0.0.1:", "data:", "file:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield page


@pytest.fixture
def page(tab):
    """The test fails on a script error, a breach of the security policy, or a request to anywhere else."""
    tab.context.clear_cookies()
    tab.context.set_offline(False)
    tab.set_extra_http_headers({})
    tab.set_viewport_size({"width": 1280, "height": 900})
    tab.emulate_media(color_scheme="light")
    tab.faults.clear()
    yield tab
    assert tab.faults == []


@pytest.fixture
def serve(provider, tmp_path, monkeypatch):
    """Starts a gateway with these `kinds` and other `args`. Those of one test share a ledger."""
    monkeypatch.setenv("HINTGATE_KEY", KEY)
    monkeypatch.setenv("PROVIDER_KEY", PROVIDER_KEY)
    if (to_midnight_s := -time.time() % DAY_S) < _LONGEST_TEST_S:
        time.sleep(to_midnight_s)  # Or today's spend would turn into yesterday's.

    def start(kinds=None, **more):
        args, model = base_args(provider)
        args["models"]["other"] = model("cheap-2", price={"input": 0.1, "output": 0.4})
        args |= {"kinds": args["kinds"] | (kinds or {}), "keys": args["keys"] | ADMIN, **more}
        gateway = running.enter_context(in_process(args, tmp_path))
        gateway.store = running.enter_context(flushed(gateway.settings.ledger))
        gateway.recorded = lambda reply: eventually(
            lambda: find_request(gateway.store, reply.receipt["request_id"])
        )
        return gateway

    with ExitStack() as running:
        yield start
