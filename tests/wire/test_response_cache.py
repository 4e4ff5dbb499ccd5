"""The response cache, on the wire."""

import json
import time
from collections import defaultdict
from random import Random
from unittest.mock import Mock

import anthropic
import msgspec
import openai
import pytest

from bench.gateway import KEY
from serve_app.api.routing import Routes
from serve_app.cascade import planner
from serve_app.cascade.evidence import Evidence
from serve_app.cli.report import _show
from serve_app.config.serve_file import parse_settings
from serve_app.core.errors import UserError
from serve_app.core.receipt import Receipt
from serve_app.core.rule import Rule
from serve_app.core.standing import STATES, Spend, Standing, Trial
from serve_app.dashboard.file import render_file
from serve_app.dialects.chat import CHAT
from serve_app.ledger.records import RequestRecord
from serve_app.ledger.store import Store
from serve_app.reports.report import build_report
from serve_app.telemetry.metrics import Metrics
from tests.served.conftest import base_args, key
from tests.support.client import WEATHER, json_schema
from tests.support.in_process import in_process
from tests.support.provider import GOOD, HEDGE, Fail, Raw, Say


def caching_args(provider):
    args, model = base_args(provider)
    args["models"] |= {
        "terra": model("gpt-5.6-terra", "openai_responses"),
        "backed": args["models"]["strong"] | {"fallback": ["local"], "retries": 0},
        "local": model("other-1", price={"input": 1, "output": 1}),
        "warm": model("strong-2", price={"input": 2, "output": 12, "cache_read": 0.2}),
    }
    args["kinds"]["default"]["cache"] = {"ttl_s": 600}
    args["kinds"] |= {
        "off": {"cache": None},
        "brief": {"cache": {"ttl_s": 0.05}},
        "pin": {"stream": "pin"},
        "counted": {"audit": {"share": 1}},
        **{name: {"mode": "strong", "strong": name} for name in ("strong", "terra", "backed", "warm")},
    }
    args["keys"]["other"] = key("other-key")
    return args


@pytest.fixture(scope="module")
def gateway(provider, tmp_path_factory):
    with in_process(caching_args(provider), folder := tmp_path_factory.mktemp("cache")) as client:
        client.folder = folder
        yield client


def through_an_sdk(gateway, dialect, messages, stream):
    """The text and the receipt."""
    asked = {"model": "auto", "stream": stream}
    if dialect == "messages":
        sdk = anthropic.Anthropic(base_url=gateway.url, api_key=KEY)
        reply = sdk.messages.create(messages=messages, max_tokens=99, **asked)
        if not stream:
            return reply.content[0].text, reply.hintgate
        deltas = [event for event in reply if event.type.endswith("_delta")]
        return "".join(event.delta.text for event in deltas[:-1]), deltas[-1].hintgate
    sdk = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=KEY)
    if dialect == "responses":
        reply = sdk.responses.create(input=messages, **asked)
        reply = list(reply)[-1].response if stream else reply
        return reply.output_text, reply.hintgate
    reply = sdk.chat.completions.create(messages=messages, **asked)
    if not stream:
        return reply.choices[0].message.content, reply.hintgate
    chunks = list(reply)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks), chunks[-1].hintgate


@pytest.mark.parametrize("streams_first", [False, True])
@pytest.mark.parametrize("dialect", ["chat", "responses", "messages"])
def test_one_call_answers_every_repeat_streamed_or_not(gateway, provider, dialect, streams_first):
    script = provider.script()
    _, first = through_an_sdk(gateway, dialect, script.messages, streams_first)
    for stream in (False, True):
        text, hit = through_an_sdk(gateway, dialect, script.messages, stream)
        assert (text, hit["outcome"], hit["cost_usd"], hit["attempts"]) == (GOOD, "cached", 0, [])
        assert (hit["cached_from"], hit["baseline_usd"]) == (first["request_id"], first["baseline_usd"])
    assert len(script.cheap) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"headers": {"authorization": "Bearer other-key"}},
        {"headers": {"openai-beta": "next"}},
        {"kind": "pin"},
        {"temperature": 0.3},
        {"hintgate": {"tests": "assert True"}},
    ],
)
def test_another_key_or_any_change_to_the_request_misses(gateway, provider, change):
    script = provider.script()
    outcomes = [
        gateway(script, **fields).outcome for fields in ({}, change, {"hintgate": {"tags": {"a": "b"}}})
    ]
    assert outcomes == ["small", "small", "cached"]


@pytest.mark.parametrize(
    ("cheap", "strong", "fields", "outcome"),
    [
        (Say(), Say(), {"kind": "off"}, "small"),
        (Say(), Say(), {"model": "cheap"}, "pinned"),
        (Say(), Say(), {"kind": "pin", "stream": True}, "pinned"),
        (Say(), Say(), {"store": True}, "small"),
        (Say(), Say(), {"web_search_options": {}}, "small"),
        (Say(HEDGE), Fail(401), {}, "degraded"),
        (Say(finish="length"), Say(), {"stream": True}, "degraded"),
        (Say(), Say(HEDGE), {"kind": "strong"}, "large"),
        (Say(), Say(finish="length"), {"kind": "strong", "stream": True}, "large"),
        (Say(), Fail(500), {"kind": "backed"}, "large"),
        (Say(), Say("word " * 2**18), {"kind": "strong"}, "large"),
    ],
)
def test_what_is_never_kept(gateway, provider, cheap, strong, fields, outcome):
    script = provider.script(cheap, strong)
    assert [gateway(script, **fields).outcome for _ in range(2)] == [outcome] * 2


