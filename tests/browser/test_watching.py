"""What an operator sees when something changes, or goes wrong."""

import time

import pytest
from msgspec.structs import replace

from bench.gateway import eventually
from serve_app.cascade.policy import policy_of
from serve_app.ledger.totals import MINUTE_S
from serve_app.reports.report import build_report
from tests.served.test_adoption import judging
from tests.support.browser import charts_on, press, sign_in
from tests.support.provider import Fail, Say
from tests.support.records import CHEAP, REFUSED, STRONG, served, shadowed

LOSS = "Loss over time, against the limit"


def compare(gateway, kind, count, loss=0):
    """Puts shadows on record, and waits for the kind's standing to count them."""
    policy = policy_of(gateway.settings, kind)
    under = (policy.fingerprint, policy.terms)
    runs = (shadowed(number, CHEAP, kind=kind, under=under, loss=loss) for number in range(count))
    gateway.store.add([replace(run, at=time.time()) for run in runs])
    eventually(lambda: (figures(gateway, kind)["loss"] or {}).get("of") == count)


def figures(gateway, kind):
    return build_report(gateway.settings, gateway.store, None)["kinds"][kind]


def green_parts(page, within):
    good = page.evaluate("colourOf('var(--good)')")
    parts = page.locator(within).locator("*")
    return parts.evaluate_all(
        "(all, good) => all.filter(e => getComputedStyle(e).color == good).length", good
    )


def test_a_new_cheap_model_is_not_recommended_on_the_old_ones_shadows(serve, page):
    before = serve({"summary": {"mode": "shadow"}})
    compare(before, "summary", 300)
    sign_in(page, before.url)
    assert "Move summary to mode: cascade next" in page.inner_text("#move-next")

    sign_in(page, serve({"summary": {"mode": "shadow", "cheap": "other"}}).url)
    assert (page.locator("#move-next").count(), green_parts(page, "main")) == (0, 0)
    press(page, "summary")
    shown = page.inner_text("main")
    assert "Its models or gates changed" in shown
    assert ("would have" in shown, LOSS in charts_on(page), green_parts(page, "main")) == (False, False, 0)


def test_the_kill_switch_is_thrown_seen_and_released(serve, page, provider):
    gateway, script = serve({"title": {}}), provider.script()
    sign_in(page, gateway.url, "/kinds/title")
    page.get_by_role("button", name="Throw the kill switch").click()
    press(page, "Confirm")
    assert page.inner_text("h1") == "title Switched off"
    forced = gateway(script, "title")
    assert (forced.receipt["plan"], gateway(script).outcome) == ("forced by the kill switch", "small")
    gateway.recorded(forced)
    page.reload()
    assert "sent 1 of this period's requests" in page.inner_text(".state")
    for name in ("Overview", "Kill switch"):
        press(page, name)
        assert "The kill switch is on for title" in page.inner_text("#switch-banner")
    press(page, "Release")
    assert (page.locator("#switch-banner").count(), gateway(script, "title").outcome) == (0, "small")


def test_a_provider_that_is_down_shows_at_once(serve, page, provider):
    gateway = serve()
    gateway.recorded(gateway(provider.script()))
    sign_in(page, gateway.url)
    assert "Nothing needs attention" in page.inner_text("#status")
    gateway.recorded([gateway(provider.script(Fail(400), Fail(400))) for _ in range(3)][-1])
    page.reload()
    assert "Calls to" not in page.inner_text("#status")  # A bad request is no outage.

    gateway.recorded([gateway(provider.script(Fail(503))) for _ in range(4)][-1])
    page.evaluate("refresh()")
    assert "4 of 8 calls (50%) got no answer" in page.inner_text("#status")
    press(page, "Calls to cheap are failing")
    assert "4 of 8 failed" in page.get_by_role("row").nth(1).inner_text()
    assert len(charts_on(page)["Share of each model's calls that failed"]["cheap"]) == 60


def test_a_jump_in_escalations_shows_minute_by_minute(serve, page):
    gateway, now = serve({"steady": {}}), time.time()
    calm = [served(n, at=now - 40 * MINUTE_S) for n in range(100)]
    jump = [served(n, *((REFUSED, STRONG) if n % 2 else (CHEAP,)), at=now) for n in range(100, 140)]
    gateway.store.add([*calm, *jump, *(served(n, kind="steady", at=now) for n in range(200, 240))])
    sign_in(page, gateway.url)
    assert "20 of 40 cheap tries (50%) needed the strong model, against 0%" in page.inner_text("#status")
    assert "steady" not in page.inner_text("#status")
    press(page, "Escalations in default have jumped")
    for period, requests, rates in (("1h", 140, [0, 0.5]), ("15m", 40, [0.5])):
        press(page, period)
        assert f"On {requests} requests" in page.inner_text(".tiles")
        drawn = charts_on(page)["Share of requests that escalated"]["Escalated"]
        assert [rate for rate in drawn if rate is not None] == rates


def test_an_audit_over_its_limit_is_red_and_its_worse_answers_can_be_read(serve, page, provider):
    gateway = serve({"audited": {"audit": {"share": 1}, "store_content": True}, "fine": {"mode": "shadow"}})
    compare(gateway, "fine", 300)
    script = provider.script(Say("It is 8."), judging("The answer is 7.", loses="It is 8."))

    def has_stepped_back():
        gateway.recorded(gateway(script, "audited"))
        return figures(gateway, "audited")["state"] == "resting"

    eventually(has_stepped_back)
    sign_in(page, gateway.url)
    assert "audited went over its quality limit" in page.inner_text("#status.bad")
    assert "Slipped" in page.inner_text("#quality .text-bad")
    names = ("audited", "default", "fine")
    assert [page.inner_text(f"tr:has-text('{name}') .verdict") for name in names] == [
        "Over limit",
        "Unchecked",
        "Within limit",
    ]
    assert [green_parts(page, f"tr:has-text('{name}')") for name in names] == [0, 0, 1]
    press(page, "audited")
    assert "audits show that the loss has passed its limit of 2.0%" in page.inner_text(".state")
    press(page, "Read the worse answers")
    cheap, strong = (page.locator(f".said.{side} > div").first for side in ("cheap", "strong"))
    assert (cheap.inner_text(), strong.inner_text()) == ("It is 8.", "The answer is 7.")
    assert cheap.bounding_box()["y"] == strong.bounding_box()["y"]


def test_a_kinds_loss_is_drawn_against_its_limit(serve, page):
    gateway = serve({"poor": {"mode": "shadow", "max_loss": 0.05}})
    compare(gateway, "poor", 40, loss=1)
    sign_in(page, gateway.url, "/kinds/poor")
    drawn = charts_on(page)[LOSS]
    assert (drawn["Loss"][0], drawn["Loss"][-1], set(drawn["Limit"])) == (None, 1, {0.05})
    assert drawn["At least"][-1] == pytest.approx(figures(gateway, "poor")["loss"]["interval"][0])


def test_a_page_says_when_it_has_lost_the_gateway(serve, page):
    sign_in(page, serve().url)
    page.context.set_offline(True)
    page.evaluate("refresh()")
    assert "this page is out of date" in page.get_by_role("alert").inner_text()
