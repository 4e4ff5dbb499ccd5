"""Keys that are made, changed and revoked while gateways run."""

import asyncio
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import sqlalchemy as sql
import yaml
from typer.testing import CliRunner

from bench.gateway import KEY, eventually
from serve_app.api.keys import Keys
from serve_app.api.routing import Routes
from serve_app.cli import commands
from serve_app.config.serve_file import parse_settings
from serve_app.core.errors import ApiError, UserError
from serve_app.ledger import tables
from serve_app.ledger.keys import changes
from serve_app.ledger.keys.changes import digest
from serve_app.ledger.keys.following import FILE_TRUSTED_S, KeyCopy
from serve_app.ledger.keys.managing import KeyManager
from serve_app.ledger.store import Store
from tests.support.in_process import in_process
from tests.support.records import served

PRICE = {"input": 1, "output": 1}
ARGS = {
    "models": {
        name: {"api": "openai", "model": name, "base_url": "http://127.0.0.1:1/v1", "price": PRICE}
        for name in ("cheap", "strong")
    },
    "kinds": {"default": {"cheap": "cheap", "strong": "strong", "mode": "cascade"}, "title": {}},
    "aliases": {"gpt-*": "default", "exact": "default"},
    "keys": {"root": {"sha256": [digest(KEY)], "admin": True}},
}
OPEN = ARGS | {"keys": {}, "allow_anonymous": True}
SETTINGS = parse_settings(ARGS)


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def refusal(work, *arguments):
    with pytest.raises(ApiError) as caught:
        work(*arguments)
    return caught.value


def keys_at_start(store, file, settings=SETTINGS):
    async def started():
        await (copy := KeyCopy(store, file)).start()
        copy.close()
        return Keys(settings, copy)

    return asyncio.run(started())


@pytest.fixture
def lite(tmp_path):
    (store := Store(f"sqlite:///{tmp_path}/ledger.db")).open()
    yield store
    store.engine.dispose()


@pytest.fixture
def manager(lite):
    return KeyManager(SETTINGS, lite)


def test_a_key_made_on_one_router_works_and_stops_on_another(ledger_url, store, tmp_path):
    args = ARGS | {"ledger": {"url": ledger_url}}
    with ExitStack() as stack:
        here, there = (stack.enter_context(in_process(args, tmp_path / n)).http for n in ("here", "there"))

        def status(router, secret):
            return router.get("/v1/models", headers=bearer(secret)).status_code

        made = here.post("/admin/keys", json={"name": "team/search", "kinds": ["title"]})
        secret = made.json()["key"]
        assert (made.headers["cache-control"], status(here, secret)) == ("no-store", 200)
        eventually(lambda: status(there, secret) == 200)
        assert there.get("/admin/keys", headers=bearer(secret)).status_code == 403

        listing = there.get("/admin/keys")
        assert [(k["name"], k["source"], k["kinds"]) for k in listing.json()["keys"]] == [
            ("root", "config", None),
            ("team/search", "ledger", ["title"]),
        ]
        rotated = there.patch("/admin/keys/team/search", json={"rotate": True}).json()["key"]
        eventually(lambda: (status(here, secret), status(here, rotated)) == (401, 200))
        assert here.delete("/admin/keys/team/search").json()["state"] == "revoked"
        assert status(here, rotated) == 401
        eventually(lambda: status(there, rotated) == 401)

        history = here.get("/admin/key-changes")
        assert [(change["action"], change["by"]) for change in history.json()["changes"]] == [
            (action, "key:root") for action in ("revoked", "rotated", "created")
        ]
        assert len(here.get("/admin/key-changes?before=2").json()["changes"]) == 1
        assert [len(here.get(f"/admin/keys?revoked={r}").json()["keys"]) for r in ("false", "true")] == [1, 2]
    assert not any(s in listing.text + history.text for s in (secret, digest(secret), digest(KEY)))
    with store.engine.connect() as connection:
        assert secret not in str(connection.execute(tables.key_changes.select()).all())
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("args", [OPEN, ARGS | {"allow_anonymous": True}])
def test_neither_a_browsers_password_nor_an_anonymous_caller_manages_keys(args, lite, manager, tmp_path):
    admin = manager.create({"name": "boss", "admin": True}, "test")["key"]
    with in_process(args | {"ledger": {"url": str(lite.engine.url)}}, tmp_path) as client:
        del client.http.headers["authorization"]
        for who in ({}, {"headers": bearer("anything")}, {"auth": ("boss", admin)}):
            for method, path in (("POST", ""), ("GET", ""), ("DELETE", "/boss"), ("PATCH", "/boss")):
                reply = client.http.request(method, f"/admin/keys{path}", json={"name": "x"}, **who)
                assert reply.status_code == 401
        assert client.http.get("/dashboard").status_code == 403
        assert client.http.get("/admin/keys", headers=bearer(admin)).status_code == 200
    assert len(manager.history()) == 1


