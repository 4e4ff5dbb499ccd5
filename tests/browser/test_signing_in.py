"""Who may see the dashboard and change things there, and from where."""

import re
from contextlib import closing
from urllib.parse import quote

import aiohttp
import pytest
from aiohttp import web

from bench.gateway import KEY, eventually
from tests.support.browser import press, sign_in
from tests.support.loopback import LoopbackServer
from tests.support.scenes import ADMIN_KEY


def test_an_admin_can_sign_in_where_anonymous_callers_are_served(serve, page):
    gateway = serve(allow_anonymous=True)
    page.goto(f"{gateway.url}/dashboard/kinds/default?minutes=15")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    press(page, "Sign in")
    assert (page.url, page.title()) == (
        f"{gateway.url}/dashboard/kinds/default?minutes=15",
        "default · hintgate",
    )
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Lax", "/dashboard")
    press(page, "Sign out")
    page.goto(f"{gateway.url}/dashboard")
    assert (page.inner_text("h1"), page.context.cookies()) == ("Sign in", [])


def test_a_callers_key_is_turned_away_and_the_next_try_works(serve, page):
    gateway = serve()
    # As a browser does that was once given the caller's key as a password.
    page.set_extra_http_headers({"authorization": aiohttp.encode_basic_auth("me", KEY)})
    page.goto(f"{gateway.url}/dashboard")
    for wrong, why in ((KEY, "That is a caller's key"), ("nonsense", "is not valid")):
        page.get_by_label("Admin key").fill(wrong)
        press(page, "Sign in")
        assert why in page.get_by_role("alert").inner_text()
        assert wrong not in page.content()
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    press(page, "Sign in")
    assert page.inner_text("h1") == "Overview"


def test_the_root_leads_to_a_page_that_knows_its_own_address(serve, page):
    gateway = serve(keys={}, allow_anonymous=True)
    page.goto(gateway.url)
    assert page.url == f"{gateway.url}/dashboard"
    assert page.inner_text("#first-request").startswith(f"curl {gateway.url}/v1/chat/completions")
    press(page, "Kill switch")
    assert page.locator("form[method=post]").count() == 0


def test_it_works_behind_a_proxy_that_adds_a_prefix_of_its_own(serve, page):
    gateway = serve()

    async def forward(request):
        url, body = gateway.url + request.raw_path.removeprefix("/llm"), await request.read()
        options = {"headers": request.headers, "data": body, "allow_redirects": False}
        async with aiohttp.request(request.method, url, **options) as reply:
            return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

    with closing(LoopbackServer(web.route("*", "/llm/{rest:.*}", forward))) as proxy:
        page.goto(f"{proxy.url}/llm/")
        page.get_by_label("Admin key").fill(ADMIN_KEY)
        press(page, "Sign in")
        assert page.inner_text("#first-request").startswith(f"curl {proxy.url}/llm/v1/chat/completions")
        for name in ("Kill switch", "Throw"):
            press(page, name)
        assert (page.url, page.is_visible("#switch-banner")) == (f"{proxy.url}/llm/dashboard/switch", True)


@pytest.fixture
def other_site():
    """On another port, so that the browser sends our cookie along with its forms."""

    async def show(request):
        return web.Response(text=request.query["html"], content_type="text/html")

    with closing(LoopbackServer(web.get("/", show))) as server:
        yield lambda html: f"{server.url}/?html={quote(html)}"


def test_another_site_can_neither_post_a_form_nor_frame_a_page(serve, page, provider, other_site):
    gateway = serve()

    def post(path, **fields):
        inputs = "".join(f"<input name={name} value='{value}'>" for name, value in fields.items())
        page.goto(
            other_site(f"<form method=post action={gateway.url}/dashboard/{path}>{inputs}<button>Go</button>")
        )
        press(page, "Go")
        return page.get_by_role("alert").inner_text()

    assert ("another site" in post("sign-in", key=ADMIN_KEY), page.context.cookies()) == (True, [])
    sign_in(page, gateway.url)
    token = page.locator("[name=token]").first.input_value()
    assert "another site" in post("switch", kind="*", action="on", token=token)
    assert gateway(provider.script()).outcome == "small"

    page.goto(other_site(f"<iframe src={gateway.url}/dashboard></iframe>"))
    assert [frame for frame in page.frames[1:] if frame.url.startswith(gateway.url)] == []
    page.faults[:] = [fault for fault in page.faults if "frame-ancestors" not in fault]


def test_a_key_is_made_changed_rotated_and_revoked(serve, page, provider):
    gateway, script = serve({"title": {}}), provider.script()

    def statuses(secret):
        headers = {"authorization": f"Bearer {secret}"}
        return [gateway(script, kind, headers=headers).status for kind in ("title", "default")]

    def confirm(action):
        page.get_by_role("button", name=action).click()
        press(page, "Confirm")

    sign_in(page, gateway.url, "/keys")
    press(page, "New key")
    page.get_by_label("Name", exact=True).fill("backend")
    page.get_by_label("Budget ($)").fill("5")
    page.get_by_label("Only those ticked").check()
    page.get_by_label("title").check()
    press(page, "Make the key")
    assert "there is already a key named backend" in page.get_by_role("alert").inner_text()
    page.get_by_label("Name", exact=True).fill("team/search")
    press(page, "Make the key")
    assert statuses(first := page.inner_text("#secret")) == [200, 403]
    page.reload()
    assert (page.inner_text("h1"), first in page.content()) == ("team/search", False)

    press(page, "Change")
    page.get_by_label("Requests a minute").fill("600")
    press(page, "Save")
    assert re.search(r"Kinds\stitle\s.*600 requests a minute", page.inner_text(".settings"), re.DOTALL)
    assert "of $5.00 this month" in page.inner_text(".tiles")
    confirm("Rotate")
    assert (statuses(first), statuses(second := page.inner_text("#secret"))) == ([401, 401], [200, 403])
    press(page, "Done")
    confirm("Revoke")
    assert statuses(second) == [401, 401]
    assert re.findall(r"(\w+) by key:admin", page.inner_text(".timeline")) == [
        "Revoked",
        "Rotated",
        "Changed",
        "Created",
    ]


def test_a_session_holds_on_every_router_until_its_key_is_revoked(serve, page):
    here, there, admin = serve(), serve(), {"authorization": f"Bearer {ADMIN_KEY}"}
    secret = here.http.post("/admin/keys", json={"name": "boss", "admin": True}, headers=admin).json()["key"]
    sign_in(page, here.url, key=secret)

    def heading():
        page.goto(f"{there.url}/dashboard")
        return page.inner_text("h1")

    eventually(lambda: heading() == "Overview")
    there.http.delete("/admin/keys/boss", headers=admin)
    assert heading() == "Sign in"
