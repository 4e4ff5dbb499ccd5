"""Stopping `serve run` in the way that gives its Routers no warning."""

import json
from concurrent.futures import ThreadPoolExecutor

from bench.gateway import eventually, serving, shipped_config
from tests.served.conftest import base_args
from tests.support.client import Client
from tests.support.provider import HANG, PROVIDER_KEY


def test_a_request_that_sigterm_cuts_off_is_in_the_report_as_an_estimate(provider):
    config, script = shipped_config(), provider.script(HANG)
    config["applications"][0]["args"] = base_args(provider)[0]

    def report():
        return json.loads(gateway.hintgate("report", "--config", "config.yaml", "--json"))

    with ThreadPoolExecutor() as pool, serving(config, {"PROVIDER_KEY": PROVIDER_KEY}) as gateway:
        pool.submit(Client(gateway.url), script)
        eventually(lambda: script.cheap)
        gateway.process.terminate()
        gateway.process.wait(120)
        found = eventually(lambda: (found := report())["requests"] and found)
    assert (found["requests"], found["estimated_usd"]) == (1, found["cost_usd"])
    assert found["cost_usd"] > 0
