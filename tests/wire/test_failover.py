"""Endpoints and fallbacks over the wire."""

import sqlite3
from contextlib import closing

import pytest

from bench.gateway import eventually, free_port
from serve_app.api.reserving import most_usd
from serve_app.api.routing import Route, Routes
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from tests.served.conftest import base_args, key
from tests.support.in_process import in_process
from tests.support.provider import GOOD, HANG, Fail, Raw, Say

ROLE_ONLY = b'data: {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}\n\n'
BEGUN = b'data: {"choices": [{"index": 0, "delta": {"content": "Paris"}}]}\n\n'
FAULTS = {
    "5xx": Fail(500),
    "429": Fail(429, headers={"retry-after": "60"}),
    "401": Fail(401),
    "hang": HANG,
    "cut": Raw([ROLE_ONLY]),
}
DEARER = {"input": 4, "output": 24}


def args_of(provider):
    args, model = base_args(provider)
    dead = {"base_url": f"http://127.0.0.1:{free_port()}/v1"}
    strong, cheap = args["models"]["strong"], args["models"]["cheap"]
    # The weights all but fix the order.
    east = {"name": "east", "base_url": f"{provider.url}/east/v1", "weight": 1e9}
    west = {"name": "west", "base_url": f"{provider.url}/west/v1", "price": DEARER}
    pair = strong | {"endpoints": [east, west]}
    args["models"] |= {
        **{
            f"{fault}-{stream}": pair | {"endpoints": [east | {"timeout_s": 0.2}, west]}
            for fault in FAULTS
            for stream in (False, True)
        },
        "pair": pair,
        "even": strong
        | {
            "api": "openai_responses",
            "endpoints": [{"name": "east"}, {"name": "west", "api_key_env": "HINTGATE_KEY"}],
        },
        "spare": model("strong-2", price=DEARER),
        "twin": cheap,
        "down": strong | {"endpoints": [dead, dead], "fallback": ["cheap", "twin", "also-down"]},
        "also-down": strong | dead | {"fallback": ["spare"], "retries": 0},
        "stranded": strong | dead | {"fallback": ["cheap"], "retries": 0},
        "cheap-down": cheap | dead | {"fallback": ["strong", "twin"]},
    }
    args["kinds"] |= {
        "forced": {"strong": "down", "mode": "strong"},
        "stranded": {"cheap": ["spare", "cheap"], "strong": "stranded", "mode": "strong"},
        "shadow": {"strong": "down", "mode": "shadow"},
        "audited": {"strong": "down", "audit": {"share": 1}},
        "cheap-down": {"cheap": "cheap-down", "audit": {"share": 1}},
    }
    args["keys"]["held"] = key("held-key", models=["down", "spare"])
    return args


@pytest.fixture(scope="module")
def ask(provider, tmp_path_factory):
    with in_process(args_of(provider), folder := tmp_path_factory.mktemp("failover")) as client:
        client.folder = folder
        yield client


def path_of(reply):
    return [(attempt["model"], attempt.get("endpoint"), "error" in attempt) for attempt in reply.attempts]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_moves_to_the_next_endpoint_and_both_calls_are_on_the_receipt(ask, provider, fault, stream):
    script, name = provider.script(strong=[FAULTS[fault], Say()]), f"{fault}-{stream}"
    reply = ask(script, model=name, stream=stream)
    assert (reply.text, path_of(reply)) == (GOOD, [(name, "east", True), (name, "west", False)])
    assert [received.path.split("/")[1] for received in script.strong] == ["east", "west"]
    assert sum("role" in piece["delta"] for piece in reply.pieces) == stream
    failed, served = reply.attempts
    assert (failed["cost_usd"] > 0) == (fault in ("hang", "cut"))
    assert served["cost_usd"] == reply.receipt["baseline_usd"] == pytest.approx((100 * 4 + 20 * 24) / 1e6)
    assert reply.receipt["cost_usd"] == pytest.approx(failed["cost_usd"] + served["cost_usd"])


