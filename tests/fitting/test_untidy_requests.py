"""What one vendor lets pass and another refuses."""

import json
import re

import pytest

from serve_app.config.models import ModelSettings
from serve_app.providers.client import priced
from serve_app.providers.clouds.converse_requests import to_converse
from serve_app.providers.failures import classify, refuses_reasoning
from serve_app.providers.model import Model
from tests.fitting.conftest import both_ways
from tests.fitting.test_refusals import HELLO, called, tools, turns
from tests.support.client import WEATHER
from tests.support.fitting import PATHS, fitted
from tests.support.fitting import model as model_named
from tests.support.provider import Fail, Raw
from tests.support.wire import event

BUDGET = {"type": "enabled", "budget_tokens": 2000}


def uses(call_id):
    return {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": call_id, "name": "weather", "input": {}}],
    }


def results(*call_ids):
    blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": "Mild"} for call_id in call_ids]
    return {"role": "user", "content": blocks}


def test_mistral_gets_ids_of_nine_characters():
    history = [HELLO, *called("toolu_" + "a" * 24), *called("toolu_" + "b" * 24)]
    sent = fitted(model_named("devstral-small"), "chat", {"messages": history}).body["messages"]
    ids = [message["tool_call_id"] for message in sent[2::2]]
    assert ids == [message["tool_calls"][0]["id"] for message in sent[1::2]]
    assert len({each for each in ids if re.fullmatch("[A-Za-z0-9]{9}", each)}) == 2


@pytest.mark.parametrize("arguments", ['{"city": "Os', "[1]", '{"n": NaN}'])
def test_a_past_call_with_broken_arguments_does_not_end_the_conversation(send, arguments):
    call, result = called("call_1", "Those arguments are not valid.")
    call["tool_calls"][0]["function"]["arguments"] = arguments
    body = {"messages": [HELLO, call, result], "tools": [WEATHER]}
    reply = send("opus", **body)
    assert reply.changes == ["changed:tool_calls.arguments"]
    assert reply.sent["messages"][1]["content"][0]["input"] == {"invalid_json": arguments}
    assert to_converse(body)["messages"][1]["content"][0]["toolUse"]["input"] == {"invalid_json": arguments}


def test_a_messages_turn_may_come_in_several_pieces(send):
    history = [
        HELLO,
        uses("a"),
        uses("b"),
        {"role": "assistant", "content": "Both asked."},
        results("a", "b"),
    ]
    sent = send("gpt-4o", "messages", messages=history).sent["messages"]
    assert [message.get("tool_call_id") for message in sent] == [None, None, "a", None, "b", None]


@pytest.mark.parametrize("dialect", ["chat", "responses"])
@pytest.mark.parametrize(("model", "last_words"), [("opus", "Go on."), ("haiku", "Over to you.")])
def test_a_history_may_end_with_the_assistant(send, dialect, model, last_words):
    reply = send(model, dialect, **turns(dialect, HELLO, {"role": "assistant", "content": "Over to you.\n"}))
    assert reply.sent["messages"][-1]["content"][-1]["text"] == last_words


@pytest.mark.parametrize(("model", "cap"), [("gpt-4o", 16384), ("gemini", 65536), ("groq-llama", 8192)])
def test_claude_codes_cap_is_lowered_to_the_models_own(send, model, cap):
    sent = send(model, "messages", max_tokens=128000).sent
    assert (sent.get("max_completion_tokens") or sent["max_tokens"]) == cap


@pytest.mark.parametrize("model", ["terra", "gpt-4o"])
def test_openai_gets_the_items_and_properties_that_a_tool_leaves_out(send, model):
    schemas = [{"type": "object"}, {"type": "object", "properties": {"parameters": {"type": "array"}}}]
    offered = tools("messages", *({"name": f"t{n}", "parameters": each} for n, each in enumerate(schemas)))
    sent = send(model, "messages", tools=offered).sent["tools"]
    assert [tool.get("function", tool)["parameters"]["properties"] for tool in sent] == [
        {},
        {"parameters": {"type": "array", "items": {}}},
    ]


@pytest.mark.parametrize("model", ["opus", "groq", "gemini"])
def test_allowed_tools_are_the_only_ones_offered_where_there_is_no_such_choice(send, model):
    offered = tools("chat", {"name": "first"}, {"name": "second"})
    choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": offered[1:]}}
    sent = send(model, tools=offered, tool_choice=choice).sent
    assert [tool.get("function", tool)["name"] for tool in sent["tools"]] == ["second"]
    assert sent["tool_choice"] in ("auto", {"type": "auto"})


def test_the_older_name_for_a_messages_schema_is_translated(send):
    schema = {"type": "object", "properties": {"city": {"type": "string"}}}
    reply = send("gpt-4o", "messages", output_format={"type": "json_schema", "schema": schema})
    assert reply.sent["response_format"]["json_schema"]["schema"] == schema


