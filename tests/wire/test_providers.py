"""Real models' quirks, errors and prices, against a provider that enforces them."""

import pytest

from bench.gateway import eventually
from tests.support.client import WEATHER, json_schema
from tests.support.provider import GOOD, HANG, HEDGE, PROVIDER_KEY, Fail, Raw, Say

OSLO = Say(None, calls=[("weather", '{"city":"Oslo"}')])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("kind", ["openai", "anthropic", "thinker"])
def test_the_shipped_models_take_tools(ask, provider, kind, stream):
    script = provider.script(Say(None, calls=[("weather", "{}")]), OSLO)
    reply = ask(
        script,
        kind,
        tools=[WEATHER],
        tool_choice="required",
        temperature=0.2,
        max_tokens=99,
        n=1,
        stream=stream,
    )
    assert [(attempt.get("gate"), attempt.get("error")) for attempt in reply.attempts] == [
        ("tool_args", None),
        (None, None),
    ]
    deltas = [piece["delta"] for piece in reply.pieces] or [reply.message]
    assert "Oslo" in "".join(c["function"]["arguments"] for d in deltas for c in d.get("tool_calls", ()))


def test_openais_hint_has_thinking_off_and_the_right_cap(ask, provider):
    script = provider.script([Say(HEDGE), Say()], Say("The", finish="length"))
    assert ask(script, "openai", reasoning_effort="high").outcome == "shepherded"
    hint = script.strong[0]
    assert (hint.body["reasoning_effort"], hint.body["max_completion_tokens"]) == ("none", 400)
    assert hint.headers["authorization"] == f"Bearer {PROVIDER_KEY}"


def test_anthropics_hint_has_thinking_off_and_is_prefilled(ask, provider):
    script = provider.script([Say(HEDGE), Say(" France is Paris.")], Say("The capital of ", finish="length"))
    assert ask(script, "anthropic").text == "The capital of France is Paris."
    hint = script.strong[0]
    assert (hint.body["thinking"], hint.body["max_tokens"]) == ({"type": "disabled"}, 400)
    assert (hint.headers["x-api-key"], hint.headers["anthropic-version"]) == (PROVIDER_KEY, "2023-06-01")


def test_tools_with_thinking_go_to_the_responses_api(ask, provider):
    script = provider.script(OSLO)
    assert ask(script, "openai", tools=[WEATHER], reasoning_effort="low").outcome == "small"
    assert (script.cheap[0].path, script.cheap[0].body["reasoning"]) == ("/v1/responses", {"effort": "low"})


def test_anthropic_gets_images_cache_marks_and_a_schema_it_can_enforce(ask, provider):
    script = provider.script(Say('{"n": 99}'), Say('{"n": 1}'))
    marked = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "system", "content": [marked]},
        *script.messages,
        {"role": "user", "content": [image]},
    ]
    schema = {"type": "object", "properties": {"n": {"type": "integer", "maximum": 9}}}
    reply = ask(script, "anthropic", messages=messages, response_format=json_schema(schema), max_tokens=40)
    sent = script.cheap[0].body
    assert sent["system"] == [marked]
    assert sent["messages"][0]["content"][1]["source"] == {
        "type": "base64",
        "media_type": "image/png",
        "data": "AAAA",
    }
    assert sent["output_config"]["format"]["schema"]["properties"] == {
        "n": {"type": "integer", "description": '{"maximum":9}'}
    }
    assert (reply.attempts[0]["gate"], reply.text) == ("schema", '{"n": 1}')
    assert ask(script, "openai", messages=messages).outcome == "small"


def test_azure_is_priced_as_its_base_model(ask, provider):
    script = provider.script(Say(tokens=(3000, 700)))
    assert ask(script, model="azure").receipt["cost_usd"] == 0.00144
    assert (script.cheap[0].path, script.cheap[0].headers["api-key"]) == (
        "/openai/v1/chat/completions?api-version=1",
        PROVIDER_KEY,
    )


def usage(read, written, total=None, reasoning=0, **prompt):
    counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": total or read + written}
    return {
        "usage": counts
        | {"prompt_tokens_details": prompt, "completion_tokens_details": {"reasoning_tokens": reasoning}}
    }


