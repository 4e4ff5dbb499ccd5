"""Finding one key's, kind's or tag's figures, and requests like a bad one."""

import time

from msgspec.structs import replace

from serve_app.core.origin import Origin
from serve_app.ledger.totals import DAY_S
from tests.served.conftest import key
from tests.support.browser import press, sign_in
from tests.support.records import CHEAP, REFUSED, STRONG, served, shadowed
from tests.support.scenes import ADMIN


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def test_a_daily_budget_is_shown_against_todays_spend(serve, page):
    gateway = serve(keys=ADMIN | {"backend": key("secret", budget={"usd": 0.0105, "per": "day"})})
    gateway.store.add([served(day, STRONG, at=time.time() - day * DAY_S) for day in range(30)])
    sign_in(page, gateway.url)
    press(page, "Budgets are running out")
    assert page.locator("tbody tr").count() == 1
    assert words(page, "tbody tr") == "backend 30 $0.300 $0.00 0% $0.0100 of $0.0105 today"
    press(page, "backend")
    assert "Budget used 95.2% $0.0100 of $0.0105 today" in words(page, ".tiles")


def test_each_key_kind_and_tag_has_its_own_saving_net_of_checks(serve, page):
    gateway, now, search = serve({"title": {}}), time.time(), Origin(tags={"team": "search"})
    theirs = [*(served(n, kind="title", at=now) for n in range(10)), shadowed(0, CHEAP, kind="title")]
    gateway.store.add([replace(record, at=now, key_name="app", origin=search) for record in theirs])
    gateway.store.add([served(10, REFUSED, STRONG, at=now)])
    sign_in(page, gateway.url)
    assert words(page, ".net .value") == "$0.0880"
    for section, name, saved in (
        ("Kinds", "title", "$0.0890"),
        ("Keys", "app", "$0.0890"),
    ):
        press(page, section)
        assert words(page, f"tr:has(a:text-is('{name}')) .saved") == saved
        press(page, name)
        assert words(page, ".net .value") == saved
    press(page, "Spend")
    assert page.locator("tr .saved").all_inner_texts() == ["$0.0890", "-$0.00100", "$0.0880"]
    press(page, "search")
    assert page.locator("#found tbody tr").count() == 10


def test_one_bad_request_leads_to_all_the_others_like_it(serve, page):
    gateway, now = serve(jaeger_url="https://traces.example/"), time.time()
    paths = ((REFUSED, STRONG), (replace(REFUSED, gate="truncated"), STRONG), (CHEAP,))
    gateway.store.add([served(n, *paths[n % 3], at=now - n // 20) for n in range(180)])
    sign_in(page, gateway.url, "/requests")
    with page.expect_navigation():
        page.get_by_label("Request id").fill("req_3")
        page.keyboard.press("Enter")
    steps = page.locator(".steps li").all_inner_texts()
    assert ("schema refused it: breaks type" in steps[0], "Asked the strong model" in steps[1]) == (
        True,
        True,
    )
    assert (
        page.get_by_role("link", name="Open its trace").get_attribute("href")
        == "https://traces.example/trace/t"
    )

    def listed():
        return page.locator("#found td.name").evaluate_all("cells => cells.map(cell => cell.title)")

    press(page, "Find others like it")
    first = listed()
    gateway.store.add([served(999, REFUSED, STRONG, at=time.time())])  # A newcomer shifts no page.
    press(page, "Older")
    page.goto(page.url)  # Its address is enough.
    assert (len(first), sorted(first + listed())) == (50, sorted(f"req_{n}" for n in range(0, 180, 3)))
    assert page.get_by_role("link", name="Older").count() == 0

    press(page, "Clear")
    page.get_by_label("Outcome").select_option("small")
    press(page, "Search")
    assert (page.url.partition("?")[2], {int(id_[4:]) % 3 for id_ in listed()}) == ("outcome=small", {2})
