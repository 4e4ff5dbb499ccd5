"""What callers may send, and what they are told when they send something else."""

import json

import httpx
import pytest

from tests.support.client import json_schema
from tests.support.provider import GOOD, HEDGE, Fail, Say

CHAT = "/v1/chat/completions"
JSON = {"content-type": "application/json"}
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def bearer(secret):
    return {"authorization": f"Bearer {secret}"}


def test_unknown_fields_reach_every_attempt_and_ours_reach_none(ask, provider):
    script = provider.script(Say(HEDGE), [Say("The", finish="length"), Say()])
    knob = {"a": 1, "big": 2**70}
    ask(script, "hinted", zz_knob=knob, hintgate={"escalate_budget_s": 60})
    bodies = [call.body for call in script.cheap + script.strong]
    assert [(body["zz_knob"], "hintgate" in body) for body in bodies] == [(knob, False)] * 4


def test_parts_and_null_content_are_plain_text(ask, provider):
    script = provider.script()
    parts = [{"type": "text", "text": script.messages[0]["content"]}]
    messages = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": None},
        {"role": "user", "content": parts},
    ]
    assert ask(script, "narrow", messages=messages).outcome == "small"
    scores = [ask.post("/v1/bucket", json={"messages": m}).body for m in (messages, script.messages)]
    assert scores[0] == scores[1]
    assert set(scores[0]) == {"bucket", "score"}


@pytest.mark.parametrize("part", [IMAGE, {"type": "text", "text": "word " * 1000}])
def test_what_the_cheap_model_cannot_read_goes_to_the_strong_one(ask, provider, part):
    script = provider.script()
    assert ask(script, "narrow", messages=[*script.messages, {"role": "user", "content": [part]}]).stages == [
        "strong"
    ]


def test_tool_descriptions_count_towards_the_context(ask, provider):
    wordy = {"type": "function", "function": {"name": "weather", "description": "word " * 1000}}
    assert ask(provider.script(), "narrow", tools=[wordy]).stages == ["strong"]


def test_each_of_two_choices_is_gated(ask, provider):
    def two(*texts):
        choices = [
            {"index": i, "message": {"role": "assistant", "content": t}, "finish_reason": "stop"}
            for i, t in enumerate(texts)
        ]
        return provider.script(Say(extra={"choices": choices}))

    assert [c["message"]["content"] for c in ask(two("One", "Two"), n=2).body["choices"]] == ["One", "Two"]
    assert ask(two("One", HEDGE), n=2).outcome == "large"


def test_two_choices_are_two_calls_where_the_api_has_no_n(ask, provider):
    script = provider.script([Say("One"), Say("Two")])
    reply = ask(script, "anthropic", n=2, stream=True)
    assert sorted((p["delta"]["content"]) for p in reply.pieces if p["delta"]) == ["One", "Two"]
    assert {piece["index"] for piece in reply.pieces} == {0, 1}
    assert reply.receipt["cost_usd"] == 0.0004


def test_a_request_that_every_model_refuses_gets_that_refusal(ask, provider):
    refusal = Fail(
        400, {"message": "temperature is too high", "param": "temperature", "code": "invalid_value"}
    )
    script = provider.script(refusal, refusal)
    reply = ask(script, "hinted")
    assert (reply.status, reply.error["message"], reply.error["param"]) == (
        400,
        "temperature is too high",
        "temperature",
    )
    assert (len(script.cheap), len(script.strong)) == (1, 1)


@pytest.mark.parametrize(
    ("content", "status", "code"),
    [
        (b"{not json", 400, "invalid_json"),
        (b'{"a": "\xff"}', 400, "invalid_json"),
        (b"[]", 400, "invalid_json"),
        (b'{"a":' + b"[" * 101 + b"]" * 101 + b"}", 400, "nested_too_deep"),
        (b"[" * 100_000, 400, "nested_too_deep"),
        (b'{"a":[' + b"[]," * 1_100_000 + b"[]]}", 413, "too_many_values"),
        (b'{"a":[' + (b"[" * 90 + b"]" * 90 + b",") * 12_000 + b"0]}", 413, "too_many_values"),
        (b'{"messages": [{"role": "user"}], "max_tokens": 0}', 400, "invalid_request"),
        (b" " * (32 * 2**20 + 1), 413, "request_too_large"),
        (b"{}", 400, "invalid_request"),
        (b'{"messages": [{"role": "User"}]}', 400, "invalid_request"),
        (b'{"messages": []}', 400, "invalid_request"),
        (b'{"messages": [{"role": "user", "content": 7}]}', 400, "invalid_request"),
        (b'{"messages": [{"role": "user"}], "hintgate": {"force": true}}', 400, "invalid_request"),
        (b'{"messages": [{"role": "user"}], "model": "auto/nothing"}', 404, "model_not_found"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_body_gets_an_error_in_openais_shape(ask, content, status, code):
    reply = ask.post(CHAT, content=content, headers=JSON)
    assert (reply.status, reply.error["code"]) == (status, code)
    assert set(reply.error) == {"message", "type", "param", "code"}


@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded"])
def test_a_post_from_a_web_page_is_refused(ask, provider, content_type):
    body = json.dumps({"messages": provider.script().messages})
    assert ask.post(CHAT, content=body, headers={"content-type": content_type}).status == 415


def test_a_reference_to_a_url_or_a_file_is_refused_by_name(ask, provider, tmp_path):
    (file := tmp_path / "schema.json").write_text("{}")
    script = provider.script()
    for target in (f"{provider.url}/schema.json", file.as_uri()):
        reply = ask(script, response_format=json_schema({"$ref": target}))
        assert (reply.status, reply.error["code"], target in reply.error["message"]) == (
            400,
            "invalid_schema",
            True,
        )
    assert not script.cheap


def test_models_lists_kinds_and_models(ask):
    names = {model["id"] for model in ask.http.get("/v1/models").json()["data"]}
    assert names >= {"auto", "auto/default", "auto/maths", "cheap", "strong"}
    assert ask.http.get("/v1/models/auto/maths").json()["id"] == "auto/maths"
    assert (ask.http.get(CHAT).status_code, ask.http.get("/v1/images").status_code) == (405, 404)


@pytest.mark.parametrize("path", [CHAT, "/v1/bucket", "/v1/responses", "/v1/messages"])
@pytest.mark.parametrize("headers", [{}, bearer("wrong")])
def test_every_route_needs_a_key(gateway, path, headers):
    assert httpx.post(gateway.url + path, json={}, headers=headers).status_code == 401


def test_old_and_new_keys_both_work_during_a_rotation(ask, provider):
    assert [ask(provider.script(), headers=bearer(key)).text for key in ("old-key", "new-key")] == [
        GOOD,
        GOOD,
    ]


def test_a_key_is_held_to_its_kinds_and_models(ask, provider):
    names = ("auto/maths", "cheap", "auto", "strong", "gpt-5.6-terra")
    statuses = [ask(provider.script(), model=name, headers=bearer("narrow-key")).status for name in names]
    assert statuses == [200, 200, 403, 403, 403]
    assert [m["id"] for m in ask.http.get("/v1/models", headers=bearer("narrow-key")).json()["data"]] == [
        "auto/maths",
        "cheap",
    ]


def test_a_key_is_held_to_its_rate(ask, provider):
    replies = [ask(provider.script(), headers=bearer("hasty-key")) for _ in range(4)]
    assert [reply.status for reply in replies] == [200, 200, 200, 429]
    assert 0 < int(replies[-1].headers["retry-after"]) <= 20