@pytest.mark.parametrize(("store", "second"), [(True, "large"), (False, "cached")])
def test_a_response_that_its_provider_stores_by_default_is_not_kept(gateway, provider, store, second):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": GOOD}]}
    whole = {"id": "resp_1", "status": "completed", "output": [said], "store": store}
    script = provider.script(strong=Raw([json.dumps(whole).encode()], "application/json", is_unchecked=True))
    body = {"model": "auto/terra", "input": script.messages}
    assert [gateway.post("/v1/responses", json=body).outcome for _ in range(2)] == ["large", second]


def test_a_hit_has_the_repairs_and_tool_calls_of_the_first_answer(gateway, provider):
    for say, fields in [
        (Say('```json\n{"a": 1}\n```'), {"response_format": json_schema({"type": "object"})}),
        (Say(None, calls=[("weather", '{"city": "Oslo"}')]), {"tools": [WEATHER]}),
    ]:
        script = provider.script(say)
        first, hit = gateway(script, **fields), gateway(script, **fields)
        assert (hit.outcome, hit.message) == ("cached", first.message)
        assert "```" not in (hit.text or "")


def test_force_strong_never_gets_a_cheap_answer_and_replaces_it(gateway, provider):
    script, forced = provider.script(), {"hintgate": {"force_strong": True}}
    replies = [gateway(script, **fields) for fields in ({}, forced, forced, {})]
    assert [(reply.outcome, reply.receipt["served_by"]) for reply in replies] == [
        ("small", "cheap"),
        ("large", "strong"),
        *[("cached", "strong")] * 2,
    ]


@pytest.mark.parametrize("is_switched_off", [False, True])
@pytest.mark.parametrize("state", STATES)
def test_a_cheap_answer_is_given_again_only_by_a_live_kind_under_its_rule(gateway, state, is_switched_off):
    standing = Standing(
        max_loss=0.02, state=state, reason="", live=Trial(), spend=Spend(), fit_after=0, share=0
    )
    situation = planner.Situation(
        Routes(gateway.settings).policies["counted"],
        CHAT.read_request({"messages": [{"role": "user", "content": "Hello"}]}, 0),
        Random(0),
        standing=standing,
        is_switched_off=is_switched_off,
    )
    assert planner.may_give_again(situation, "small", Rule()) == (state == "live" and not is_switched_off)
    assert not planner.may_give_again(situation, "small", Rule(("another",)))
    assert planner.may_give_again(situation, "large", Rule())


def test_an_entry_expires(gateway, provider):
    script = provider.script()
    gateway(script, "brief")
    time.sleep(0.06)
    assert gateway(script, "brief").outcome == "small"


def test_the_least_recently_used_entry_makes_room(provider, tmp_path):
    with in_process(caching_args(provider) | {"limits": {"cache_mb": 5500 / 2**20}}, tmp_path) as ask:
        a, b, c = (provider.script() for _ in range(3))
        hits = [ask(script).outcome == "cached" for script in (a, b, a, c, a, b)]
    assert hits == [False, False, True, False, True, False]


def test_a_hit_claims_no_saving_that_the_providers_own_cache_would_have_made(gateway, provider):
    script = provider.script(strong=Say(tokens=(10_000, 100)))
    baselines = [gateway(script, "warm").receipt["baseline_usd"] for _ in range(2)]
    assert baselines == pytest.approx([0.02 + 0.0012, 0.002 + 0.0012])


def test_hits_are_counted_apart_and_are_no_evidence(gateway, provider, rows, capsys):
    script = provider.script()
    first, *hits = (gateway(script, "counted").receipt for _ in range(3))
    for receipt in (first, hits[-1]):
        gateway.post("/v1/feedback", json={"request_id": receipt["request_id"], "good": receipt is first})
    assert len(rows("SELECT * FROM side_runs WHERE kind = 'counted'")) == len(script.cheap) == 1
    assert GOOD not in str(rows("SELECT * FROM requests"))

    store = Store(f"sqlite:///{gateway.folder}/hintgate.db")
    report = build_report(gateway.settings, store, None)
    kind = report["kinds"]["counted"]
    assert (kind["requests"], kind["cache_hits"], kind["escalation"]["of"]) == (3, 2, 1)
    assert kind["feedback"]["cheap"] == {"answers": 1, "good": 1, "bad": 0}
    assert kind["cache_saved_usd"] == pytest.approx(2 * first["baseline_usd"])
    for figures in (kind, report):
        saved_usd = figures["cache_saved_usd"] + figures["cascade_saved_usd"]
        assert saved_usd == pytest.approx(figures["baseline_usd"] - figures["cost_usd"])
    _show(report)
    page = render_file(gateway.settings, store, None, hits[0]["request_id"])
    store.engine.dispose()
    assert all("$0.000880 by the cache (hits: 2)" in text for text in (capsys.readouterr().out, page))

    hit, evidence, counters = msgspec.convert(hits[0], Receipt), Evidence(), defaultdict(Mock)
    evidence.observe(hit, time.time())
    assert evidence == Evidence()
    metrics = Metrics(lambda name, *_: counters[name], Mock(), Mock())
    metrics.observe(RequestRecord(0, "backend", "", hit, 200, 0))
    metrics.flush(0)
    counters["hintgate_cache_saved_usd"].inc.assert_called_once_with(hit.baseline_usd, {"kind": "counted"})


@pytest.mark.parametrize("cache", [True, 60, {}, {"ttl_s": 0}, {"ttl_s": "1h"}, {"ttl_s": True}, {"ttl": 60}])
def test_a_bad_setting_is_named(provider, cache):
    args, _ = base_args(provider)
    args["kinds"]["default"]["cache"] = cache
    with pytest.raises(UserError, match=r"kinds\.default\.cache"):
        parse_settings(args)
