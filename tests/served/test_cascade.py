"""Every outcome of the cascade, through the five deployments."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from serve_app.config.serve_file import DEPLOYMENTS
from tests.support.client import WEATHER, json_schema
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


def test_a_strong_answer_that_fails_is_served_and_marked(ask, provider):
    reply = ask(provider.script(Say(""), Say(HEDGE)))
    assert (reply.outcome, reply.text, reply.attempts[1]["gate"]) == ("large", HEDGE, "empty_or_hedged")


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


@pytest.mark.parametrize("continuation", ["", "The capital of", " " + HEDGE])
def test_a_prefilled_hint_that_is_not_continued_is_no_answer(ask, provider, continuation):
    reply = ask(provider.script([Say(HEDGE), Say(continuation)], [OPENING, Say()]), "prefill")
    assert (reply.outcome, reply.text, reply.attempts[2]["gate"]) == ("large", GOOD, "empty_or_hedged")


def test_after_a_failed_retry_the_strong_call_has_no_draft_hint_or_cap(ask, provider):
    script = provider.script(Say(HEDGE), [OPENING, Say()])
    reply = ask(script, "hinted")
    assert (reply.outcome, reply.stages) == ("large", ["cheap", "hint", "retry", "strong"])
    assert script.strong[1].body == {"model": "strong-1", "messages": script.messages}


@pytest.mark.parametrize(("kind", "outcome"), [("hinted", "large"), ("openai", "shepherded")])
def test_a_whole_hint_is_large_only_if_the_full_call_would_not_have_thought(ask, provider, kind, outcome):
    reply = ask(provider.script(Say(HEDGE), Say()), kind)
    assert (reply.outcome, reply.stages, reply.text) == (outcome, ["cheap", "hint"], GOOD)


def test_a_hint_spent_on_reasoning_is_paid_for_and_not_retried(ask, provider):
    reply = ask(provider.script(Say(HEDGE), [Say(None, finish="length", tokens=(100, 400)), Say()]), "hinted")
    assert (reply.outcome, reply.stages) == ("large", ["cheap", "hint", "strong"])
    assert (reply.attempts[1]["cost_usd"], reply.attempts[1]["gate"]) == (0.005, "empty_or_hedged")


@pytest.mark.parametrize(
    ("kind", "cheap", "fields", "why"),
    [
        ("unprofitable", Say(HEDGE, tokens=(20_000, 60)), {}, "hint and retry cost"),
        ("hinted", Say(HEDGE), {"tools": [WEATHER]}, "tool call"),
        ("hinted", Say(HEDGE), {"n": 2}, "several choices"),
        ("hinted", Say(HEDGE), {"max_tokens": 20}, "too short"),
        ("hinted", Say(HEDGE, delay_s=2), {"hintgate": {"escalate_budget_s": 5}}, "too little time"),
        ("hinted", Fail(429), {}, "no whole, judged answer"),
        ("thinker", Say(HEDGE), {}, "cannot stop thinking"),
    ],
)
def test_no_hint_is_bought_where_it_cannot_pay(ask, provider, kind, cheap, fields, why):
    reply = ask(provider.script(cheap), kind, **fields)
    assert reply.stages == ["cheap", "strong"]
    assert why in reply.receipt["hint_decision"]


def test_a_warm_prefix_makes_a_hint_pay(ask, provider):
    def stages(cached):
        usage = {
            "prompt_tokens": 60_000,
            "completion_tokens": 50,
            "prompt_tokens_details": {"cached_tokens": cached},
        }
        return ask(provider.script([Say(HEDGE, extra={"usage": usage}), Say()], OPENING), "openai").stages

    assert stages(0) == ["cheap", "strong"]
    assert stages(59_900) == ["cheap", "hint", "retry"]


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


def test_a_spent_budget_degrades(ask, provider):
    script = provider.script(Say(HEDGE))
    reply = ask(script, hintgate={"escalate_budget_s": 0})
    assert (reply.outcome, reply.text, script.strong) == ("degraded", HEDGE, [])


def test_a_strong_failure_degrades_without_retries(ask, provider):
    script = provider.script(Say(HEDGE), Fail(500))
    reply = ask(script)
    assert (reply.outcome, reply.text, len(script.strong)) == ("degraded", HEDGE, 1)


def test_an_empty_answer_is_no_reason_not_to_retry(ask, provider):
    assert ask(provider.script(Say(""), [Fail(503), Say()])).text == GOOD


def test_a_cheap_model_that_the_planner_passed_over_stands_in_for_the_strong_one(ask, provider):
    reply = ask(provider.script(Say(), Fail(429)), "proactive")
    assert (reply.outcome, reply.stages) == ("small", ["hint", "strong", "cheap"])
    assert ask(provider.script(Fail(500), Fail(429)), "proactive").status == 429


@pytest.mark.parametrize(
    ("kind", "cheap", "fields"),
    [
        ("default", Say(None, calls=[("weather", "{}")]), {"tools": [WEATHER]}),
        ("default", Say("{}"), {"response_format": json_schema({"required": ["a"]}, strict=True)}),
        # The first gate to refuse is a lenient one; `rules` must still be heard.
        ("invoice", Say('{"items": [], "total": 1}'), {"response_format": json_schema({"required": ["a"]})}),
        ("never", Say(HEDGE), {}),
    ],
)
def test_an_answer_that_a_program_would_act_on_is_never_degraded(ask, provider, kind, cheap, fields):
    assert ask(provider.script(cheap), kind, hintgate={"escalate_budget_s": 0}, **fields).outcome == "large"
    assert ask(provider.script(cheap, Fail(401)), kind, **fields).status == 502
    assert ask(provider.script(cheap, Fail(401)), "always", **fields).status == 200


def test_a_long_tool_chain_goes_to_the_strong_model(ask, provider):
    call = {
        "id": "a",
        "type": "function",
        "function": {"name": "weather", "arguments": json.dumps({"city": "Oslo"})},
    }
    one_round = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Rain"},
    ]
    script = provider.script()
    stages = [
        ask(script, "agent", messages=script.messages + one_round * n, tools=[WEATHER]).stages for n in (1, 2)
    ]
    assert stages == [["cheap"], ["strong"]]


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


def test_the_methods_two_hint_shapes_through_the_guard(deploy, provider):
    def model(name, read, written):
        return {
            "api": "openai",
            "model": name,
            "base_url": provider.url,
            "price": {"input": read, "output": written},
        }

    models = {"cheap": model("cheap", 1, 5), "strong": model("strong", 5, 25)}
    kinds = {"default": {"cheap": "cheap", "strong": "strong", "learn": False, "hint": {"rescue_prior": 1}}}
    with deploy(models=models, kinds=kinds) as ask:
        hint, full = Say("The", finish="length", tokens=(1500, 500)), Say(tokens=(1500, 2500))
        script = provider.script(Say(HEDGE, tokens=(1500, 2500)), [hint, full])
        _, hint, _, full = ask(script).attempts
        assert script.strong[0].body["max_tokens"] == 500
        assert round(hint["cost_usd"] / full["cost_usd"], 2) == 0.29
        # Here a hint is 93% of the full price, and not even a sure rescue pays.
        assert ask(provider.script(Say(HEDGE, tokens=(20_000, 400)))).stages == ["cheap", "strong"]
