"""`mode: auto` and feedback over HTTP, with the ledger and without Ray."""

import asyncio
import json
from collections import defaultdict

import pytest
import sqlalchemy as sql

from bench.gateway import KEY, eventually
from bench.labelled_traffic import LabelledProvider, prose, send
from serve_app.ledger.shipper import flushed
from serve_app.reports.queries import stored_pairs
from serve_app.reports.report import build_report
from tests.served.conftest import key
from tests.support.in_process import in_process
from tests.support.provider import GOOD, Fail, Say

KEYS = {"backend": key(KEY), "other": key("other-key"), "admin": key("admin-key", admin=True)}


@pytest.fixture
def labelled():
    with (provider := LabelledProvider()).serving():
        yield provider


def arguments(provider, ledger_url=None, **kind):
    ledger = {"ledger": {"url": ledger_url}} if ledger_url else {}
    kinds = {"default": {"cheap": "cheap", "strong": "strong", **kind}}
    return {"models": provider.models(), "kinds": kinds, "keys": KEYS, **ledger}


def report(ask):
    with flushed(ask.settings.ledger) as store:
        return build_report(ask.settings, store, None)["kinds"].get("default") or defaultdict(lambda: None)


def send_pairs(ask, provider, pairs):
    return asyncio.run(send(ask.url, KEY, provider.requests("default", pairs), 4))


def serve(ask, provider, count, worse=0.0):
    return send_pairs(ask, provider, prose(count, worse, 0, seed=count))


def serve_until(ask, provider, served_by, worse=0.0):
    return eventually(lambda: (r := serve(ask, provider, 20, worse)[-1])["served_by"] == served_by and r, 60)


def test_a_kind_proves_itself_keeps_its_state_and_steps_back(labelled, ledger_url, tmp_path):
    args = arguments(labelled, ledger_url, max_loss=0.1, audit={"share": 0.3})
    with in_process(args, tmp_path) as ask:
        [first] = serve(ask, labelled, 1)
        assert (first["outcome"], first["plan"]) == ("large", "proving: nothing has been measured yet")
        live = serve_until(ask, labelled, "cheap")
        assert live["plan"].startswith("live: a policy saves")

    with in_process(args, tmp_path) as ask:
        assert serve(ask, labelled, 1)[0]["served_by"] == "cheap"
        kind = report(ask)
        assert (kind["state"], kind["is_within_limit"], kind["loss"]["mean"]) == ("live", True, 0)
        assert "passed its limit" in serve_until(ask, labelled, "strong", worse=0.9)["plan"]

    kind = report(ask)
    assert [change["state"] for change in kind["changes"]][:3] == ["proving", "live", "proving"]
    assert kind["cost_usd"] == pytest.approx(labelled.billed_usd["default"])
    assert min(kind[f"{purpose}_usd"] for purpose in ("served", "shadow", "audit", "judge")) > 0
    with flushed(ask.settings.ledger) as store, store.engine.connect() as connection:
        stored = [
            str(connection.execute(sql.text(f"SELECT * FROM {t}")).all()) for t in ("side_runs", "examples")
        ]
    assert not any(prose(20, 0, 0, seed=20)[0].cheap.text[:20] in rows or "Ticket" in rows for rows in stored)

    args["models"]["cheap"] = args["models"]["cheap"] | {"params": {"temperature": 0}}
    with in_process(args, tmp_path) as ask:
        assert "changed" in serve(ask, labelled, 1)[0]["plan"]
        assert eventually(lambda: report(ask)["loss"])["of"] == 1

    del args["models"]["cheap"]["params"]
    with in_process(args, tmp_path) as ask:
        assert report(ask)["changes"][-1]["reason"].startswith("its earlier settings are back")


def test_while_proving_the_report_says_what_is_left_to_spend(labelled, tmp_path):
    with in_process(arguments(labelled), tmp_path) as ask:
        serve(ask, labelled, 30)
        kind = eventually(lambda: ((k := report(ask))["loss"] or {}).get("of") == 30 and k)
    each_usd = (kind["shadow_usd"] + kind["judge_usd"]) / 30
    assert (kind["state"], kind["is_within_limit"], kind["comparisons_needed"] > 100) == (
        "proving",
        None,
        True,
    )
    assert kind["comparisons_usd"] == pytest.approx(kind["comparisons_needed"] * each_usd, rel=0.01)


