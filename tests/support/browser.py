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
