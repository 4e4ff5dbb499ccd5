"""What each vendor would refuse is fitted, and the receipt names it."""

import json

import pytest

from tests.fitting.conftest import MODELS, both_ways, every_dialect
from tests.support.client import WEATHER, json_schema, tool
from tests.support.fitting import PATHS, fitted
from tests.support.fitting import model as model_named
from tests.support.provider import Raw
from tests.support.vendors import Turn
from tests.support.wire import event

HELLO = {"role": "user", "content": "Hello"}
HI = {"role": "assistant", "content": "Hi"}
IMAGE = "data:image/png;base64,QUJD"
every_model = pytest.mark.parametrize("model", MODELS)


def system(text, role="system"):
    return {"role": role, "content": text}


def turns(dialect, *said):
    return {"input" if dialect == "responses" else "messages": list(said)}


def called(call_id, result="Mild"):
    call = {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    return {"role": "assistant", "tool_calls": [call]}, {
        "role": "tool",
        "tool_call_id": call_id,
        "content": result,
    }


def tools(dialect, *functions):
    if dialect == "chat":
        return [{"type": "function", "function": function} for function in functions]
    if dialect == "responses":
        return [{"type": "function", **function} for function in functions]
    return [{("input_schema" if k == "parameters" else k): v for k, v in f.items()} for f in functions]


def read_by(vendor):
    """The prompt as far as the model reads it."""
    prompts = []
    vendor.script = lambda prompt: prompts.append(prompt) or Turn("Fine, thank you.")
    return prompts


@every_model
def test_repeated_long_and_odd_call_ids_stay_paired_with_their_results(send, vendors, model):
    prompts, ids = read_by(vendors[model]), ["call_0", "call_0", "functions.weather:1", "x" * 90, "x" * 91]
    history = [message for number, call_id in enumerate(ids) for message in called(call_id, str(number))]
    send(model, messages=[HELLO, *history], tools=[WEATHER])
    assert prompts[0].results == list("01234")


@pytest.mark.parametrize("model", ["opus", "gpt-chat", "vllm"])
def test_results_follow_their_calls_and_what_stood_between_survives(send, vendors, model):
    prompts = read_by(vendors[model])
    call = {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"}
    output = {"type": "function_call_output", "call_id": "a", "output": "Mild"}
    send(model, "responses", input=[HELLO, call, HI, system("Hurry", "user"), output])
    assert (prompts[0].texts, prompts[0].results) == (["Hello", "Hi", "Hurry"], ["Mild"])


@every_dialect
@every_model
def test_every_instruction_arrives_where_the_model_reads_it(send, vendors, model, dialect):
    prompts, role = read_by(vendors[model]), "system" if dialect == "messages" else "developer"
    said = [
        system("R1"),
        system("R2", role),
        HELLO,
        system("R3"),
        HI,
        system("R4", role),
        HELLO,
        HI,
        HELLO,
        system("R5"),
    ]
    send(model, dialect, **turns(dialect, *said))
    read = "".join(prompts[0].texts)
    assert sorted(range(1, 6), key=lambda number: read.index(f"R{number}")) == [1, 2, 3, 4, 5]


@every_dialect
def test_a_system_turn_stays_in_place_for_opus(send, dialect):
    reply = send("opus", dialect, **turns(dialect, HELLO, HI, HELLO, system("Hurry")))
    assert [turn["role"] for turn in reply.sent["messages"]] == ["user", "assistant", "user", "system"]
    assert ("system" in reply.sent, reply.changes) == (False, [])


@pytest.mark.parametrize("dialect", ["chat", "responses"])
@every_model
def test_other_providers_bookkeeping_is_never_refused(send, model, dialect):
    books = {"store": False, "metadata": {"team": "a"}, "prompt_cache_key": "k", "safety_identifier": "s"}
    reply = send(model, dialect, service_tier="default", **books)
    assert "prompt_cache_key" in reply.sent or "dropped:prompt_cache_key" in reply.changes


@pytest.mark.parametrize("effort", ["none", "minimal", "low", "xhigh", "max"])
@every_model
def test_any_effort_is_fitted_to_any_model(send, model, effort):
    assert send(model, reasoning_effort=effort, temperature=0.5).text
    assert send(model, "responses", reasoning={"effort": effort}, temperature=0.5).body["output"]


@pytest.mark.parametrize(
    "thinking",
    [
        {"type": "adaptive"},
        {"type": "enabled", "budget_tokens": 2000},
        {"type": "disabled"},
        {"type": "between_tools"},
    ],
    ids=lambda thinking: thinking["type"],
)
@every_model
def test_any_way_of_thinking_is_fitted_to_any_model(send, model, thinking):
    edits = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    fields = {"thinking": thinking, "output_config": {"effort": "max"}, "context_management": edits}
    reply = send(
        model, "messages", {"anthropic-beta": "context-management-2025-06-27"}, max_tokens=128_000, **fields
    )
    assert reply.body["stop_reason"] == "end_turn"


def test_claude_gets_the_thinking_that_the_caller_sent(send):
    thinking = {"type": "adaptive", "display": "summarized"}
    reply = send("opus", "messages", thinking=thinking)
    assert (reply.sent["thinking"], "output_config" in reply.sent, reply.changes) == (thinking, False, [])


@every_dialect
@pytest.mark.parametrize("model", ["terra", "gpt-chat"])
def test_a_pattern_that_python_cannot_compile_is_removed_at_any_depth(send, model, dialect):
    letters, digits = {"type": "string", "pattern": r"^\p{L}+$"}, {"type": "string", "pattern": r"^\d+$"}
    function = tool("f", default={"type": "array", "items": {"anyOf": [letters]}}, pattern=digits)["function"]
    reply = send(model, dialect, tools=tools(dialect, function))
    sent = json.dumps(reply.sent)
    assert ("p{L}" in sent, json.dumps(digits) in sent, "dropped:tools.pattern" in reply.changes) == (
        False,
        True,
        True,
    )


@pytest.mark.parametrize("model", ["terra", "gpt-chat"])
def test_a_tool_that_only_anthropic_can_hold_strict_is_lax_at_openai(send, model):
    schema = {"type": "object", "properties": {"a": {"type": "string"}}, "additionalProperties": False}
    reply = send(model, "messages", tools=[{"name": "f", "input_schema": schema, "strict": True}])
    assert "dropped:tools.strict" in reply.changes


@both_ways
@pytest.mark.parametrize("model", ["opus", "terra"])
def test_the_gateway_cuts_at_a_stop_that_the_model_cannot_take(send, vendors, model, stream):
    vendors[model].script = lambda prompt: Turn("One two\nthree\nfour")
    assert send(model, stop="\n", stream=stream).text == "One two"
    reply = send(model, "messages", stop_sequences=["\n"], stream=stream)
    ending = next((event["delta"] for event in reply.events if event["type"] == "message_delta"), reply.body)
    assert (ending["stop_reason"], ending["stop_sequence"], b"three" in reply.raw) == (
        "stop_sequence",
        "\n",
        False,
    )


@every_dialect
def test_an_email_address_reaches_claude_hashed(send, dialect):
    address = "ada@example.com"
    reply = send(
        "opus", dialect, **{"metadata": {"user_id": address}} if dialect == "messages" else {"user": address}
    )
    assert (len(reply.sent["metadata"]["user_id"]), reply.changes) == (64, ["changed:metadata.user_id"])


@every_dialect
@pytest.mark.parametrize(
    ("parameter", "is_required", "strict_tools"),
    [
        ({"type": "string"}, True, 20),
        ({"type": "string"}, False, 12),
        ({"type": ["string", "null"]}, True, 8),
    ],
)
def test_claude_gets_every_tool_and_as_many_strict_as_it_takes(
    send, dialect, parameter, is_required, strict_tools
):
    schema = {"type": "object", "properties": {"a": parameter, "b": parameter}, "additionalProperties": False}
    schema["required"] = ["a", "b"] * is_required
    functions = [{"name": f"f{number}", "parameters": schema, "strict": True} for number in range(21)]
    sent = send("opus", dialect, tools=tools(dialect, *functions)).sent["tools"]
    assert (len(sent), sum("strict" in entry for entry in sent)) == (21, strict_tools)


def test_alternatives_at_the_top_of_a_tools_schema_reach_claude_in_words(send):
    options = [{"properties": {name: {"type": "string"}}, "required": [name]} for name in "ab"]
    [sent] = send("opus", tools=tools("chat", {"name": "f", "parameters": {"oneOf": options}})).sent["tools"]
    assert (list(sent["input_schema"]["properties"]), "oneOf" in sent["input_schema"]["description"]) == (
        ["a", "b"],
        True,
    )


@every_dialect
def test_deepseek_is_asked_for_a_schema_in_words(send, vendors, dialect):
    vendors["deepseek"].script = lambda prompt: Turn('{"total": 1}')
    schema = {"type": "object", "required": ["total"]}
    wanted = {
        "chat": {"response_format": json_schema(schema)},
        "responses": {"text": {"format": {"type": "json_schema", "name": "a", "schema": schema}}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": schema}}},
    }
    sent = send("deepseek", dialect, **wanted[dialect]).sent
    assert (sent["response_format"], "total" in sent["messages"][0]["content"]) == (
        {"type": "json_object"},
        True,
    )


@every_dialect
@every_model
def test_any_model_can_be_made_to_call_a_tool(send, model, dialect):
    choice = {"type": "any"} if dialect == "messages" else "required"
    reply = send(model, dialect, tools=tools(dialect, WEATHER["function"]), tool_choice=choice)
    assert reply.sent["tool_choice"] in ("required", {"type": "any"}) or "You must call" in json.dumps(
        reply.sent
    )


@every_dialect
def test_deepseek_does_not_think_for_a_hint(dialect):
    deepseek = model_named("deepseek-flash", server="deepseek")
    sent = fitted(deepseek, dialect, turns(dialect, HELLO), stage="hint", output_cap=40).body
    assert (sent["thinking"], sent["max_tokens"]) == ({"type": "disabled"}, 40)


@pytest.mark.parametrize("model", ["terra", "opus", "gpt-chat"])
def test_an_image_in_a_tool_result_arrives(send, model):
    result = [{"type": "text", "text": "A map"}, {"type": "image_url", "image_url": {"url": IMAGE}}]
    sent = json.dumps(send(model, messages=[HELLO, *called("a", result)], tools=[WEATHER]).sent)
    assert ("A map" in sent, "QUJD" in sent) == (True, True)


@pytest.mark.parametrize("model", ["terra", "gemini"])
def test_deferred_tools_are_offered_at_once_and_references_are_words(send, vendors, model):
    prompts, name = read_by(vendors[model]), "mcp__" + "long_" * 20
    offered = [{"name": name, "input_schema": {"type": "object"}, "defer_loading": True}]
    search = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "a", "name": "search", "input": {}}],
    }
    found = {
        "type": "tool_result",
        "tool_use_id": "a",
        "content": [{"type": "tool_reference", "tool_name": name}],
    }
    reply = send(
        model, "messages", tools=offered, messages=[HELLO, search, {"role": "user", "content": [found]}]
    )
    assert (len(prompts[0].tools), name in prompts[0].results[0]) == (1, True)
    assert {"dropped:tools.defer_loading", "changed:tools.name"} <= set(reply.changes)


