"""What only one provider can honour, what each key may reach there, and the routes beside the main three."""

import json

import anthropic
import pytest

from bench.gateway import KEY
from tests.served.conftest import base_args, key
from tests.support import wire
from tests.support.in_process import in_process
from tests.support.provider import GOOD, Fail, Raw, Say

SEARCH = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
OTHER, FILER = ({"authorization": f"Bearer {name}-key"} for name in ("other", "filer"))


@pytest.fixture(scope="module")
def settings(provider):
    args, model = base_args(provider)
    price = {"input": 1, "output": 1}
    args["models"] |= {
        "small-claude": model("cheap-claude", "anthropic", price=price),
        "claude": model("strong-claude", "anthropic", price=price),
        "gpt": model("strong-gpt", "openai_responses", price=price),
        "another-account": model("cheap-gpt", "openai_responses", price=price)
        | {"api_key_env": "ROTATING_KEYS"},
    }
    args["kinds"]["default"]["mode"] = "cascade"
    args["kinds"] |= {
        "strong-claude": {"strong": "claude"},
        "cheap-claude": {"cheap": "small-claude"},
        "sampled": {
            "cheap": "small-claude",
            "strong": "claude",
            "gates": [{"agreement": {"model": "cheap"}}],
        },
        "both-claude": {"cheap": "small-claude", "strong": "claude"},
        "gpt": {"strong": "gpt"},
        "two-accounts": {"cheap": "another-account", "strong": "gpt"},
    }
    args["aliases"] = {
        "claude-*": "strong-claude",
        "claude-haiku-*": "cheap-claude",
        "claude-haiku-1": "gpt",
        "*[1m]": "gpt",
    }
    args["keys"] |= {"other": key("other-key"), "filer": key("filer-key", provider_ids=["file-shared*"])}
    return args


@pytest.fixture(scope="module")
def ask(settings, tmp_path_factory):
    with in_process(settings, tmp_path_factory.mktemp("needs")) as client:
        yield client


def message(ask, script, model, **fields):
    return ask.post(
        "/v1/messages", json={"model": model, "messages": script.messages, "max_tokens": 9} | fields
    )


def unchecked(provider, reply):
    said = Raw([json.dumps(reply).encode()], "application/json", is_unchecked=True)
    return provider.script(said, said)


def claude_script(provider, **fields):
    return unchecked(provider, wire.Messages().reply({"model": "m"}, Say()) | fields)


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        (SEARCH, "web_search_20250305"),
        ({"inference_geo": "us"}, "inference_geo"),
        ({"mcp_servers": [{"type": "url", "name": "docs"}]}, "mcp_servers"),
        ({"system": [{"type": "zz_block"}]}, "zz_block"),
    ],
)
def test_it_goes_to_whichever_model_can_and_is_refused_by_name_if_none_may(ask, provider, fields, name):
    for kind, model in (
        ("strong-claude", "strong-claude"),
        ("cheap-claude", "cheap-claude"),
        ("sampled", "strong-claude"),
    ):
        reply = message(ask, script := claude_script(provider), f"auto/{kind}", **fields)
        [sent] = script.cheap + script.strong
        assert (sent.body["model"], sent.body.items() >= fields.items()) == (model, True)
        assert name in reply.receipt["plan"]
    for kind, options in (("default", {}), ("cheap-claude", {"force_strong": True})):
        reply = message(ask, script := claude_script(provider), f"auto/{kind}", hintgate=options, **fields)
        assert (reply.status, name in reply.error["message"], script.cheap + script.strong) == (400, True, [])


def test_what_has_effects_is_asked_of_one_model_only(ask, provider):
    fields = ({"mcp_servers": [{"type": "url", "name": "docs"}]}, SEARCH)
    replies = [message(ask, claude_script(provider), "auto/both-claude", **each) for each in fields]
    assert [reply.stages for reply in replies] == [["strong"], ["cheap"]]


def test_a_hosted_tools_fee_makes_the_cost_an_estimate(ask, provider):
    usage = {"input_tokens": 9, "output_tokens": 9}
    scripts = (
        claude_script(provider, usage=usage | {"server_tool_use": {"web_search_requests": n}}) for n in (0, 1)
    )
    assert [message(ask, script, "claude", **SEARCH).receipt["estimated"] for script in scripts] == [
        False,
        True,
    ]


