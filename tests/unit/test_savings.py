"""The saving that a report shows, from requests over HTTP."""

import pytest

from bench.gateway import KEY
from serve_app.ledger.shipper import flushed
from serve_app.reports.report import build_report
from tests.served.conftest import base_args
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY, Raw, Say


def test_requests_that_name_a_model_add_nothing_to_the_saving(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("HINTGATE_KEY", KEY)
    monkeypatch.setenv("PROVIDER_KEY", PROVIDER_KEY)
    billed_and_unreadable = Raw([b"<html>"], "text/html")
    with in_process(base_args(provider)[0], tmp_path) as ask:
        named = [ask(provider.script(step), model="cheap") for step in (Say(), billed_and_unreadable)]
        named += [ask(provider.script(), model=model, stream=True) for model in ("cheap", "strong")]
        routed = ask(provider.script()).receipt
    with flushed(ask.settings.ledger) as store:
        report = build_report(ask.settings, store, None)
    assert [(reply.status, reply.receipt["cost_usd"] > 0) for reply in named] == [
        (status, True) for status in (200, 502, 200, 200)
    ]
    for figures in (report, report["kinds"]["default"], report["over_time"][-1]):
        assert figures["baseline_usd"] - figures["cost_usd"] == pytest.approx(9 * routed["cost_usd"])
    assert report["kinds"]["default"]["break_even_escalation_rate"] == pytest.approx(0.9)