@pytest.mark.parametrize(
    ("model", "extra", "cost_usd"),
    [
        ("caching", usage(1000, 5, cached_tokens=800), 0.00028),
        ("cheap", usage(10, 50, 60, reasoning=40), 0.000062),
        ("cheap", usage(10, 10, 60, reasoning=40), 0.000062),
        ("luna", usage(3000, 700) | {"model": "gpt-5.6-terra-2026-07-01"}, 0.00144),
        ("luna", usage(3000, 700, cache_write_tokens=3000), 0.00159),
        ("luna", usage(3000, 700) | {"service_tier": "flex"}, 0.00072),
        ("luna", usage(3000, 700) | {"service_tier": "priority"}, 0.00288),
        ("luna", usage(272_000, 1000), 0.0556),
        ("luna", usage(272_001, 1000), 0.1106004),
        (
            "haiku",
            {
                "cache_read_input_tokens": 1000,
                "cache_creation_input_tokens": 2000,
                "cache_creation": {"ephemeral_1h_input_tokens": 1000},
            },
            0.00355,
        ),
        ("haiku", {"inference_geo": "us"}, 0.00022),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_cost_matches_the_invoice(ask, provider, model, extra, cost_usd, stream):
    receipt = ask(provider.script(Say(extra=extra)), model=model, stream=stream).receipt
    assert (receipt["cost_usd"], receipt["estimated"]) == (cost_usd, False)


def test_a_timed_out_call_is_in_the_ledger_as_an_estimate(ask, provider, rows):
    reply = ask(provider.script(HANG), "slow")
    [row] = rows("SELECT * FROM requests WHERE id = :id", id=reply.receipt["request_id"])
    timed_out = row["receipt"]["attempts"][0]
    assert (row["estimated"], timed_out["error"], timed_out["cost_usd"] > 0) == (True, "timeout", True)
    assert row["receipt"] == reply.receipt


@pytest.mark.parametrize(
    "body", [b"<html>", b"[]", b"{}", b'{"choices": []}', b'{"choices": [{"message": {"content": 7}}]}']
)
def test_a_reply_that_is_no_completion_falls_through(ask, provider, body):
    reply = ask(provider.script(Raw([body], "application/json")))
    assert (reply.outcome, reply.attempts[0]["error"]) == ("large", "unreadable")
    assert ask(provider.script()).outcome == "small"


def test_two_rate_limits_pass_on_their_retry_after(ask, provider):
    limited = Fail(429, {"code": "rate_limit_exceeded"}, {"retry-after": "7"})
    script = provider.script(limited, limited)
    reply = ask(script, stream=True)
    assert (reply.status, reply.headers["retry-after"], len(script.cheap + script.strong)) == (429, "7", 2)


def test_the_last_model_is_retried_but_not_past_its_quota(ask, provider):
    assert ask(provider.script(strong=[Fail(529), Say()]), "forced").text == GOOD
    script = provider.script(strong=Fail(429, {"type": "insufficient_quota"}))
    reply = ask(script, "forced")
    assert (reply.status, reply.headers["x-should-retry"], len(script.strong)) == (503, "false", 1)


def test_a_dead_cheap_model_is_skipped_until_it_recovers(ask, provider):
    script = provider.script(HANG)
    errors = [ask(script, "dying").attempts[0]["error"] for _ in range(7)]
    assert (errors, len(script.cheap)) == (["timeout"] * 5 + ["circuit_open"] * 2, 5)
    eventually(lambda: ask(provider.script(), "dying").outcome == "small")


def test_a_request_that_cannot_be_translated_is_the_callers_fault_and_is_free(ask, provider):
    script = provider.script()
    reply = ask(script, "anthropic", messages=[*script.messages, {"role": "tool", "content": "x"}])
    assert (reply.status, "tool_call_id" in reply.error["message"], reply.receipt["cost_usd"]) == (
        400,
        True,
        0,
    )


def test_an_answer_that_its_provider_discards_is_never_served(ask, provider):
    discarded = Say(None, calls=OSLO.calls, finish="error")
    reply = ask(provider.script(discarded, discarded), tools=[WEATHER])
    assert (reply.status, reply.receipt["cost_usd"], reply.receipt["estimated"]) == (502, 0.000484, False)


def test_keep_alives_do_not_put_off_a_timeout(ask, provider):
    stuck = Raw([b": working\n\n", 0.05] * 10_000)
    assert ask(provider.script(stuck), "slow", stream=True).attempts[0]["error"] == "timeout"