def test_a_jpg_reaches_claude_as_a_jpeg(send):
    image = {"type": "image_url", "image_url": {"url": "data:image/jpg;base64,QUJD"}}
    sent = send("opus", messages=[{"role": "user", "content": [image]}]).sent
    assert sent["messages"][0]["content"][0]["source"]["media_type"] == "image/jpeg"


@pytest.mark.parametrize(
    ("name", "expected"), [("claude-haiku-4-5", BUDGET), ("claude-opus-5", {"type": "adaptive"})]
)
def test_unknown_fields_of_thinking_survive(name, expected):
    body = {"messages": [HELLO], "max_tokens": 4000, "thinking": BUDGET | {"zz_knob": 1}}
    assert fitted(model_named(name, "anthropic"), "messages", body).body["thinking"] == expected | {
        "zz_knob": 1
    }


def test_a_chat_caller_may_send_claudes_own_thinking(send):
    shown = {"type": "adaptive", "display": "summarized"}
    sent = send("opus", thinking=shown).sent
    assert (sent["thinking"], "output_config" in sent) == (shown, False)
    assert send("opus", thinking={"type": "enabled"}).sent["thinking"] == {"type": "adaptive"}


def test_a_param_is_sent_or_named():
    settings = ModelSettings(
        api="anthropic", model="claude-haiku-4-5", params={"thinking": BUDGET, "seed": 1}
    )
    request = fitted(Model("haiku", settings), "messages", {"messages": [HELLO], "max_tokens": 4000})
    assert (request.body["thinking"], request.changes) == (BUDGET, ("dropped:seed",))


def test_a_budget_goes_once_claude_refuses_a_loop_that_another_model_began(gateway, vendors):
    haiku, refusal = vendors["haiku"], "Expected `thinking` or `redacted_thinking`, but found `tool_use`."
    answer = haiku.script
    haiku.reset(lambda prompt: answer(prompt) if haiku.requests[1:] else Fail(400, {"message": refusal}))
    body = {"model": "haiku", "max_tokens": 4000, "thinking": BUDGET}
    reply = gateway.post(PATHS["messages"], json=body | {"messages": [HELLO, uses("a"), results("a")]})
    assert (reply.status, ["thinking" in each.body for each in haiku.requests]) == (200, [True, False])


@pytest.mark.parametrize(
    "message",
    [
        "messages.1.content.0: Invalid `data` in `redacted_thinking` block",
        "messages.1.content.0.thinking.signature: Field required",
        "Item 'fc_1' of type 'function_call' was provided without its required 'reasoning' item: 'rs_1'.",
    ],
)
def test_other_refusals_of_reasoning_are_known(message):
    assert refuses_reasoning(classify(400, {"error": {"message": message}}, {}))


def test_interleaved_responses_calls_stay_apart(gateway, provider):
    calls = [
        {"type": "function_call", "call_id": f"c{n}", "name": "weather", "arguments": ""} for n in (0, 1)
    ]
    done = [call | {"arguments": f'{{"city":"{city}"}}'} for call, city in zip(calls, "AB", strict=True)]
    pieces = [(0, '{"city":'), (1, '{"city":'), (0, '"A"}'), (1, '"B"}')]
    events = [
        *(event("response.output_item.added", output_index=n, item=call) for n, call in enumerate(calls)),
        *(event("response.function_call_arguments.delta", output_index=n, delta=text) for n, text in pieces),
        *(event("response.output_item.done", output_index=n, item=call) for n, call in enumerate(done)),
        event("response.completed", response={"status": "completed", "output": done}),
    ]
    reply = gateway(provider.script(Raw(events)), model="scripted", tools=[WEATHER], stream=True)
    arguments = ["", ""]
    for fragment in (each for piece in reply.pieces for each in piece["delta"].get("tool_calls", ())):
        arguments[fragment["index"]] += fragment["function"]["arguments"]
    assert arguments == [call["arguments"] for call in done]


@both_ways
@pytest.mark.parametrize("code", ["context_length_exceeded", "rate_limit_exceeded", "server_error"])
def test_a_refusal_inside_a_200_is_free_unless_the_model_may_have_run(gateway, provider, code, stream):
    failed = {"status": "failed", "output": [], "error": {"code": code, "message": "No."}}
    whole = Raw([json.dumps(failed).encode()], "application/json")
    script = provider.script(Raw([event("response.failed", response=failed)]) if stream else whole)
    reply = gateway(script, model="scripted", stream=stream)
    assert (reply.receipt["cost_usd"] > 0) == (code == "server_error")


@pytest.mark.parametrize(
    ("kind", "billed"), [("compaction", (6.05, False)), ("advisor_message", (0.05, True))]
)
def test_tokens_that_anthropic_leaves_out_of_its_totals_are_billed_or_flagged(kind, billed):
    own = {"input_tokens": 40_000, "output_tokens": 10_000}
    usage = own | {"iterations": [{"type": kind, "input_tokens": 6 * 10**6}, {"type": "message", **own}]}
    message = {"content": [], "stop_reason": "end_turn", "usage": usage}
    reply = priced(model_named("claude-opus-5", "anthropic"), message, 1, "messages")
    assert (reply.cost_usd, reply.estimated) == billed
