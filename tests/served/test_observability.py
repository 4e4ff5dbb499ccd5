"""Traces, metrics, the dashboard, and what must never appear in any of them."""

import json
import uuid

import httpx
import pytest

from bench.gateway import KEY, eventually
from tests.served.conftest import METRICS_PORT
from tests.support.client import json_schema
from tests.support.jaeger import jaeger_holding
from tests.support.provider import HEDGE, PROVIDER_KEY, Fail, Say

SHEPHERDED_SPANS = [
    ("POST /v1/chat/completions", "Router"),
    ("bucket", "Bucketer"),
    ("chat cheap-1", "CheapModel"),
    ("chat cheap-1", "CheapModel"),
    ("chat strong-1", "StrongModel"),
    ("gates", "GateEvaluator"),
    ("gates", "GateEvaluator"),
]


def spans_of(provider, reply, count):
    return eventually(lambda: len(spans := provider.trace(reply.receipt["trace_id"])) >= count and spans)


def shepherd(ask, provider, **options):
    script = provider.script([Say(HEDGE), Say()], Say("The capital", finish="length"))
    reply = ask(script, "hinted", **options)
    return reply, sorted(spans_of(provider, reply, len(SHEPHERDED_SPANS)), key=lambda span: span["start_ns"])


@pytest.mark.parametrize("sampled", ["01", "00"])
def test_one_trace_continues_the_callers_with_a_span_from_each_deployment(ask, provider, sampled):
    trace_id, parent = uuid.uuid4().hex, "b7ad6b7169203331"
    reply, (root, *stages) = shepherd(
        ask, provider, headers={"traceparent": f"00-{trace_id}-{parent}-{sampled}"}
    )
    assert (
        sorted((s["name"], s["resource"]["hintgate.deployment"]) for s in (root, *stages)) == SHEPHERDED_SPANS
    )
    assert (root["trace_id"], root["parent_span_id"]) == (trace_id, parent)
    assert {span["parent_span_id"] for span in stages} == {root["span_id"]}
    said = root["attributes"]
    assert (said["hintgate.outcome"], said["hintgate.kind"]) == ("shepherded", "hinted")
    assert said["hintgate.hint.decision"].startswith("bought: hint and retry cost")
    calls = [span["attributes"] for span in stages if span["name"].startswith("chat")]
    assert [(c["hintgate.stage"], c["gen_ai.usage.input_tokens"]) for c in calls] == [
        ("cheap", 100),
        ("hint", 100),
        ("retry", 100),
    ]
    assert sum(call["hintgate.cost_usd"] for call in calls) == pytest.approx(said["hintgate.cost_usd"])
    assert said["hintgate.cost_usd"] == reply.receipt["cost_usd"]
    assert [s["attributes"]["hintgate.gates.verdict"] for s in stages if s["name"] == "gates"] == [
        "refused",
        "accepted",
    ]


def test_jaeger_finds_a_shepherded_request_by_its_outcome(ask, provider):
    reply, spans = shepherd(ask, provider)
    with jaeger_holding(spans) as url:
        search = {"service": "hintgate", "tags": json.dumps({"hintgate.outcome": "shepherded"})}

        def complete_traces():
            found = httpx.get(f"{url}/api/traces", params=search).json()["data"] or ()
            return [trace for trace in found if len(trace["spans"]) == len(SHEPHERDED_SPANS)]

        assert [trace["traceID"].zfill(32) for trace in eventually(complete_traces)] == [
            reply.receipt["trace_id"]
        ]


def test_prompts_answers_and_keys_are_in_no_span_row_log_or_error(ask, gateway, provider, rows):
    secret = "xyzzy-private-text"
    echo = {"message": f"Incorrect API key provided: {PROVIDER_KEY}", "code": "invalid_api_key"}
    quoting = Fail(400, {"message": f"Cannot use {secret} with {PROVIDER_KEY}"})
    replies = [
        ask(provider.script(Fail(401, echo), Fail(401, echo))),
        ask(provider.script(quoting, quoting)),
        ask(
            provider.script(Say(json.dumps({secret: secret}))),
            response_format=json_schema({"additionalProperties": False}),
        ),
        ask(provider.script(Say(None, calls=[(secret, secret)]))),
        ask(provider.script(Say(f"crash {secret}")), "own_gates"),
        ask(provider.script(Say(secret)), "private_shadow"),
    ]
    assert (replies[0].status, replies[0].error["code"]) == (502, "provider_auth")
    assert not any(PROVIDER_KEY.encode() in reply.raw for reply in replies)

    kept = [rows("SELECT * FROM side_runs WHERE id = :id", id=replies[-1].receipt["request_id"])]
    for reply in replies:
        verdicts = sum("gate" in attempt for attempt in reply.attempts)
        kept += [
            spans_of(provider, reply, 1 + len(reply.attempts) + verdicts),
            rows("SELECT * FROM requests WHERE id = :id", id=reply.receipt["request_id"]),
        ]
    logs = [path for path in (gateway.folder / "ray/session_latest/logs").rglob("*") if path.is_file()]
    everything = repr(kept) + gateway.terminal + "".join(path.read_text(errors="replace") for path in logs)
    assert "provider_auth" in everything
    assert [text for text in (secret, "A private question", PROVIDER_KEY, KEY) if text in everything] == []


def test_metrics_stay_bounded_whatever_callers_send(ask, gateway, provider):
    def series():
        page = httpx.get(f"http://127.0.0.1:{METRICS_PORT}/metrics", headers=gateway.ray_headers).text
        return dict(line.rsplit(" ", 1) for line in page.splitlines() if line.startswith("ray_hintgate_"))

    script = provider.script()
    for number in range(1000):
        ask(script, model=f"stranger-{number}", user=f"stranger-{number}")
    for number in range(50):
        ask(script, user=f"stranger-{number}")
    eventually(
        lambda: any("model_not_found" in name and float(value) >= 1000 for name, value in series().items())
    )
    names = {name.partition("{")[0] for name in series()}
    assert names >= {
        "ray_hintgate_requests_total",
        "ray_hintgate_cost_usd_total",
        "ray_hintgate_ledger_lag_seconds",
    }
    assert not any("stranger" in name for name in series())


def test_the_dashboard_is_for_admin_keys(gateway):
    keys = (None, ("", KEY), ("me", "admin-key"))
    assert [httpx.get(f"{gateway.url}/dashboard", auth=key, timeout=30).status_code for key in keys] == [
        401,
        403,
        200,
    ]
    # A browser resends that password by itself, so it must not be able to spend.
    assert httpx.post(f"{gateway.url}/v1/chat/completions", json={}, auth=keys[-1]).status_code == 401