def test_encrypted_reasoning_keeps_no_model_from_being_asked(ask, provider):
    script = provider.script()
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
    items = [*script.messages, thought, {"role": "assistant", "content": "Yes?"}, *script.messages]
    assert ask.post("/v1/responses", json={"model": "auto/gpt", "input": items}).outcome == "small"


def respond(ask, script, headers=None, model="auto/gpt", **fields):
    body = {"model": model, "input": script.messages, "store": True} | fields
    return ask.post("/v1/responses", json=body, headers=headers)


@pytest.mark.parametrize("stream", [False, True])
def test_a_stored_response_is_its_callers_alone(ask, provider, settings, tmp_path, stream):
    script = provider.script()
    first = respond(ask, script, stream=stream)
    response = first.body.get("response", first.body)
    assert not any(own_id in first.raw for own_id in (b'"resp_1"', b'"rs_1"', b'"msg_1"'))
    assert {event["response"]["id"] for event in first.events if "response" in event} <= {response["id"]}
    uses = [
        {"previous_response_id": response["id"]},
        {"input": [*response["output"], *script.messages]},
        {"input": [{"type": "item_reference", "id": response["output"][1]["id"]}, *script.messages]},
    ]
    assert [respond(ask, script, OTHER, **use).error["code"] for use in uses] == ["unknown_id"] * 3
    assert len(script.strong) == 1

    with in_process(settings, tmp_path) as another_router:
        assert [respond(another_router, script, **use).status for use in uses] == [200] * 3
    chained, echoed, referring = (call.body for call in script.strong[1:])
    assert (chained["previous_response_id"], echoed["input"][0]["id"], referring["input"][0]["id"]) == (
        "resp_1",
        "rs_1",
        "msg_1",
    )


def test_an_approval_names_its_request_by_the_providers_own_id(ask, provider):
    script = provider.script()
    item_id = respond(ask, script).body["output"][0]["id"]
    approval = {"type": "mcp_approval_response", "approval_request_id": item_id, "approve": True}
    replies = [respond(ask, script, *who, input=[*script.messages, approval]) for who in ([OTHER], [])]
    assert [reply.status for reply in replies] == [400, 200]
    assert script.strong[-1].body["input"][-1]["approval_request_id"] == "rs_1"


def test_a_stored_response_is_continued_only_where_it_is_stored(ask, provider):
    script = provider.script()
    earlier = respond(ask, script).body["id"]
    assert respond(ask, script, model="auto/two-accounts", previous_response_id=earlier).stages == ["strong"]


def user(part):
    return [{"role": "user", "content": [part]}]


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"previous_response_id": "resp_hg_AAAA"}),
        ("responses", {"conversation": {"id": "conv_1"}}),
        ("responses", {"prompt": {"id": "pmpt_1"}}),
        ("responses", {"input": [{"id": "msg_1"}]}),
        ("responses", {"input": [{"type": "image_generation_call", "id": "ig_1"}]}),
        ("responses", {"input": user({"type": "input_file", "file_id": "file-1"})}),
        ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}),
        ("responses", {"tools": [{"type": "code_interpreter", "container": "cntr_1"}]}),
        (
            "responses",
            {"tools": [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": ["file-1"]}}]},
        ),
        ("messages", {"container": {"id": "container_1"}}),
        (
            "messages",
            {"messages": user({"type": "document", "source": {"type": "file", "file_id": "file_1"}})},
        ),
        ("chat/completions", {"messages": user({"type": "file", "file": {"file_id": "file-1"}})}),
        ("chat/completions", {"messages": [{"role": "assistant", "audio": {"id": "audio_1"}}]}),
    ],
)
def test_an_id_that_the_gateway_did_not_give_out_is_refused(ask, provider, path, fields):
    body = {"model": "gpt", "input" if path == "responses" else "messages": provider.script().messages}
    reply = ask.post(f"/v1/{path}", json=body | fields, headers=FILER)
    assert (reply.status, "did not give to this key" in reply.error["message"]) == (400, True)