def test_a_gateway_with_no_keys_is_open_until_one_is_made(lite, manager, tmp_path):
    def keys():
        return keys_at_start(lite, tmp_path / "keys", parse_settings(OPEN))

    assert (keys().identify({}).settings.admin, keys().several) == (True, False)
    assert refusal(keys().identify_admin, {}).status == 401
    secret = manager.create({"name": "a"}, "test")["key"]
    assert (keys().identify({}).settings.provider_ids, keys().several) == ((), True)
    manager.revoke("a", "test")
    assert "revoked" in refusal(keys().identify, bearer(secret)).message


@pytest.mark.parametrize(
    ("given", "param"),
    [
        ({"name": "two words"}, "name"),
        ({"name": None}, "name"),
        ({"kinds": ["gone"]}, "kinds"),
        ({"kinds": "title"}, "kinds"),
        ({"models": ["gone"]}, "models"),
        ({"budget": {"usd": -1, "per": "day"}}, "budget.usd"),
        ({"budget": {"usd": True, "per": "day"}}, "budget.usd"),
        ({"requests_per_minute": 0}, "requests_per_minute"),
        ({"expires_at": "soon"}, "expires_at"),
        ({"expires_at": "2020-01-01"}, "expires_at"),
        ({"aliases": {"x": "gone"}}, "aliases.x"),
        ({"aliases": {"cheap": "title"}}, "aliases.cheap"),
        ({"aliases": {"x": "default"}, "kinds": ["title"]}, "aliases.x"),
        ({"provider_ids": ["a\0"]}, "provider_ids"),
        ({"key_env": "OPENAI_API_KEY"}, "key_env"),
        ({"sha256": [digest(KEY)]}, "sha256"),
        ({"sha256": [digest("")]}, "sha256"),
        ({"max_budget": 1}, "max_budget"),
    ],
)
def test_a_wrong_setting_is_named_and_makes_no_key(manager, given, param):
    error = refusal(manager.create, {"name": "a"} | given, "test")
    assert (error.status, error.param, manager.history()) == (400, param, [])
    assert error.message.startswith(param)


def test_a_name_is_never_given_twice(store):
    manager = KeyManager(SETTINGS, store)

    def create(name):
        try:
            return manager.create({"name": name}, "test")["name"]
        except ApiError as error:
            return error.status

    with ThreadPoolExecutor(4) as pool:
        assert sorted(map(str, pool.map(create, "aabb"))) == ["409", "409", "a", "b"]
    manager.revoke("a", "test")
    manager.revoke("a", "test")
    store.add([served(1)])
    assert [create(name) for name in ("a", "root", "anonymous", "backend")] == [409] * 4
    assert [refusal(manager.revoke, name, "test").status for name in ("root", "nobody", "\0")] == [
        409,
        404,
        404,
    ]
    assert refusal(manager.change, "a", {"rotate": True}, "test").code == "key_revoked"
    assert len(manager.history()) == 3