def test_neither_a_callers_mistake_nor_a_stream_that_has_begun_moves_on(ask, provider):
    mistaken, begun = provider.script(strong=Fail(400)), provider.script(strong=Raw([BEGUN]))
    assert ask(mistaken, model="pair").status == 400
    assert ask(begun, model="pair", stream=True).error["code"] == "broken_off"
    assert (len(mistaken.strong), len(begun.strong)) == (1, 1)


def test_a_stored_response_goes_back_to_its_endpoint_and_to_no_other(ask, provider):
    def respond(script, **fields):
        body = {"model": "even", "input": script.messages, "store": True, **fields}
        return ask.post("/v1/responses", json=body)

    for _ in range(8):
        first = respond(provider.script())
        second = respond(provider.script(), previous_response_id=first.body["id"])
        assert path_of(second) == path_of(first)
    failed = respond(provider.script(strong=Fail(404)), previous_response_id=first.body["id"])
    assert path_of(failed) == [("even", first.receipt["endpoint"], True)]


@pytest.mark.parametrize("stream", [False, True])
def test_with_every_endpoint_down_a_fallback_answers_but_never_a_cheap_one(ask, provider, stream):
    script = provider.script()
    for _ in range(6):
        reply = ask(script, "forced", stream=stream)
        assert (reply.outcome, reply.receipt["served_by"], script.cheap) == ("large", "spare", [])
    assert [(a["model"], a.get("error"), a.get("fallback_for")) for a in reply.attempts] == [
        ("down", "circuit_open", None),
        ("also-down", "circuit_open", "down"),
        ("spare", None, "down"),
    ]
    assert reply.receipt["cost_usd"] == pytest.approx(2 * reply.receipt["baseline_usd"])
    assert (ask(script, "stranded").status, script.cheap) == (502, [])


def test_a_named_model_falls_back_within_the_keys_models(ask, provider):
    held, forced = {"authorization": "Bearer held-key"}, {"force_strong": True}
    replies = [
        ask(provider.script(), model="down", **f) for f in ({}, {"headers": held}, {"hintgate": forced})
    ]
    assert [reply.receipt["served_by"] for reply in replies] == ["cheap", "spare", "spare"]


def test_a_cheap_models_fallback_faces_the_gates(ask, provider):
    passed, refused = (ask(provider.script(step), "cheap-down") for step in (Say(), Say("")))
    assert [(r.outcome, r.receipt["served_by"]) for r in (passed, refused)] == [
        ("small", "twin"),
        ("large", "strong"),
    ]


def test_a_fallbacks_answer_is_compared_with_nothing_and_teaches_nothing(ask, provider):
    shadowed, stood_in, audited = scripts = [provider.script() for _ in range(3)]
    for script, kind in zip(scripts, ("shadow", "cheap-down", "audited"), strict=True):
        assert ask(script, kind).status == 200
    with closing(sqlite3.connect(ask.folder / "hintgate.db")) as ledger:
        [(kind, agreed)] = eventually(lambda: ledger.execute("select kind, agreed from side_runs").fetchall())
        states = ledger.execute(
            "select state from evidence where kind in ('shadow', 'cheap-down')"
        ).fetchall()
    assert (kind, agreed, shadowed.cheap, stood_in.strong, audited.strong) == ("audited", None, [], [], [])
    assert ['"rates":{},"means":{}' in state for (state,) in states] == [True, True]


def test_a_reservation_covers_every_endpoint_and_fallback(ask):
    routes, request = (
        Routes(ask.settings),
        read_request(CHAT, {"messages": [{"role": "user", "content": "?"}]}),
    )
    models = routes.models
    one, pair, chain = (
        most_usd(Route(routes.policies["default"], models[n]), request)
        for n in ("strong", "pair", "also-down")
    )
    assert (pair, chain) == pytest.approx((3 * one, 3 * one))