@every_dialect
def test_an_unknown_field_is_named_when_it_is_left_out(send, dialect):
    reply = send("terra" if dialect == "messages" else "opus", dialect, zz_knob=1, **{"my secret plan": 2})
    assert reply.changes == ["dropped:*", "dropped:zz_knob"]


@pytest.mark.parametrize(
    ("model", "dialect", "field", "value"),
    [
        ("opus", "chat", "logprobs", True),
        ("terra", "chat", "logit_bias", {"1": 5}),
        ("opus", "responses", "truncation", "auto"),
    ],
)
def test_what_would_change_the_answer_is_refused_by_name(gateway, vendors, model, dialect, field, value):
    reply = gateway.post(PATHS[dialect], json={"model": model, field: value} | turns(dialect, HELLO))
    assert (reply.status, field in reply.error["message"], vendors[model].requests) == (400, True, [])


def test_an_open_model_at_an_unknown_host_has_estimated_costs(gateway, vendors):
    replies = [
        gateway.post(PATHS["chat"], json={"model": m, "messages": [HELLO]})
        for m in ("unknown-host", "deepseek")
    ]
    assert [reply.receipt["estimated"] for reply in replies] == [True, False]


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("context_length_exceeded", 400),
        ("invalid_prompt", 400),
        ("invalid_image_url", 400),
        ("image_too_large", 400),
        ("server_error", 502),
    ],
)
@both_ways
def test_a_response_that_fails_for_its_prompt_is_the_callers_fault(gateway, provider, code, status, stream):
    failed = {"id": "resp_1", "status": "failed", "output": [], "error": {"code": code, "message": "No."}}
    events = [
        event("response.created", response=failed | {"status": "in_progress", "error": None}),
        event("response.failed", response=failed),
    ]
    script = provider.script(
        Raw(events) if stream else Raw([json.dumps(failed).encode()], "application/json")
    )
    reply = gateway.post(
        PATHS["responses"],
        json={"model": "scripted", "input": script.messages, "stream": stream, "store": False},
    )
    assert (reply.status, reply.error["code"], len(script.cheap)) == (status, code, 1 if status == 400 else 2)


def test_a_responses_server_with_one_system_message_gets_the_rest_as_user_text():
    body = {"instructions": "R1", "input": [system("R2", "developer"), HELLO, system("R3")]}
    sent = fitted(model_named("qwen3.5", "openai_responses", "vllm"), "responses", body).body
    assert (sent["instructions"], [item["role"] for item in sent["input"]]) == ("R1\n\nR2", ["user", "user"])
    assert "R3" in sent["input"][1]["content"][0]["text"]
