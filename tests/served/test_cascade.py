"""The cascade through the five deployments, and what providers are sent. Its rules are tested in process."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from serve_app.config.serve_file import DEPLOYMENTS
from tests.support.client import WEATHER
from tests.support.provider import GOOD, HANG, HEDGE, Fail, Say

OPENING = Say("The capital of ", finish="length", tokens=(100, 400))


def test_the_graph_is_five_deployments_that_each_autoscale(gateway):
    deployments = gateway.status()["deployments"]
    assert set(deployments) == set(DEPLOYMENTS)
    for deployment in deployments.values():
        policy = deployment["deployment_config"]["autoscaling_config"]["policy"]
        assert policy["policy_function"].endswith("by_load")


def test_an_answer_that_passes_is_small(ask, provider):
    script = provider.script()
    reply = ask(script)
    assert (reply.text, reply.outcome, reply.body["model"]) == (GOOD, "small", "cheap-1")
    assert (reply.receipt["cost_usd"], reply.receipt["baseline_usd"]) == (0.000044, 0.00044)
    assert reply.receipt["bucket"] in ("simple", "medium", "complex")
    assert reply.headers["x-hintgate-outcome"] == "small"
    assert reply.headers["x-hintgate-cost-usd"] == "0.000044"
    assert reply.headers["x-hintgate-trace-id"] == reply.receipt["trace_id"]
    assert not script.strong


def test_a_refused_answer_escalates_with_the_original_request(ask, provider):
    script = provider.script(Say(HEDGE))
    reply = ask(script)
    assert (reply.outcome, reply.stages, reply.body["model"]) == ("large", ["cheap", "strong"], "strong-1")
    assert reply.attempts[0]["gate"] == "empty_or_hedged"
    assert reply.receipt["cost_usd"] == 0.000484
    assert script.strong[0].body["messages"] == script.messages


def test_a_text_hint_shepherds(ask, provider):
    script = provider.script([Say(HEDGE), Say()], OPENING)
    reply = ask(script, "hinted")
    assert (reply.outcome, reply.stages, reply.text) == ("shepherded", ["cheap", "hint", "retry"], GOOD)
    assert script.strong[0].body == {"model": "strong-1", "messages": script.messages, "max_tokens": 400}
    retry = script.cheap[1].body["messages"][-1]
    assert (retry["role"], "The capital of" in retry["content"]) == ("user", True)
    assert reply.receipt["cost_usd"] == pytest.approx(sum(a["cost_usd"] for a in reply.attempts))


@pytest.mark.parametrize("continuation", [" France is Paris.", "The capital of France is Paris."])
def test_a_prefilled_hint_is_joined_to_its_continuation(ask, provider, continuation):
    script = provider.script([Say(HEDGE), Say(continuation)], OPENING)
    reply = ask(script, "prefill")
    assert (reply.outcome, reply.text) == ("shepherded", "The capital of France is Paris.")
    assert script.cheap[1].body["messages"][-1] == {"role": "assistant", "content": "The capital of"}
    assert script.cheap[1].body["continue_final_message"] is True


def test_after_a_failed_retry_the_strong_call_has_no_draft_hint_or_cap(ask, provider):
    script = provider.script(Say(HEDGE), [OPENING, Say()])
    reply = ask(script, "hinted")
    assert (reply.outcome, reply.stages) == ("large", ["cheap", "hint", "retry", "strong"])
    assert script.strong[1].body == {"model": "strong-1", "messages": script.messages}


@pytest.mark.parametrize("fields", [{"kind": "forced"}, {"hintgate": {"force_strong": True}}])
def test_a_forced_request_never_touches_the_cheap_model(ask, provider, fields):
    assert ask(provider.script(), **fields).outcome == "large"
    script = provider.script(strong=Fail(500))
    assert ask(script, **fields).status == 502
    assert (len(script.cheap), len(script.strong)) == (0, 3)


def test_a_pinned_model_has_no_gates(ask, provider):
    reply = ask(provider.script(Say(HEDGE)), model="cheap")
    assert (reply.outcome, reply.stages, reply.text) == ("pinned", ["pinned"], HEDGE)


def test_an_alias_names_a_kind(ask, provider):
    assert ask(provider.script(), model="gpt-5.6-terra").receipt["kind"] == "openai"


@pytest.mark.parametrize(
    ("kind", "failure"),
    [
        ("default", Fail(429)),
        ("default", Fail(503)),
        ("default", Fail(400, {"code": "context_length_exceeded"})),
        ("slow", HANG),
    ],
)
def test_a_cheap_call_that_fails_falls_through(ask, provider, kind, failure):
    script = provider.script(failure)
    assert (ask(script, kind).outcome, len(script.cheap)) == ("large", 1)


def test_a_thousand_requests_cost_what_the_method_says(ask, provider):
    shape = (3000, 700)
    passing = provider.script(Say(tokens=shape), Say(tokens=shape))
    failing = provider.script(Say(HEDGE, tokens=shape), Say(tokens=shape))
    requests = [(passing, "forced")] * 50 + [(failing, "default")] * 143 + [(passing, "default")] * 807
    with ThreadPoolExecutor(16) as pool:
        receipts = [reply.receipt for reply in pool.map(lambda request: ask(*request), requests)]
    cost, baseline = (sum(receipt[name] for receipt in receipts) for name in ("cost_usd", "baseline_usd"))
    assert (receipts[0]["cost_usd"], receipts[-1]["cost_usd"]) == (0.0144, 0.00144)
    assert (round(cost, 2), round(baseline, 2), round(1 - cost / baseline, 2)) == (4.15, 14.40, 0.71)
    assert len(passing.strong) + len(failing.strong) == 193


def test_a_stream_with_a_broken_call_escalates_although_no_call_was_wanted(ask, provider):
    script = provider.script(Say(calls=[("weather", "{")]))
    reply = ask(script, stream=True, tools=[WEATHER], tool_choice="none")
    assert (reply.outcome, b"tool_calls" in reply.raw) == ("large", False)


def test_a_refused_answer_beats_an_empty_retry_when_the_strong_model_is_down(ask, provider):
    reply = ask(provider.script([Say("Paris is", finish="length"), Say("")], [OPENING, Fail(500)]), "hinted")
    assert (reply.outcome, reply.text) == ("degraded", "Paris is")