def test_reasoning_that_is_only_an_id_of_unknown_origin_is_left_out(ask, provider):
    script = provider.script()
    assert (
        respond(
            ask, script, input=[{"type": "reasoning", "id": "rs_1", "summary": []}, *script.messages]
        ).status
        == 200
    )
    assert script.strong[0].body["input"] == script.messages


def test_a_key_may_name_the_ids_that_it_was_granted(ask, provider):
    script = provider.script()
    items = [*script.messages, *user({"type": "input_file", "file_id": "file-shared-1"})]
    assert [respond(ask, script, headers, input=items).status for headers in (OTHER, FILER)] == [400, 200]
    assert [call.body["input"] for call in script.strong] == [items]


def test_a_tools_own_file_id_is_no_reference(ask, provider):
    script = provider.script()
    tools = [{"name": "open", "input_schema": {"properties": {"file_id": {"id": "x"}}}}]
    call = {"type": "tool_use", "id": "a", "name": "open", "input": {"file_id": "7", "container": "web"}}
    turns = [
        *script.messages,
        {"role": "assistant", "content": [call]},
        *user({"type": "tool_result", "tool_use_id": "a"}),
    ]
    assert message(ask, script, "auto", messages=turns, tools=tools).outcome == "small"


def test_a_container_is_its_callers_alone(ask, provider):
    script = claude_script(provider, container={"id": "container_1"})
    given = message(ask, script, "claude", **SEARCH).body["container"]["id"]
    body = {"model": "claude", "messages": script.messages, "container": given}
    assert [ask.post("/v1/messages", json=body, headers=h).status for h in (OTHER, None)] == [400, 200]
    assert (given != "container_1", script.strong[-1].body["container"]) == (True, "container_1")


def test_tokens_are_counted_by_the_strong_model_or_else_estimated(ask, provider):
    api = anthropic.Anthropic(base_url=ask.url, api_key=KEY, max_retries=0).messages
    script = unchecked(provider, {"input_tokens": 1234})
    assert api.count_tokens(model="auto/strong-claude", messages=script.messages).input_tokens == 1234
    assert 10 < api.count_tokens(model="auto", messages=script.messages).input_tokens < 30
    [sent] = script.cheap + script.strong
    assert (sent.path, sent.body) == (
        "/v1/messages/count_tokens",
        {"model": "strong-claude", "messages": script.messages},
    )
    down = provider.script(strong=Fail(529)).messages
    assert 10 < api.count_tokens(model="claude", messages=down).input_tokens < 30


def test_an_exact_name_wins_and_then_the_longest_pattern(ask, provider):
    names = ("claude-opus-9", "claude-haiku-9", "claude-haiku-1", "x[1m]", "x1", "auto/x[1m]")
    replies = [ask(provider.script(Say(GOOD)), model=name) for name in names]
    assert [reply.receipt["kind"] if reply.receipt else reply.status for reply in replies] == [
        *("strong-claude", "cheap-claude", "gpt", "gpt"),
        *(404, 404),
    ]


def test_anthropics_sdk_lists_the_models_without_the_patterns(ask):
    client = anthropic.Anthropic(base_url=ask.url, api_key=KEY)
    names = {model.display_name for model in client.models.list()}
    assert ("claude-haiku-1" in names, "claude-*" in names) == (True, False)


def test_a_prompt_that_is_too_long_is_said_so_in_the_callers_own_terms(ask, provider):
    gpts = Fail(400, {"message": "Your input exceeds the context window.", "code": "context_length_exceeded"})
    reply = message(ask, provider.script(strong=gpts), "gpt")
    assert reply.error["message"] == "prompt is too long: Your input exceeds the context window."
    claudes = Fail(
        400, {"message": "prompt is too long: 9 tokens > 8 maximum", "type": "invalid_request_error"}
    )
    assert (
        respond(ask, provider.script(strong=claudes), model="claude", store=False).error["code"]
        == gpts.error["code"]
    )
    assert (
        message(ask, provider.script(strong=claudes), "claude").error["message"] == claudes.error["message"]
    )
