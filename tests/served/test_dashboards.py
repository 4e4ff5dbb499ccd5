"""What only the served graph can show of the dashboard, and of the one for Grafana."""

import json
import math
import re

import httpx
import pytest
import yaml

from bench.gateway import ROOT, eventually, free_port, running
from serve_app.cli.launch import is_listening
from tests.served.conftest import METRICS_PORT
from tests.support import needs
from tests.support.browser import chromium_page, press
from tests.support.provider import HEDGE, Fail, Say

GRAFANA = json.loads((ROOT / "k8s/grafana/hintgate.json").read_text())
VARIABLES = {"$kind": ".*", "$__rate_interval": "1m", "$__range": "6h"}


def test_the_page_and_the_command_have_one_kill_switch(ask, gateway, provider):
    def force_strong(*arguments):
        return gateway.hintgate("force-strong", *arguments, "--address", gateway.ray_url)

    def banner():
        page.reload()
        return "".join(page.locator("#switch-banner").all_inner_texts())

    script = provider.script()
    with chromium_page() as page:
        page.set_default_timeout(90_000)
        page.goto(f"{gateway.url}/dashboard/kinds/switched")
        page.get_by_label("Admin key").fill("admin-key")
        press(page, "Sign in")
        try:
            page.get_by_role("button", name="Throw the kill switch").click()
            press(page, "Confirm")
            assert ask(script, "switched").receipt["plan"] == "forced by the kill switch"
            assert force_strong() == "Forced to the strong model: switched\n"
            force_strong("never")
            eventually(lambda: "for never and switched." in banner())
            press(page, "Release the kill switch")
            assert ask(script, "switched").outcome == "small"
            assert "for never." in banner()
        finally:
            force_strong("*", "--off")
            eventually(lambda: not banner())


@pytest.fixture
def prometheus(gateway, tmp_path):
    """Asks a real one, which scrapes the graph."""
    scrape = {
        "job_name": "ray",
        "authorization": {"credentials_file": str(gateway.folder / "home/.ray/auth_token")},
        "static_configs": [{"targets": [f"127.0.0.1:{METRICS_PORT}"]}],
    }
    config = {"global": {"scrape_interval": "2s"}, "scrape_configs": [scrape]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    port = free_port()
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]

    def query(expression):
        for name, value in VARIABLES.items():
            expression = expression.replace(name, value)
        reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}, timeout=30)
        assert reply.is_success, (expression, reply.text)
        return [each for each in reply.json()["data"]["result"] if not math.isnan(float(each["value"][1]))]

    with running([needs.program("prometheus"), *options], tmp_path / "log", cwd=tmp_path):
        eventually(lambda: is_listening(port) and httpx.get(f"http://127.0.0.1:{port}/-/ready").is_success)
        yield query


def test_every_query_for_grafana_finds_what_the_graph_exports(ask, provider, prometheus):
    targets = [target for panel in GRAFANA["panels"] for target in panel.get("targets", ())]
    good, refused = provider.script(), provider.script(Say(HEDGE))
    unanswered = {target["expr"]: target["legendFormat"] for target in targets}

    def all_answer():
        for kind in ("default", "cached", "cached"):
            ask(good, kind)
        for model in ("spread", "absent", "no-such-model"):
            ask(good, model=model)
        ask(refused)
        ask(provider.script(Fail(400), Fail(400)))
        for expression, legend in list(unanswered.items()):
            if series := prometheus(expression):
                assert all(each["metric"].keys() >= set(re.findall(r"{{(\w+)}}", legend)) for each in series)
                del unanswered[expression]
        print("Still without data:", *unanswered, sep="\n")
        return not unanswered

    eventually(all_answer, 90)
    # A query can have an answer though a part of it names nothing.
    selectors = {s for target in targets for s in re.findall(r"ray_\w+(?:{.*?})?", target["expr"])}
    assert (len(selectors) > 15, [selector for selector in selectors if not prometheus(selector)]) == (
        True,
        [],
    )
    metric, label = re.fullmatch(
        r"label_values\((\w+), (\w+)\)", GRAFANA["templating"]["list"][1]["query"]
    ).groups()
    assert {each["metric"][label] for each in prometheus(metric)} >= {"default", "forced", "learning"}
