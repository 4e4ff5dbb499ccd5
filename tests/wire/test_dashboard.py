"""The dashboard over HTTP: its guards, bad addresses, and every page on both databases."""

import re
import time

import httpx
import pytest
from msgspec.structs import replace

from bench.gateway import eventually
from serve_app.api.dashboard import sessions
from serve_app.ledger import tables
from serve_app.ledger.keys.changes import digest
from serve_app.ledger.totals import DAY_S, HOUR_S, MINUTE_S
from serve_app.reports import search
from serve_app.reports.periods import Period
from serve_app.reports.sums import lacks_requests, sums_by_kind
from tests.served.conftest import base_args
from tests.support.in_process import in_process
from tests.support.records import CHEAP, REFUSED, STRONG, served
from tests.support.scenes import ADMIN, ADMIN_KEY, company, fill

AS_ADMIN = {"authorization": f"Bearer {ADMIN_KEY}"}
THROW = {"kind": "title", "action": "on"}


def browser_of(gateway, key=ADMIN_KEY):
    """Signed in, with the token that its forms have."""
    browser = httpx.Client(base_url=f"{gateway.url}/dashboard", headers={"accept": "text/html"}, timeout=60)
    assert browser.post("sign-in", data={"key": key}).status_code == 303
    browser.token = re.search(r'name="token" value="(.+?)"', browser.get("switch").text)[1]
    return browser


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    with in_process(company(folder), folder) as gateway:
        yield gateway


def test_every_page_opens_on_either_database(ledger_url, tmp_path):
    args = company(tmp_path) | {"ledger": {"url": ledger_url, "spool_dir": str(tmp_path)}}
    fill(args, 600, 900, in_trouble=True)
    paths = [
        "",
        "/kinds?sort=saved",
        "/worse?kind=*",
        "/models",
        "/keys?q=A%25&sort=name",
        "/keys?near=budget",
    ]
    paths += [
        "/keys/backend",
        "/spend?by=user&q=1&page=2",
        "/kinds/summary",
        "/kinds/contract-review",
        "/kinds/title",
    ]
    paths += ["/requests?tag=team&gate=schema&min_s=0.1&before=2e9~req_", "/key-settings/backend", "/terms"]
    with in_process(args, tmp_path) as gateway:
        for path in paths:
            for period in ("days=all", "hours=24", "minutes=15"):
                address = f"/dashboard{path}{'&' if '?' in path else '?'}{period}"
                assert (address, gateway.http.get(address, headers=AS_ADMIN).status_code) == (address, 200)
        assert "http_503" in gateway.http.get("/dashboard/models?minutes=60", headers=AS_ADMIN).text


@pytest.mark.parametrize(
    ("address", "status", "named"),
    [
        ("?days=0", 400, "days"),
        ("?minutes=121", 400, "minutes"),
        ("/keys?page=0", 400, "page"),
        ("/keys?sort=x", 400, "sort"),
        ("/requests?min_s=nan", 400, "min_s"),
        ("/requests?before=x", 400, "before"),
        ("/requests?user=%00", 400, "control characters"),
        ("/kinds/none", 404, "none"),
        ("/keys/none", 404, "none"),
        ("/key-settings/admin", 404, "admin"),
        ("/..%2Fassets.py", 404, "no such page"),
    ],
)
def test_a_bad_address_is_told_what_is_wrong(gateway, address, status, named):
    reply = gateway.http.get(f"/dashboard{address}", headers=AS_ADMIN)
    assert (reply.status_code, named in reply.json()["error"]["message"]) == (status, True)


def test_only_a_session_with_its_own_token_from_our_own_page_changes_anything(gateway):
    browser, other, url = browser_of(gateway), browser_of(gateway), f"{gateway.url}/dashboard/switch"
    sent = THROW | {"token": browser.token}
    refused = [
        httpx.post(url, data=sent, auth=("me", ADMIN_KEY)),
        httpx.post(url, data=sent, headers=AS_ADMIN),
        browser.post(url, data=THROW),
        other.post(url, data=sent),
        *(
            browser.post(url, data=sent, headers={"origin": origin})
            for origin in ("null", "http://127.0.0.1:1")
        ),
        browser.post(url, data=sent | {"kind": "none"}),
        browser.post(url, data=sent | {"more": "x" * 2**18}),
    ]
    assert [reply.status_code for reply in refused] == [401, 401, 403, 403, 403, 403, 400, 413]
    assert "switch-banner" not in browser.get(url, params=sent).text
    proxied = {"origin": "https://llm.example", "x-forwarded-host": "llm.example"}
    assert "switch-banner" in browser.post(url, data=sent, headers=proxied, follow_redirects=True).text


@pytest.mark.parametrize(
    "then",
    ["//other.example", "https://other.example", "/../v1", "/%2E%2e/v1", "/\\other.example", "/\r\nx: é"],
)
def test_signing_in_never_leads_away(gateway, then):
    reply = httpx.post(f"{gateway.url}/dashboard/sign-in", data={"key": ADMIN_KEY, "next": then})
    assert re.fullmatch(rf"{gateway.url}/dashboard(/(?!%2E).*)?", str(reply.next_request.url))