def test_a_change_keeps_the_secret_and_the_other_settings(lite, manager, tmp_path):
    given = {"name": "a", "kinds": ["title"], "requests_per_minute": 5, "sha256": [digest("held").upper()]}
    secret = manager.create(given, "test")["key"]
    assert refusal(manager.create, given | {"name": "b"}, "test").param == "sha256"
    manager.change("a", {"requests_per_minute": None, "budget": {"usd": 2, "per": "day"}}, "test")
    keys = keys_at_start(lite, tmp_path / "keys")
    rights = keys.identify(bearer(secret)).settings
    assert (rights.kinds, rights.requests_per_minute, rights.budget.usd) == (("title",), None, 2)
    assert keys.identify(bearer("held")).name == "a"


def test_keys_expire_whether_made_or_in_the_config(lite, manager, tmp_path, monkeypatch):
    secret = manager.create({"name": "a", "expires_at": "2100-01-01T01:00:00+01:00"}, "test")["key"]
    settings = parse_settings(
        ARGS | {"keys": {"root": {"sha256": [digest(KEY)], "expires_at": "2100-01-01"}}}
    )
    keys = keys_at_start(lite, tmp_path / "keys", settings)
    monkeypatch.setattr(time, "time", lambda: 4102444799)
    assert [keys.identify(bearer(each)).name for each in (secret, KEY)] == ["a", "root"]
    monkeypatch.setattr(time, "time", lambda: 4102444800)
    assert all("expired" in refusal(keys.identify, bearer(each)).message for each in (secret, KEY))
    assert manager.listing()[0]["state"] == "expired"


def test_a_keys_aliases_join_the_gateways_and_are_its_alone(lite, manager, tmp_path):
    aliases = {"gpt-4*": "title", "*": "title", "mine": "title"}
    secret = manager.create({"name": "a", "aliases": aliases}, "test")["key"]
    keys, routes = keys_at_start(lite, tmp_path / "keys"), Routes(SETTINGS)
    own, other = keys.identify(bearer(secret)), keys.identify(bearer(KEY))
    found = [routes.find(name, own).policy.kind for name in ("gpt-4o", "gpt-5", "exact", "mine", "x", "auto")]
    assert found == ["title", "default", "default", "title", "title", "default"]
    assert set(routes.names(own)) - set(routes.names(other)) == {"mine"}
    assert refusal(routes.find, "mine", other).status == 404
    with pytest.raises(UserError, match=r"keys\.k\.aliases\.x: `gone` is not under `kinds`"):
        parse_settings(ARGS | {"keys": {"k": {"key_env": "K", "aliases": {"x": "gone"}}}})


def test_a_key_gains_nothing_when_the_config_or_the_release_changes(lite, manager, tmp_path):
    narrow = manager.create({"name": "a", "kinds": ["title"], "aliases": {"exact": "title"}}, "test")["key"]
    displaced = manager.create({"name": "b"}, "test")["key"]
    with lite.writing() as connection:
        changes.append(connection, "c", "created", "test", digest("later"), '{"networks": ["10.0.0.0/8"]}')
    kinds = {"default": ARGS["kinds"]["default"]}
    settings = parse_settings(ARGS | {"kinds": kinds, "keys": {"b": {"sha256": [digest(KEY)]}}})
    keys, routes = keys_at_start(lite, tmp_path / "keys", settings), Routes(settings)
    key = keys.identify(bearer(narrow))
    assert [refusal(routes.find, name, key).status for name in ("auto", "cheap", "exact")] == [403, 403, 404]
    assert routes.names(key) == []
    assert [refusal(keys.identify, bearer(each)).status for each in (displaced, "later")] == [401, 401]
    listed = [key for key in KeyManager(settings, lite).listing() if key["source"] == "ledger"]
    assert [key["state"] for key in listed] == ["active", "unusable", "unusable"]
    assert "`title` is not under `kinds`" in listed[0]["problems"][0]


