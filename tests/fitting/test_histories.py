"""Generated and recorded conversations: untouched in their own dialect, and stable in any other."""

import copy
import gzip
import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.core.call import HintChoice
from serve_app.dialects.translation.changes import Changes
from serve_app.dialects.translation.requests import from_chat, to_chat
from tests.fitting.conftest import DIALECTS, every_dialect
from tests.support import needs
from tests.support.client import WEATHER
from tests.support.fitting import PATHS, fitted, model

OWN = {
    "chat": model("gpt-5.5", server="openai"),
    "responses": model("gpt-5.6-terra", "openai_responses", "openai"),
    "messages": model("claude-opus-5", "anthropic"),
}
MODELS = [
    *OWN.values(),
    model("claude-haiku-4-5", "anthropic"),
    model("gemini-3-flash", server="gemini"),
    model("deepseek-v4-pro", server="deepseek"),
    model("qwen3.5", server="vllm"),
    model("qwen3.5", "openai_responses", "vllm"),
]
texts = st.text("ab \né", min_size=1, max_size=6).filter(str.strip)


def said(role):
    return texts.map(lambda text: {"role": role, "content": text})


@st.composite
def rounds(draw, ids):
    """What is added between one request and the next: a model's turn, and the answer to it."""
    calls = [
        {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": '{"city":"Oslo"}'}}
        for call_id in draw(st.lists(ids, max_size=2))
    ]
    results = [draw(said("tool")) | {"tool_call_id": call["id"]} for call in calls]
    answer = results + draw(st.lists(said("user"), min_size=not calls, max_size=1))
    turn = draw(said("assistant")) | ({"tool_calls": calls} if calls else {})
    return [turn, *answer, *draw(st.lists(said("system"), max_size=1))]


def conversations(ids):
    opening = st.tuples(said("system"), said("user")).map(list)
    return st.tuples(opening, st.lists(rounds(ids), min_size=1, max_size=4)).map(
        lambda two: [two[0], *two[1]]
    )


def spoken(dialect, messages):
    chat = {"model": "auto", "messages": messages, "tools": [WEATHER], "max_completion_tokens": 2000}
    return from_chat(dialect, copy.deepcopy(chat), Changes())


def history_of(body):
    return body.get("messages") or body["input"]


@every_dialect
@settings(max_examples=40)
@given(conversation=conversations(st.uuids().map(str)), order=st.randoms())
def test_a_model_of_the_callers_dialect_gets_the_callers_bytes(dialect, conversation, order):
    body = spoken(dialect, list(itertools.chain(*conversation))) | {"next_month": {"z": 1, "a": None}}
    for turn in history_of(body):
        turn["next_month"] = 1
    body = dict(order.sample(list(body.items()), len(body)))
    result = fitted(OWN[dialect], dialect, body)
    assert json.dumps(result.body) == json.dumps(body | {"model": OWN[dialect].name})
    assert (result.changes, result.translator) == ((), None)


@every_dialect
@settings(max_examples=25)
@given(conversation=conversations(st.sampled_from(["call_0", "call_1", "a.b", "a_b", "x" * 70])))
def test_a_prefix_gets_the_same_bytes_on_every_turn(dialect, conversation):
    bodies = [spoken(dialect, messages) for messages in itertools.accumulate(conversation)]
    untouched = copy.deepcopy(bodies)
    for to in MODELS:
        for before, after in itertools.pairwise(fitted(to, dialect, body).body for body in bodies):
            known = len(history_of(before))
            assert json.dumps(history_of(after)[:known]) == json.dumps(history_of(before))
            assert [after.get(name) for name in ("system", "tools")] == [
                before.get(n) for n in ("system", "tools")
            ]
        fitted(to, dialect, bodies[-1], stage="retry", opening="It", hint=HintChoice("text", 0.2))
    assert bodies == untouched


@every_dialect
@pytest.mark.parametrize("form", ["text", "prefill", "plan"])
@pytest.mark.parametrize("name", ["haiku", "terra", "vllm"])
def test_a_hint_reaches_the_model_after_a_system_turn(gateway, vendors, name, dialect, form):
    settings = gateway.settings.models[name]
    body = spoken(dialect, [{"role": "user", "content": "Hi"}, {"role": "system", "content": "Hurry"}])
    to = model(settings.model, settings.api, settings.server)
    result = fitted(to, dialect, body, stage="retry", opening="Oslo is", hint=HintChoice(form, 0.2))
    assert vendors[name].answer(PATHS[result.dialect], result.body).refusal is None
    assert "Oslo is" in json.dumps(history_of(result.body)[-1])


@every_dialect
@pytest.mark.parametrize("name", ["haiku", "opus", "terra", "vllm"])
def test_a_plan_is_asked_for_in_words_and_without_the_answers_schema(gateway, vendors, name, dialect):
    schema = {"type": "object", "properties": {"verse": {"type": "string"}}, "required": ["verse"]}
    held = {"type": "json_schema", "schema": schema | {"additionalProperties": False}}
    formats = {
        "chat": {"response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}}},
        "responses": {"text": {"format": held | {"name": "a"}}},
        "messages": {"output_config": {"format": held}},
    }
    body = spoken(dialect, [{"role": "user", "content": "Hi"}]) | formats[dialect]
    settings = gateway.settings.models[name]
    to, plan = model(settings.model, settings.api, settings.server), HintChoice("plan", 0.2)
    asking = fitted(to, dialect, body, stage="hint", hint=plan, hint_tokens=100, output_cap=100)
    assert vendors[name].answer(PATHS[asking.dialect], asking.body).refusal is None
    assert "at most 60 words" in json.dumps(history_of(asking.body)[-1])
    assert "verse" not in json.dumps(asking.body)
    retry = fitted(to, dialect, body, stage="retry", hint=plan, opening="Be brief")
    assert "verse" in json.dumps(retry.body)


def essence(chat):
    """All but the calls' ids, which may have to change."""
    return [
        (
            message["role"],
            message.get("content") or "",
            [
                (c["function"]["name"], json.loads(c["function"]["arguments"]))
                for c in message.get("tool_calls") or ()
            ],
        )
        for message in chat["messages"]
    ], [(tool["function"]["name"], tool["function"]["parameters"]) for tool in chat["tools"]]


@pytest.mark.parametrize("target", DIALECTS)
@every_dialect
def test_recorded_agent_conversations_pass_through_each_pair_of_dialects(vendors, dialect, target):
    vendor = vendors[{"chat": "groq", "responses": "terra", "messages": "opus"}[target]]
    to = model("openai/gpt-oss-120b", server="groq") if target == "chat" else OWN[target]
    with gzip.open(needs.data("agents/tau_airline_gpt4o.jsonl.gz"), "rt") as file:
        recorded = list(map(json.loads, file))
    for row in recorded:
        last = max(n for n, message in enumerate(row["messages"]) if message["role"] in ("user", "tool"))
        chat = {"messages": row["messages"][: last + 1], "tools": row["tools"]}
        sent = fitted(to, dialect, from_chat(dialect, chat, Changes()), input_tokens=1).body
        assert vendor.answer(PATHS[target], sent).refusal is None, row["id"]
        assert essence(to_chat(target, sent, Changes())) == essence(chat), row["id"]
    assert recorded