@pytest.mark.parametrize("judge", ["first", "down"])
def test_a_kind_that_cannot_be_measured_says_so(labelled, tmp_path, judge):
    labelled.judges["default"] = judge
    with in_process(arguments(labelled), tmp_path) as ask:
        serve(ask, labelled, 10)
        kind = eventually(lambda: (k := report(ask))["is_unmeasured"] and k)
        assert (kind["state"], kind["loss"], kind["correctness_checked"]) == ("resting", None, False)
        eventually(lambda: "cannot be measured" in serve(ask, labelled, 1)[0]["plan"])


def tell(ask, request_id, good, secret=KEY):
    body = {"request_id": request_id, "good": good}
    return ask.post("/v1/feedback", json=body, headers={"authorization": f"Bearer {secret}"})


def test_feedback_is_kept_labels_pairs_and_raises_the_audit_share(labelled, tmp_path, monkeypatch):
    monkeypatch.setattr("serve_app.learning.keeper._FEEDBACK_INTERVAL_S", 0)
    monkeypatch.setattr("serve_app.api.feedback._SHIPPED_WITHIN_S", 2)
    with in_process(arguments(labelled, mode="shadow", store_content=True), tmp_path) as ask:
        strong = [receipt["request_id"] for receipt in serve(ask, labelled, 4)]
        eventually(lambda: report(ask)["requests"] == 4)
        assert [tell(ask, strong[0], good).status for good in (False, True)] == [200, 200]
        assert tell(ask, strong[1], False, "admin-key").status == 200
        assert tell(ask, strong[2], False, "other-key").status == 404
        assert [tell(ask, *said).status for said in (("req_1", True), (strong[2], "yes"))] == [404, 400]
    with flushed(ask.settings.ledger) as store:
        labels = {
            pair["id"]: pair["strong"].get("correct")
            for pair in map(json.loads, stored_pairs(store, "default"))
        }
    assert [labels[request_id] for request_id in strong] == [True, False, None, None]

    with in_process(arguments(labelled, mode="cascade", audit={"share": 0.001}), tmp_path) as ask:
        cheap = serve(ask, labelled, 10)
        eventually(lambda: report(ask)["requests"] == 14)
        assert report(ask)["compared_share"] == 0.001
        assert {tell(ask, receipt["request_id"], False).status for receipt in cheap[:8]} == {200}
        kind = eventually(lambda: (k := report(ask))["compared_share"] == 0.1 and k)
    assert kind["feedback"] == {
        "cheap": {"answers": 10, "good": 0, "bad": 8},
        "strong": {"answers": 4, "good": 1, "bad": 1},
    }


@pytest.mark.parametrize("has_room", [True, False])
def test_a_shadow_and_its_verdict_take_the_cheaper_tier_where_it_has_room(provider, tmp_path, has_room):
    def saying(text):
        def step(body):
            if body.get("service_tier") == "flex" and not has_room:
                return Fail(429, {"message": "Resource unavailable"})
            said = '{"better": "neither"}' if "response_format" in body else text
            return Say(said, extra={"service_tier": body.get("service_tier", "default")})

        return step

    models = {
        name: {"api": "openai", "model": model, "base_url": provider.url}
        for name, model in (("cheap", "gpt-5.6-luna"), ("strong", "gpt-5.6-terra"))
    }
    script = provider.script(
        saying(GOOD), saying("It is a city on the Seine, as it has been for a long time.")
    )
    with in_process(arguments(LabelledProvider()) | {"models": models}, tmp_path) as ask:
        assert ask(script).receipt["cost_usd"] == 0.00044
    share = 0.5 if has_room else 1
    assert "service_tier" not in script.strong[0].body
    assert (report(ask)["shadow_usd"], report(ask)["judge_usd"]) == pytest.approx(
        (0.000044 * share, 0.00088 * share)
    )
