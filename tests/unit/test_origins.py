"""Who spent it: a request's user, session and tags, from the wire to the report's groups."""

import csv
import io
import json
import time
from hashlib import sha256
from random import Random

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from starlette.datastructures import Headers
from typer.testing import CliRunner

from serve_app.api.origins import MAX_TAGS, MAX_TAGS_BYTES, MAX_USER_BYTES, read_origin
from serve_app.cli import commands
from serve_app.core.errors import ApiError, UserError
from serve_app.core.origin import Origin
from serve_app.ledger.totals import DAY_S
from serve_app.reports import queries, sums
from serve_app.reports.groups import write_csv
from serve_app.reports.report import build_report
from tests.support.in_process import in_process
from tests.support.provider import PROVIDER_KEY, Fail
from tests.support.records import CHEAP, REFUSED, STRONG, served, shadowed
from tests.unit.test_keys import ARGS, SETTINGS

FIGURES = ("requests", "cost_usd", "baseline_usd")


def tags_of(*lines, body=None):
    return read_origin({}, None, body, Headers(raw=[(b"x-hintgate-tags", line) for line in lines])).tags


@pytest.mark.parametrize(
    ("body", "user"),
    [
        ({"user": "ada", "safety_identifier": "other"}, "ada"),
        ({"safety_identifier": "ada"}, "ada"),
        ({"metadata": {"user_id": "ada"}}, "ada"),
        ({"metadata": {"user_id": '{"device_id":"d1","account_uuid":"","session_id":"s","n":2}'}}, "d1"),
        ({"user": '{"id": 7}'}, '{"id": 7}'),
        ({"user": "é" * 129}, sha256("é".encode() * 129).hexdigest()),
        ({"user": "a\0b"}, sha256(b"a\0b").hexdigest()),
        ({"user": "", "metadata": []}, None),
        ({"user": ["ada"]}, None),
    ],
)
def test_the_user_is_read_from_any_dialect_and_never_refused(body, user):
    assert read_origin(body, None, None, Headers()).user == user


def test_tags_come_from_every_header_line_and_the_body():
    found = tags_of(
        b" team = search ,,q=a=b, old=", "city=Zürich".encode(), body={"team": "x", "old": "y", "b": "c,d"}
    )
    assert found == {"team": "search", "q": "a=b", "city": "Zürich", "b": "c,d"}


@pytest.mark.parametrize(
    "line",
    [
        *(b"team", b"=x", b"two words=x", b"a=1,a=2", b"a=\xff", b"a=x\ty", b"a=" + b"x" * 129),
        b",".join(b"t%d=x" % number for number in range(17)),
        b",".join(b"t%d=%s" % (number, b"x" * 128) for number in range(8)),
    ],
)
def test_tags_past_their_limits_are_refused_by_name(line):
    with pytest.raises(ApiError, match="x-hintgate-tags") as caught:
        tags_of(line)
    assert caught.value.status == 400


@given(st.binary(max_size=20) | st.from_regex(rb"\A([a-c]=[^,]{0,200},){0,3}\Z"))
def test_any_header_gives_tags_that_the_ledger_can_hold_or_a_400(line):
    try:
        tags = tags_of(line)
    except ApiError as error:
        assert error.param == "x-hintgate-tags"  # noqa: PT017
    else:
        assert all(value and "\0" not in value and f"{name}".encode() in line for name, value in tags.items())


