"""Real Chromium, kept from reaching for anything outside."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import needs

_OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium_page(**options):
    path = needs.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser.new_page(viewport={"width": 1200, "height": 900}, **options)
        browser.close()


def press(page, name):
    """A button or link that leads to another page, which has loaded by the return."""
    named = {"name": name, "exact": True}
    with page.expect_navigation():
        page.get_by_role("button", **named).or_(page.get_by_role("link", **named)).first.click()


def sign_in(page, url, path="", key="admin-key"):
    """Without the form, which is quicker. `path` is the page to open, below /dashboard."""
    assert page.request.post(f"{url}/dashboard/sign-in", form={"key": key}, max_redirects=0).status == 303
    page.goto(f"{url}/dashboard{path}")


def charts_on(page):
    """By its label, each chart's series as Chart.js has drawn them."""
    page.evaluate("drawCharts()")
    return page.evaluate(
        """Object.fromEntries([...document.querySelectorAll("canvas")].map(canvas => [
            canvas.ariaLabel, Object.fromEntries(Chart.getChart(canvas).data.datasets.map(s => [s.label, s.data])),
        ]))"""
    )
