"""Redraws the pictures in docs/. Run `make test-long` first, and then `python -m tests.pictures`."""

import json
import tempfile

import httpx
from matplotlib import pyplot

from bench.gateway import ROOT, eventually, serving, shipped_config
from serve_app.config.serve_file import DEPLOYMENTS
from tests.long.test_cluster import TIMELINE
from tests.support.browser import charts_on, chromium_page, sign_in
from tests.support.client import Client
from tests.support.jaeger import jaeger_holding
from tests.support.provider import Provider, Say
from tests.support.scenes import scene

DOCS = ROOT / "docs"


def dashboard():
    with (
        tempfile.TemporaryDirectory() as folder,
        scene(folder, requests=90_000, last_hour=900) as gateway,
        chromium_page() as page,
    ):
        page.set_viewport_size({"width": 1440, "height": 1120})
        sign_in(page, gateway.url)
        charts_on(page)
        page.screenshot(path=DOCS / "dashboard.png")


def trace():
    provider, config = Provider(), shipped_config()
    args = config["applications"][0]["args"]
    args["kinds"]["proofs"] = {"mode": "cascade", "gates": ["arithmetic"]}
    for model in args["models"].values():
        model["base_url"] = provider.url
    tokens = (400, 1500)
    script = provider.script(
        [Say(f"7 * 12 = {result}", tokens=tokens, delay_s=0.4) for result in (74, 84)],
        Say("7 * 12", finish="length", tokens=(400, 300), delay_s=0.25),
    )
    variables = {
        "OPENAI_API_KEY": "sk-unused",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_EXPORTER_OTLP_ENDPOINT": provider.url,
    }
    with serving(config, variables) as gateway:
        Client(gateway.url)(provider.script(), "proofs", hintgate={"force_strong": True})
        trace_id = Client(gateway.url)(script, "proofs").receipt["trace_id"]
        eventually(lambda: len(provider.trace(trace_id)) == 7)
    with jaeger_holding(provider.trace(trace_id)) as url, chromium_page() as page:
        eventually(lambda: httpx.get(f"{url}/api/traces/{trace_id}").is_success)
        page.goto(f"{url}/trace/{trace_id}")
        page.locator(".span-name").first.click()
        page.get_by_text("Tags").first.click()
        page.screenshot(path=DOCS / "trace.png", clip={"x": 0, "y": 45, "width": 1200, "height": 850})


def replicas():
    timeline = json.loads(TIMELINE.read_text())
    names = (*DEPLOYMENTS, "nodes")
    figure, rows = pyplot.subplots(len(names), sharex=True, sharey=True, figsize=(9, 5), layout="constrained")
    for row, name in zip(rows, names, strict=True):
        row.fill_between(
            [m["at_s"] for m in timeline], [m[name] for m in timeline], step="post", color="#14866d"
        )
        row.set_ylabel(name.replace("nodes", "Worker nodes"), rotation=0, ha="right", va="center")
        row.set(yticks=[1, 2, 3], ylim=(0, 3.5))
        row.margins(x=0)
    rows[-1].set_xlabel("Seconds: first a slow strong provider, and then a heavy gate")
    figure.savefig(DOCS / "replicas.png", dpi=110)


if __name__ == "__main__":
    dashboard()
    trace()
    replicas()