def test_a_cookie_shows_no_key_and_lasts_no_longer_than_it_should(gateway, monkeypatch):
    signed_in = httpx.post(
        f"{gateway.url}/dashboard/sign-in", data={"key": ADMIN_KEY}, headers={"x-forwarded-proto": "https"}
    )
    cookie = signed_in.headers["set-cookie"]
    assert (cookie.endswith("; Secure"), ADMIN_KEY in cookie, digest(ADMIN_KEY) in cookie) == (
        True,
        False,
        False,
    )

    made = gateway.http.post("/admin/keys", json={"name": "boss", "admin": True}, headers=AS_ADMIN).json()
    demoted, expiring = browser_of(gateway, made["key"]), browser_of(gateway)
    gateway.http.patch("/admin/keys/boss", json={"admin": False}, headers=AS_ADMIN)
    assert (demoted.get("keys").status_code, expiring.get("keys").status_code) == (303, 200)
    monkeypatch.setattr(sessions, "LIFETIME_S", -1)
    assert expiring.get("keys").status_code == 303


def test_an_open_gateway_shows_no_stored_content(tmp_path):
    args = company(tmp_path) | {"keys": {}, "allow_anonymous": True}
    fill(args, 1200, 0, with_keys=False)
    for keys, is_shown in (({}, False), (ADMIN, True)):
        with in_process(args | {"keys": keys}, tmp_path) as gateway:
            listed = gateway.http.get("/dashboard/worse", headers=AS_ADMIN).text
            one = gateway.http.get(
                f"/dashboard/requests/{re.search('req_[0-9a-f]+', listed)[0]}", headers=AS_ADMIN
            )
            assert ["order 88213" in text for text in (listed, one.text)] == [is_shown] * 2


def test_the_kill_switch_works_while_the_database_is_down(postgres, tmp_path):
    with in_process(company(tmp_path) | {"ledger": {"url": postgres.new_database()}}, tmp_path) as gateway:
        postgres.stop()
        try:
            browser = browser_of(gateway)
            browser.post("switch", data=THROW | {"token": browser.token})
            overview = browser.get("")
        finally:
            postgres.start()
        assert (overview.status_code, "is on</b> for title" in overview.text) == (503, True)
        eventually(lambda: browser.get("").is_success)


def test_a_search_that_must_open_rows_goes_on_where_it_stopped(store, monkeypatch):
    monkeypatch.setattr(search, "MOST_OPENED", 10)
    store.add(
        [served(n, *((REFUSED, STRONG) if n % 7 == 0 else (CHEAP,)), at=1e9 + n // 3) for n in range(60)]
    )
    pages, before = [], None
    with store.reading() as connection:
        while not pages or before:
            rows, before = search.search(connection, {"gate": "schema"}, 0, before, 50)
            pages.append([row.id for row in rows])
    assert (len(pages), [id_ for page in pages for id_ in page]) == (
        6,
        [f"req_{n}" for n in range(56, -1, -7)],
    )


def test_short_periods_count_what_is_in_them_and_know_what_they_lack(store):
    now = time.time()
    ages_s = (0, 20 * MINUTE_S, 3 * HOUR_S, 3 * DAY_S)
    store.add([replace(served(number), at=now - age_s) for number, age_s in enumerate(ages_s)])
    periods = [Period(*each, now) for each in ((MINUTE_S, 15), (MINUTE_S, 120), (HOUR_S, 48), (DAY_S, 7))]
    with store.writing() as connection:
        counts = [
            sums_by_kind(connection, period, ["outcome"])["default"]["outcome"]["small"] for period in periods
        ]
        assert (counts, any(lacks_requests(connection, period) for period in periods)) == (
            [1, 2, 3, 4],
            False,
        )
        connection.execute(tables.recent_totals.delete())  # As after an upgrade.
        assert [lacks_requests(connection, period) for period in periods[1:]] == [True, True, False]


def test_a_free_cheap_model_in_shadow_and_an_odd_user_break_no_page(provider, tmp_path):
    args, _ = base_args(provider)
    args["models"]["cheap"]["price"] = {"input": 0, "output": 0}
    args["kinds"]["default"] |= {"mode": "shadow"}
    args["keys"] |= ADMIN
    with in_process(args, tmp_path) as ask:

        def page(address, **query):
            return (
                ask.http.get(f"/dashboard{address}", params=query, headers=AS_ADMIN).raise_for_status().text
            )

        request_id = ask(provider.script(), user="山田\u3000太郎 ").receipt["request_id"]
        eventually(
            lambda: "Afterwards" in ask.http.get(f"/dashboard/requests/{request_id}", headers=AS_ADMIN).text
        )
        assert "would have" in page("/kinds/default", minutes=15)
        assert request_id in page("/requests", user="山田\u3000太郎 ")
