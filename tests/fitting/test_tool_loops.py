"""Whatever one model writes, and a caller of any dialect echoes, the next model accepts."""

import itertools
import json

import pytest

from tests.fitting.conftest import both_ways, every_dialect
from tests.support.callers import CALLERS, CITY, ResponsesCaller
from tests.support.vendors import Call, Turn

VENDORS = ["opus", "haiku", "terra", "gpt-chat", "gemini", "deepseek", "groq", "vllm"]
CITIES = [{"city": "Oslo"}, {"city": "Tromsø"}]
CHECKED = ("I will check.", [("weather", city) for city in CITIES])


def checking(prompt):
    return Turn(CHECKED[0], [Call("weather", city) for city in CITIES])


def scripted(vendors, script=checking):
    for vendor in vendors.values():
        vendor.script = script


@both_ways
@every_dialect
def test_a_conversation_passes_from_each_vendor_to_each_other(gateway, vendors, dialect, stream):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=stream)
    for model in VENDORS * 2:
        assert caller.turn(model) == CHECKED, model
    assert {name: vendor.refusals for name, vendor in vendors.items() if vendor.refusals} == {}


@both_ways
@every_dialect
@pytest.mark.parametrize("model", ["gemini", "opus", "terra"])
def test_a_model_gets_its_own_signatures_back(gateway, vendors, model, dialect, stream):
    scripted(vendors)
    caller, vendor = CALLERS[dialect](gateway, stream=stream), vendors[model]
    caller.turn(model)
    signatures = [issued for issued in vendor.issued if len(issued) > 100]
    caller.turn(model)
    assert signatures
    assert [signature for signature in signatures if signature.encode() not in vendor.requests[-1].raw] == []


@both_ways
@every_dialect
def test_claude_gets_its_blocks_back_in_order(gateway, vendors, dialect, stream):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=stream)
    caller.turn("opus")
    caller.turn("opus")
    first, second = vendors["opus"].requests
    assert second.body["messages"][1]["content"] == first.reply["content"]


@both_ways
@every_dialect
def test_deepseek_gets_its_reasoning_back_or_an_empty_one(gateway, vendors, dialect, stream):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=stream)
    for model in ("deepseek", "opus", "deepseek"):
        caller.turn(model)
    sent = vendors["deepseek"].requests[-1].body
    assert [m["reasoning_content"] for m in sent["messages"] if m.get("tool_calls")] == [Turn().thinking, ""]
    assert "thinking" not in sent


@both_ways
@pytest.mark.parametrize(
    ("dialect", "model"), [("messages", "opus"), ("responses", "terra"), ("chat", "opus")]
)
def test_another_vendors_signature_in_the_same_dialect_is_left_out(gateway, vendors, dialect, model, stream):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=stream)
    assert [caller.turn(name) for name in (f"other-{model}", model)] == [CHECKED] * 2
    assert [exchange.status for exchange in vendors[model].requests] == [400, 200]


@pytest.mark.parametrize("dialect", ["responses", "messages"])
def test_a_caller_never_gets_one_call_id_twice(gateway, vendors, dialect):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=True)
    for _ in range(3):
        caller.turn("vllm")
    results = [m for m in vendors["vllm"].requests[-1].body["messages"] if m["role"] == "tool"]
    assert len({result["tool_call_id"] for result in results}) == len(results) == 4


@pytest.mark.parametrize(
    ("dialect", "model", "kind"),
    [
        ("messages", "terra", "input_json"),
        ("messages", "deepseek", "input_json"),
        ("responses", "opus", "response.function_call_arguments.delta"),
        ("chat", "opus", "tool_calls.function.arguments.delta"),
    ],
)
def test_arguments_stream_in_the_pieces_that_they_came_in(gateway, vendors, dialect, model, kind):
    scripted(vendors)
    caller = CALLERS[dialect](gateway, stream=True)
    caller.turn(model)
    assert sum(event.type == kind for event in caller.events) >= 2 * len(CITIES)


@pytest.mark.parametrize("model", ["terra", "vllm"])
def test_a_messages_stream_opens_with_an_estimate_and_ends_with_the_count(gateway, vendors, model):
    caller = CALLERS["messages"](gateway, stream=True)
    caller.turn(model)
    opening = gateway.post(
        "/v1/messages", json={"model": model, "messages": caller.history[:1], "stream": True} | caller.fields
    )
    assert opening.events[0]["message"]["usage"]["input_tokens"] > 0
    assert caller.reply.usage.input_tokens == vendors[model].requests[0].tokens.input


PATCH = 'text("a\\b")\n\t— 😀'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": "start: SOURCE"}
NAMESPACES = [
    {
        "type": "namespace",
        "name": "functions",
        "description": "",
        "tools": [{"type": "custom", "name": "exec", "format": GRAMMAR}],
    },
    {
        "type": "namespace",
        "name": "mcp.weather" * 9,
        "description": "Forecasts.",
        "tools": [{"type": "function", "name": "exec", "parameters": CITY, "strict": False}],
    },
]


def calling_each_tool(prompt):
    script, weather = prompt.tools
    text = PATCH if script.schema is None else {"input": PATCH}
    return Turn(
        calls=[Call(script.name, text, script.namespace), Call(weather.name, CITIES[0], weather.namespace)]
    )


@both_ways
def test_namespaces_and_custom_tools_reach_any_model_and_come_back(gateway, vendors, stream):
    scripted(vendors, calling_each_tool)
    caller = ResponsesCaller(gateway, stream=stream, tools=[])
    caller.history.insert(0, {"type": "additional_tools", "role": "developer", "tools": NAMESPACES})
    for model in VENDORS:
        assert caller.turn(model) == ("", [("exec", PATCH), ("exec", CITIES[0])]), model
        calls = [item for item in caller.reply.output if item.type != "reasoning"]
        assert [call.namespace for call in calls] == [namespace["name"] for namespace in NAMESPACES]
        assert GRAMMAR["definition"] in json.dumps(vendors[model].requests[-1].body)


@pytest.mark.parametrize("model", ["opus", "groq"])
def test_a_chat_callers_custom_tool_is_a_function_where_there_are_none(send, vendors, model):
    scripted(vendors, lambda prompt: Turn(calls=[Call("exec", {"input": PATCH})]))
    reply = send(model, tools=[{"type": "custom", "custom": {"name": "exec"}}])
    assert reply.message["tool_calls"][0]["custom"] == {"name": "exec", "input": PATCH}
    assert "changed:tools.custom" in reply.changes


@pytest.mark.parametrize("dialect", ["chat", "responses"])
def test_an_agents_history_is_cached_at_anthropic_without_its_asking(gateway, vendors, dialect):
    scripted(vendors, lambda prompt: Turn(calls=[Call("weather", CITIES[0])] * 15))
    caller = CALLERS[dialect](gateway)
    caller.history.insert(0, {"role": "developer", "content": "Be thorough. " * 500})
    for _ in range(4):
        caller.turn("opus")
    one_off, *loop = (exchange.tokens for exchange in vendors["opus"].requests)
    assert one_off.written == 0
    assert [after.read for after in loop[1:]] == [before.input for before, _ in itertools.pairwise(loop)]