def test_a_router_that_starts_with_no_database_has_its_nodes_recent_keys(lite, manager, tmp_path):
    kept, revoked = (manager.create({"name": name}, "test")["key"] for name in "ab")
    manager.revoke("b", "test")
    keys_at_start(lite, file := tmp_path / "keys")
    assert file.stat().st_mode & 0o777 == 0o600
    down = Store(f"sqlite:///{tmp_path}/missing/ledger.db")
    keys = keys_at_start(down, file)
    assert [keys.identify(bearer(each)).name for each in (kept, KEY)] == ["a", "root"]
    assert [refusal(keys.identify, bearer(each)).status for each in (revoked, "wrong")] == [401, 401]

    os.utime(file, (0, time.time() - FILE_TRUSTED_S - 1))
    assert refusal(keys_at_start(down, file).identify, bearer(kept)).status == 503
    file.write_text("[{")
    assert refusal(keys_at_start(down, file).identify, bearer(kept)).status == 503


def test_a_copy_outlasts_an_outage_and_follows_a_restored_backup(lite, manager, tmp_path):
    first = manager.create({"name": "a"}, "test")["key"]
    keys = keys_at_start(lite, tmp_path / "keys")

    def after(statement):
        with lite.writing() as connection:
            connection.exec_driver_sql(statement)
        asyncio.run(keys.made.refresh())

    after("ALTER TABLE key_changes RENAME TO away")
    assert keys.identify(bearer(first)).name == "a"
    after("ALTER TABLE away RENAME TO key_changes")
    with lite.writing() as connection:
        connection.execute(tables.key_changes.delete())
    second = manager.create({"name": "b"}, "test")["key"]
    asyncio.run(keys.made.refresh())
    assert (refusal(keys.identify, bearer(first)).status, keys.identify(bearer(second)).name) == (401, "b")


def test_wrong_keys_never_reach_the_database(lite, tmp_path):
    keys, statements = keys_at_start(lite, tmp_path / "keys"), []
    sql.event.listen(lite.engine, "before_cursor_execute", lambda *event: statements.append(event))
    assert {refusal(keys.identify, bearer(f"hgk_{number}")).status for number in range(100)} == {401}
    assert statements == []


def test_the_command_does_what_the_routes_do(lite, tmp_path):
    application = {"import_path": "serve_app:build", "args": ARGS | {"ledger": {"url": str(lite.engine.url)}}}
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"applications": [application]}))

    def run(*arguments):
        result = CliRunner().invoke(
            commands, ["keys", *arguments, "--config", config], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    run("create", "a", "budget={usd: 5, per: day}", "requests_per_minute=0100", "expires_at=2100-01-01")
    run("change", "a", "kinds=[title]", "admin=true", "expires_at=null")
    secret = run("rotate", "a").strip()
    rights = keys_at_start(lite, tmp_path / "keys").identify(bearer(secret)).settings
    assert (rights.budget.usd, rights.requests_per_minute, rights.kinds) == (5, 100, ("title",))
    assert (rights.admin, rights.expires_at) == (True, None)
    assert "requests_per_minute=100" in run("list")
    with pytest.raises(UserError, match="kinds: `gone` is not under"):
        run("create", "b", "kinds=[gone]")
    run("revoke", "a")
    assert [key["name"] for key in json.loads(run("list", "--json"))["keys"]] == ["root"]
    assert {change["by"][:4] for change in json.loads(run("history", "a", "--json"))["changes"]} == {"cli:"}
    assert "revoked" in run("history")


def test_a_key_is_rotated_even_if_one_of_its_kinds_has_left_the_config(lite, manager):
    secret = manager.create({"name": "a", "kinds": ["title"]}, "test")["key"]
    del manager._settings.kinds["title"]
    rotated = manager.change("a", {"rotate": True}, "test")
    assert (rotated["key"] != secret, rotated["kinds"]) == (True, ["title"])
