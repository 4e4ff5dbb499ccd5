"""Real Chromium, kept from reaching for anything outside."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import needs

_OFFLINE = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium():
    path = needs.program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def chromium_page(**options):
    with chromium() as browser:
        yield browser.new_page(viewport={"width": 1200, "height": 900}, **options)


def press(page, name):
    """A button or link that leads to another page, which has loaded by the return."""
    named = {"name": name, "exact": True}
    with page.expect_navigation():
        page.get_by_role("button", **named).or_(page.get_by_role("link", **named)).first.click()


def sign_in(page, url, key="admin-key"):
    page.goto(f"{url}/dashboard/sign-in")
    page.get_by_label("Admin key").fill(key)
    press(page, "Sign in")


def charts_on(page):
    """By its label, each chart's series as Chart.js has drawn them."""
    page.evaluate("drawCharts()")
    return page.evaluate(
        """Object.fromEntries([...document.querySelectorAll("canvas")].map(canvas => [
            canvas.ariaLabel, Object.fromEntries(Chart.getChart(canvas).data.datasets.map(s => [s.label, s.data])),
        ]))"""
    )