def test_the_largest_origin_fits_the_ledgers_index(store):
    random = Random(0)
    tags = {f"tt{n:x}": random.randbytes(27).hex() for n in range(MAX_TAGS)}
    assert MAX_TAGS_BYTES - 20 < len(json.dumps(tags, separators=(",", ":"))) <= MAX_TAGS_BYTES
    session = "".join(chr(random.randrange(0x20000, 0x2A000)) for _ in range(128))
    origin = Origin(random.randbytes(MAX_USER_BYTES // 2).hex(), session, tags)
    store.add([replace(served(1, kind=random.randbytes(50).hex()), origin=origin)])
    row = queries.find_request(store, "req_1")
    assert Origin(row["user"], row["session"], row["tags"]) == origin


def test_groups_are_what_one_would_count_and_outlive_the_rows(store):
    random, now, records = Random(0), time.time(), []
    for number in range(200):
        user, session, team = (random.choice([None, "a", "b", "A"]) for _ in range(3))
        origin = Origin(user, session, {"team": team} if team else {})
        record = served(number, *random.choice([(CHEAP,), (REFUSED, STRONG)]))
        if number % 5 == 0:
            record = shadowed(number, CHEAP, kind="title")
        at = now - random.choice([0, 3]) * DAY_S
        records.append(replace(record, at=at, key_name=random.choice("jk"), origin=origin))
    store.add(records[:120])
    store.add(records[80:])
    store.prune(now + 1)

    values = {
        "key": lambda record: record.key_name,
        "user": lambda record: record.origin.user,
        "session": lambda record: record.origin.session,
        "tag:team": lambda record: record.origin.tags.get("team"),
        "tag:unused": lambda record: None,
    }
    for by, value_of in values.items():
        for days in (None, 2):
            counted = {}
            for record in (r for r in records if not days or r.at == now):
                group = counted.setdefault(value_of(record) or "", dict.fromkeys(FIGURES, 0))
                group["cost_usd"] += record.spent_usd
                if hasattr(record, "status"):
                    group["requests"] += 1
                    group["baseline_usd"] += record.receipt.baseline_usd
            report = build_report(SETTINGS, store, days, by)
            assert report["groups"] == {value: pytest.approx(group) for value, group in counted.items()}
            for name in FIGURES:
                assert sum(group[name] for group in report["groups"].values()) == pytest.approx(report[name])


def test_a_request_that_ships_during_a_report_is_in_none_of_its_figures(store, monkeypatch):
    store.add([served(1)])
    sums_by_kind = sums.sums_by_kind
    monkeypatch.setattr(
        sums, "sums_by_kind", lambda *given: (sums_by_kind(*given), store.add([served(2)]))[0]
    )
    report = build_report(SETTINGS, store, None, "key")
    assert (report["requests"], [group["requests"] for group in report["groups"].values()]) == (1, [1])


def test_text_stays_text_in_a_spreadsheet():
    odd = [
        "=1+1",
        "+1",
        "-1",
        "@SUM(A1)",
        " =1",
        "\uff1d1",
        "007",
        "1e5",
        "3/4",
        "TRUE",
        "Mar-1",
        "1 December",
        "'x",
    ]
    plain = ["search", 'a,"b"', "a;=1", "mark1", "3f2a-77", "may", "Zoë", ""]
    write_csv({value: dict.fromkeys(FIGURES, 1) for value in odd + plain}, "user", file := io.StringIO())
    rows = list(csv.reader(io.StringIO(file.getvalue())))
    assert [row[0] for row in rows] == ["user", *(f"'{value}" for value in odd), *plain]


def test_shadows_and_failures_are_charged_to_their_requests_tags(provider, tmp_path, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", PROVIDER_KEY)
    reached = {"base_url": f"{provider.url}/v1", "api_key_env": "PROVIDER_KEY"}
    args = ARGS | {
        "models": {name: model | reached for name, model in ARGS["models"].items()},
        "kinds": ARGS["kinds"] | {"title": {"mode": "shadow"}},
        "ledger": {"url": f"sqlite:///{tmp_path}/hintgate.db"},
    }
    with in_process(args, tmp_path) as ask:
        script = provider.script()
        assert ask(script, "title", hintgate={"tags": {"team": "=search"}}, user="ada").status == 200
        assert (
            ask(provider.script(Fail(400), Fail(400)), headers={"x-hintgate-tags": "team=ads"}).status == 400
        )
        assert ask(provider.script()).status == 200
        assert "hintgate.tags" in ask(script, hintgate={"tags": {"team": 1}}).error["message"]
    application = {"import_path": "serve_app:build", "args": args}
    (config := tmp_path / "config.yaml").write_text(yaml.safe_dump({"applications": [application]}))

    def report(*arguments):
        return (
            CliRunner()
            .invoke(commands, ["report", "--config", config, *arguments], catch_exceptions=False)
            .stdout
        )

    found = json.loads(report("--json", "--by", "tag:team"))
    assert {value: group["requests"] for value, group in found["groups"].items()} == {
        "=search": 1,
        "ads": 1,
        "": 1,
    }
    assert found["shadow_usd"] > 0
    assert found["groups"]["=search"]["cost_usd"] == pytest.approx(found["kinds"]["title"]["cost_usd"])
    assert report("--csv", "--by", "tag:team").splitlines()[1].startswith('"\'=search","1",')
    assert all(word in report("--by", "user") for word in ("ada", "(none)"))
    with pytest.raises(UserError, match="--by: must be"):
        report("--by", "team")
