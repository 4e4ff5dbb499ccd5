"""Reading the pages: on a phone, in the dark, without the docs, and as a file."""

import json
import re
import time
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from serve_app.core.origin import Origin
from serve_app.dashboard.file import render_file
from serve_app.ledger.shipper import flushed
from serve_app.reports.search import search, worse_answers
from tests.support.browser import charts_on, press, sign_in
from tests.support.records import REFUSED, STRONG, served, shadowed
from tests.support.scenes import scene

# Whatever shows text or a chart and reaches past the screen or its card, or is hard to tell from its ground.
MISFITS = """() => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const luminance = (...layers) => {
        layers.forEach(colour => { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1) });
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => (v / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const ground = e => e ? [...ground(e.parentElement), getComputedStyle(e).backgroundColor] : [];
    const hasText = e => [...e.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim());
    return [...document.querySelectorAll("body *")]
        .filter(e => e.checkVisibility() && (hasText(e) || e.matches("canvas, input")))
        .filter(e => {
            const [ink, paper] = [luminance(getComputedStyle(e).color), luminance(...ground(e))];
            const edge = e.closest(".card")?.getBoundingClientRect().right ?? innerWidth;
            const isFaint = hasText(e) && Math.max(ink / paper, paper / ink) < 4.5;
            return e.getBoundingClientRect().right > edge + 1 || isFaint;
        })
        .map(e => e.outerHTML.slice(0, 120));
}"""


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """Twenty kinds, some in trouble."""
    with (
        scene(tmp_path_factory.mktemp("company"), 2500, 1200, in_trouble=True) as gateway,
        flushed(gateway.settings.ledger) as store,
    ):
        with store.reading() as connection:
            [hinted] = search(connection, {"outcome": "shepherded"}, 0, None, 1).rows
            [worse] = worse_answers(connection, ["code-review"], 0, None, 1).rows
        lists = ("kinds", "requests", "worse", "models", "keys", "key-settings", "spend?by=session", "switch")
        named = ("kinds/proofs", "keys/backend", f"requests/{hinted.id}", f"requests/{worse.id}")
        gateway.store, gateway.pages = (
            store,
            [f"{gateway.url}/dashboard/{path}" for path in ("", *lists, *named)],
        )
        yield gateway


def test_every_page_fits_a_phone_and_a_small_desktop_and_can_be_read_dark_or_light(company, page):
    sign_in(page, company.url)
    for address in company.pages:
        assert page.goto(address).ok
        for width, scheme in ((360, "dark"), (1110, "light")):
            page.set_viewport_size({"width": width, "height": 740})
            page.emulate_media(color_scheme=scheme)
            charts_on(page)
            assert (address, page.evaluate(MISFITS)) == (address, [])
            assert page.evaluate("document.documentElement.scrollWidth") == width


def test_one_of_twenty_kinds_is_found_on_a_phone_and_its_charts_suit_the_dark(company, page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    sign_in(page, company.url, "/kinds")
    assert page.locator("tbody tr").count() == 20
    page.get_by_label("Find a kind").fill("PROO")
    press(page, "Show")
    assert page.locator("tbody tr").count() == 1
    press(page, "proofs")
    assert len(charts_on(page)) == 4
    axes = page.locator("canvas").evaluate_all(
        """all => all.map(canvas => Chart.getChart(canvas)).map(({scales: {x}, chartArea}) =>
            [x.options.ticks.color, x.options.ticks.font.size, x.labelRotation, x.ticks.length, chartArea.width])"""
    )
    for colour, size, rotation, labels, width in axes:
        assert min(map(int, re.findall(r"\d+", colour))) > 128
        assert (size >= 11, rotation, 2 <= labels <= 6, width > 220) == (True, 0, True, True)


def test_each_term_is_explained_where_it_stands(company, page):
    for path, word, meaning in (
        ("/kinds/proofs", "shepherded", "accepted after a hint"),
        ("/kinds/proofs", "Pays below", "saves money only while fewer than this share"),
        ("/kinds", "degraded", "though the gates had not accepted it"),
    ):
        sign_in(page, company.url, path)
        page.get_by_role("button", name=word, exact=True).first.click()
        assert meaning in page.inner_text(":popover-open")


def test_the_report_is_one_file_that_draws_its_own_charts(company, page, tmp_path):
    (file := tmp_path / "report.html").write_text(render_file(company.settings, company.store, 30, None))
    fetched = []
    page.on("request", lambda request: request.url.startswith("data:") or fetched.append(request.url))
    page.goto(file.as_uri())
    assert sum(charts_on(page)["Spend over time, against the strong model alone"]["Answers"]) > 0
    page.get_by_role("link", name="proofs").click()
    assert page.inner_text(":target h1").startswith("proofs")
    assert (fetched, page.locator("form").count(), "order 88213" in page.content()) == (
        [file.as_uri()],
        0,
        False,
    )


def test_users_text_stays_text(serve, page, tmp_path):
    hostile = "'\"></script></textarea><img src=x onerror=alert(1)>{{7*7}}`&amp;"
    gateway, now = (
        serve({"default": {"cheap": "cheap", "strong": "strong", "store_content": True}}),
        time.time(),
    )
    origin, refused = Origin(hostile, hostile, {"team": hostile}), replace(REFUSED, reason=hostile)
    down = replace(STRONG, model=hostile, error=hostile, unavailable=True)
    said = {"model": hostile, "text": hostile}
    pair = {"id": 1, "messages": [{"role": hostile, "content": hostile}], "cheap": said, "strong": said}
    worse = replace(shadowed(1, kind="default", loss=1), at=now, pair=json.dumps(pair))
    gateway.store.add([replace(served("default1", refused, down, at=now), origin=origin), worse])
    (file := tmp_path / "report.html").write_text(
        render_file(gateway.settings, gateway.store, None, "req_default1")
    )
    sign_in(page, gateway.url)
    paths = ["", "/requests", "/requests/req_default1", "/worse", "/models", "/kinds/default", "/spend"]
    paths += [f"?request={quote(hostile)}", f"/requests?user={quote(hostile)}", f"/spend?by={quote(hostile)}"]
    for address in (*(f"{gateway.url}/dashboard{path}" for path in paths), file.as_uri()):
        page.goto(address)
        assert (address, hostile.casefold() in page.text_content("main").casefold()) == (address, True)
        assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
