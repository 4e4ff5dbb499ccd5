"""Each gate, reached over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import needs
from tests.support.client import WEATHER, json_schema, tool
from tests.support.provider import Fail, Say

TOOLS = {"tools": [WEATHER, tool("now")]}
OBJECT = {"response_format": {"type": "json_object"}}
OSLO = ("weather", '{"city": "Oslo"}')
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}


def invoice(**changes):
    return Say(
        json.dumps(
            {"vendor": "Private  Question", "items": [{"price": 0.1}, {"price": 0.2}], "total": 0.3} | changes
        )
    )


@pytest.mark.parametrize(
    ("kind", "answer", "fields", "gate"),
    [
        ("default", Say(None, calls=[OSLO]), TOOLS, None),
        ("default", Say(None, calls=[OSLO], finish="stop"), TOOLS, None),
        ("default", Say(None, finish="tool_calls"), TOOLS, "tool_args"),
        ("default", Say(None, calls=[("launch", "{}")]), TOOLS, "tool_args"),
        ("default", Say(None, calls=[("weather", '{"city": 7}')]), TOOLS, "tool_args"),
        ("default", Say(), TOOLS | {"tool_choice": "required"}, "tool_args"),
        (
            "default",
            Say(None, calls=[OSLO]),
            TOOLS | {"tool_choice": {"type": "function", "function": {"name": "now"}}},
            "tool_args",
        ),
        ("default", Fail(400, {"code": "tool_use_failed", "failed_generation": "x"}), TOOLS, "tool_args"),
        ("default", Say("Paris"), {}, None),
        ("default", Say('Chatbots that say "as an AI" bore their readers.'), {}, None),
        ("default", Say(finish="length"), {}, "truncated"),
        ("default", Say(finish="content_filter"), {}, "truncated"),
        ("default", Say('{"a": [1, 2'), OBJECT, "schema"),
        ("default", Say('{"a": NaN}'), OBJECT, "schema"),
        ("default", Say('{"children": [{"children": []}]}'), {"response_format": json_schema(TREE)}, None),
        ("default", Say('{"children": [{"children": 3}]}'), {"response_format": json_schema(TREE)}, "schema"),
        ("maths", Say("prose"), OBJECT, "schema"),
        ("unchecked", Say("prose"), OBJECT, None),
        ("own_schema", Say("{}"), {}, "schema"),
        ("maths", Say("7 * 12 = 84, and 84 - 29 = 55."), {}, None),
        ("maths", Say("7 * 12 = 84, and 84 - 29 = 65."), {}, "arithmetic"),
        ("invoice", invoice(), {}, None),
        ("invoice", invoice(total=0.31), {}, "rules"),
        ("invoice", invoice(vendor="Acme"), {}, "grounded"),
        ("own_gates", Say(), {}, None),
        ("own_gates", Say("A banana."), {}, "tests.support.user_gates:no_word"),
        ("own_gates", Say("Rude."), {}, "tests.support.user_gates:polite"),
    ],
)
def test_a_gate_accepts_or_names_itself(ask, provider, kind, answer, fields, gate):
    reply = ask(provider.script(answer), kind, **fields)
    assert (reply.attempts[0].get("gate"), reply.outcome) == (gate, "large" if gate else "small")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("written", "served"),
    [('```json\n{"a": 1.10}\n```', '{"a": 1.10}'), ('{\n"a": "one\ntwo"}', '{\n"a": "one\\ntwo"}')],
)
def test_the_caller_gets_the_json_that_was_validated(ask, provider, written, served, stream):
    reply = ask(provider.script(Say(written)), stream=stream, **OBJECT)
    assert (reply.outcome, reply.text) == ("small", served)


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"$ref": "#/$defs/price", "$defs": {"price": {"multipleOf": 0.01}}}, 19.99, 19.995),
        ({"pattern": r"^[\w-\.]+@"}, "a.b@c", "a b@c"),
        ({"pattern": r"^\u{1F600}$"}, "😀", "a"),
        ({"items": {"anyOf": [{"const": n} for n in range(100)]}}, [0] * 500, [0] * 500 + [100]),
    ],
)
def test_schemas_that_one_validator_alone_would_misjudge(ask, provider, schema, good, bad):
    replies = [
        ask(provider.script(Say(json.dumps(v))), response_format=json_schema(schema)) for v in (good, bad)
    ]
    assert [reply.outcome for reply in replies] == ["small", "large"]
    assert replies[1].attempts[0]["reason"].startswith("breaks")


def test_rules_leave_a_turn_of_prose_between_tool_calls_alone(ask, provider):
    assert ask(provider.script(), "invoice", **TOOLS).outcome == "small"
    assert ask(provider.script(), "invoice").outcome == "large"


def test_empty_arguments_pass_as_an_empty_object(ask, provider):
    reply = ask(provider.script(Say(None, calls=[("now", "")])), **TOOLS)
    assert (reply.outcome, reply.message["tool_calls"][0]["function"]["arguments"]) == ("small", "{}")


@pytest.mark.parametrize(
    ("kind", "text", "schema", "reason"),
    [
        ("default", "{}", {"$ref": "#"}, "could not be validated"),
        ("default", json.dumps("a" * 60 + "!"), {"pattern": "^(a|aa)+$"}, "could not be validated in time"),
        (
            "default",
            "[" * 60 + "1" + "]" * 60,
            {"anyOf": [{"type": "array", "items": {"$ref": "#"}}] * 2},
            "in time",
        ),
        ("own_gates", "spin", None, "did not finish"),
        ("own_gates", "crash", None, "crashed: RuntimeError"),
    ],
)
def test_a_check_that_would_never_end_fails_its_answer_alone(ask, provider, kind, text, schema, reason):
    fields = {"response_format": json_schema(schema)} if schema else {}
    with ThreadPoolExecutor(4) as pool:
        hostile = pool.submit(ask, provider.script(Say(text)), kind, **fields)
        assert {reply.outcome for reply in pool.map(ask, [provider.script()] * 12)} == {"small"}
    assert reason in hostile.result().attempts[0]["reason"]


def test_samples_are_asked_at_once_and_each_is_paid_for(ask, provider):
    def voting(other):
        def answer(body):
            in_flight.append(len(script.cheap) - sum(call.finished for call in script.cheap))
            return Say(other if body["model"] == "cheap-2" else "So it is $1,200.00.", delay_s=0.5)

        script = provider.script(answer)
        return ask(script, "voted")

    in_flight = []
    agreed = voting("The answer is 1200")
    assert (agreed.outcome, agreed.stages, max(in_flight)) == ("small", ["cheap", "sample", "sample"], 3)
    assert agreed.receipt["cost_usd"] == 0.000132
    assert voting("The answer is 1300").attempts[0]["gate"] == "agreement"


def test_code_is_run_against_the_requests_tests(ask, provider):
    needs.program("bwrap")
    tests = {"hintgate": {"tests": {"setup": "import math", "visible": ["assert double(2) == 4"]}}}
    for body, gate in (("2 * n", None), ("n + 1", "tests")):
        reply = ask(
            provider.script(Say(f"Here:\n```python\ndef double(n):\n    return {body}\n```")), "code", **tests
        )
        assert reply.attempts[0].get("gate") == gate
