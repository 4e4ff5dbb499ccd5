"""Bedrock, Vertex and Azure, from the official SDKs through the gateway to scripted clouds."""

import json
import logging
import os
import socket
from types import SimpleNamespace

import anthropic
import openai
import pytest

from bench.gateway import KEY
from tests.support.client import WEATHER, json_schema, tool
from tests.support.in_process import in_process
from tests.support.provider import GOOD
from tests.support.vendors import Call, Fail, OpenAI, Turn
from tests.support.vendors import bedrock as aws
from tests.support.vendors.entra import TOKEN, Entra
from tests.support.vendors.vertex import Vertex

HAIKU = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
ARN = f"arn:aws:bedrock:eu-west-1:123456789012:inference-profile/{HAIKU}"
HELLO = [{"role": "user", "content": "Hello"}]
CLOUD_MODELS = ["aws-claude", "aws-arn", "aws-keyed", "nova", "llama", "gcp-claude", "gemini", "azure"]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def config(models):
    first = next(iter(models))
    kinds = {"default": {"cheap": first, "strong": first, "mode": "strong"}}
    models = {name: {"retries": 0} | model for name, model in models.items()}
    return {"models": models, "kinds": kinds, "keys": {"app": {"key_env": "APP_KEY"}}}


@pytest.fixture(scope="module")
def clouds(tmp_path_factory):
    """Credentials come from the environment or a file alone, and no name but loopback's resolves."""
    folder, looked_up, resolve = tmp_path_factory.mktemp("clouds"), set(), socket.getaddrinfo

    def only_loopback(host, *args, **options):
        looked_up.add(host)
        assert host == "127.0.0.1"
        return resolve(host, *args, **options)

    with (
        pytest.MonkeyPatch.context() as patch,
        aws.Bedrock() as bedrock,
        Vertex() as vertex,
        OpenAI() as azure,
        Entra(folder) as entra,
    ):
        patch.setattr(socket, "getaddrinfo", only_loopback)
        for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_"))]:
            patch.delenv(name)
        (folder / "google.json").write_text(json.dumps(vertex.service_account))
        environment = entra.environment | {
            "APP_KEY": KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_ACCESS_KEY_ID": aws.ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": aws.SECRET_KEY,
            "AWS_SESSION_TOKEN": aws.SESSION_TOKEN,
            "BEDROCK_KEY": aws.API_KEY,
            "NO_GCE_CHECK": "true",
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "google.json"),
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
        }
        for name, value in environment.items():
            patch.setenv(name, value)
        on_vertex = vertex.model("claude-haiku-4-5@20251001")
        models = {
            "aws-claude": bedrock.model(HAIKU),
            "aws-arn": bedrock.model(ARN),
            "aws-keyed": bedrock.model(HAIKU, api_key_env="BEDROCK_KEY"),
            "nova": bedrock.model("us.amazon.nova-pro-v1:0"),
            "llama": bedrock.model("us.meta.llama3-3-70b-instruct-v1:0"),
            "gcp-claude": on_vertex,
            "gemini": vertex.model("gemini-2.5-flash"),
            "azure": azure.model("gpt-4o", api="openai", server="azure", api_key_env=None, sign_in="azure"),
            "either": {
                "api": "anthropic",
                "model": "claude-haiku-4-5",
                "endpoints": [
                    bedrock.model(HAIKU) | {"name": "aws", "weight": 1e9},
                    on_vertex | {"name": "gcp"},
                ],
            },
        }
        with in_process(config(models), folder) as gateway:
            options = {"api_key": KEY, "max_retries": 0}
            yield SimpleNamespace(
                bedrock=bedrock,
                vertex=vertex,
                azure=azure,
                models=models,
                gateway=gateway,
                openai=openai.OpenAI(base_url=f"{gateway.url}/v1", **options),
                anthropic=anthropic.Anthropic(base_url=gateway.url, **options),
            )
    assert looked_up <= {"127.0.0.1"}


@pytest.fixture(autouse=True)
def _fresh(clouds):
    for vendor in (clouds.bedrock, clouds.vertex, clouds.azure):
        vendor.reset()


def chat(clouds, model, stream, messages=HELLO, **fields):
    if not stream:
        return clouds.openai.chat.completions.create(model=model, messages=messages, **fields)
    with clouds.openai.chat.completions.stream(model=model, messages=messages, **fields) as events:
        return events.until_done().current_completion_snapshot


def message(client, model, stream, messages=HELLO, **fields):
    if not stream:
        return client.messages.create(model=model, messages=messages, max_tokens=200, **fields)
    with client.messages.stream(model=model, messages=messages, max_tokens=200, **fields) as events:
        return events.get_final_message()


def ask(gateway, model, **fields):
    return gateway.post("/v1/chat/completions", json={"model": model, "messages": HELLO, **fields})


def weather(prompt):
    return (
        Turn(f"It is {prompt.results[0]}.")
        if prompt.results
        else Turn(calls=[Call("weather", {"city": "Oslo"})])
    )


@both_ways
@pytest.mark.parametrize("model", CLOUD_MODELS)
def test_a_tool_loop_runs_from_both_sdks(clouds, model, stream):
    for vendor in (clouds.bedrock, clouds.vertex, clouds.azure):
        vendor.reset(weather)
    [call] = chat(clouds, model, stream, tools=[WEATHER]).choices[0].message.tool_calls
    assert json.loads(call.function.arguments) == {"city": "Oslo"}
    made = {
        "id": call.id,
        "type": "function",
        "function": {"name": "weather", "arguments": call.function.arguments},
    }
    history = [
        *HELLO,
        {"role": "assistant", "content": "", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": call.id, "content": "mild"},
        {"role": "user", "content": "Be brief."},
    ]
    assert chat(clouds, model, stream, history, tools=[WEATHER]).choices[0].message.content == "It is mild."

    tools = [{"name": "weather", "input_schema": WEATHER["function"]["parameters"]}]
    first = message(clouds.anthropic, model, stream, tools=tools, system="Help.", metadata={"user_id": "u"})
    result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "cold"}
    history = [*HELLO, {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    assert message(clouds.anthropic, model, stream, history, tools=tools).content[-1].text == "It is cold."


@both_ways
@pytest.mark.parametrize("model", ["aws-claude", "nova", "gcp-claude", "gemini"])
def test_responses_callers_are_served(clouds, model, stream):
    reply = clouds.openai.responses.create(model=model, input="Hello", stream=stream, store=False)
    assert (list(reply)[-1].response if stream else reply).output_text == GOOD


@both_ways
def test_anthropics_own_vertex_client_sends_the_same_request(clouds, stream):
    message(clouds.anthropic, "gcp-claude", stream)
    settings, token = clouds.models["gcp-claude"], clouds.vertex.tokens[-1]
    theirs = anthropic.AnthropicVertex(
        region=settings["region"],
        project_id=settings["project"],
        access_token=token,
        base_url=f"{clouds.vertex.url}/v1",
    )
    assert message(theirs, settings["model"], stream).content[0].text == GOOD
    ours, official = clouds.vertex.requests
    assert (ours.path, json.loads(ours.raw)) == (official.path, json.loads(official.raw))


@both_ways
def test_anthropics_own_bedrock_client_sends_the_same_request_and_reads_the_frames(clouds, stream):
    message(clouds.anthropic, "aws-arn", stream)
    theirs = anthropic.AnthropicBedrock(
        aws_region=aws.REGION, api_key=aws.API_KEY, base_url=clouds.bedrock.url
    )
    assert message(theirs, ARN, stream).content[0].text == GOOD
    ours, official = clouds.bedrock.requests
    assert (ours.path, ours.body) == (official.path, official.body)


def test_only_betas_and_fields_that_a_cloud_knows_reach_it(clouds):
    betas = ["claude-code-20250219", "advanced-tool-use-2025-11-20", "interleaved-thinking-2025-05-14"]
    known = ["tool-search-tool-2025-10-19", "interleaved-thinking-2025-05-14"]
    for model in ("aws-claude", "gcp-claude"):
        clouds.anthropic.beta.messages.create(
            model=model, messages=HELLO, max_tokens=50, betas=betas, service_tier="auto"
        )
    assert clouds.bedrock.requests[0].body["anthropic_beta"] == known
    assert "anthropic-beta" not in clouds.bedrock.requests[0].headers
    assert clouds.vertex.requests[0].headers["anthropic-beta"] == ",".join(known)
    assert "service_tier" not in clouds.vertex.requests[0].body


def test_tokens_are_counted_by_the_cloud(clouds):
    counts = [
        clouds.anthropic.messages.count_tokens(model=model, messages=HELLO).input_tokens
        for model in ("aws-claude", "gcp-claude")
    ]
    [on_aws], [on_google] = clouds.bedrock.requests, clouds.vertex.requests
    assert counts == [on_aws.reply["inputTokens"], on_google.reply["input_tokens"]]
    assert on_aws.path == "/model/anthropic.claude-haiku-4-5-20251001-v1:0/count-tokens"


@both_ways
def test_costs_follow_each_clouds_own_prices(clouds, stream):
    def cost_usd(model):
        [attempt] = ask(clouds.gateway, model, stream=stream).attempts
        assert not attempt.get("estimated")
        return attempt["cost_usd"]

    assert cost_usd("aws-claude") == pytest.approx(1.1 * clouds.bedrock.bill_usd)
    assert cost_usd("gcp-claude") == pytest.approx(1.1 * clouds.vertex.bill_usd)
    assert cost_usd("nova") == pytest.approx((30 * 0.8 + 100 * 0.2 + 20 * 3.2) / 1e6)


def test_converse_gets_settings_attachments_and_a_schema_in_its_own_terms(clouds):
    parts = [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,BBBB"}},
    ]
    clouds.bedrock.reset(lambda prompt: Turn("{}"))
    reply = ask(
        clouds.gateway,
        "nova",
        messages=[{"role": "developer", "content": "Help."}, {"role": "user", "content": parts}],
        response_format=json_schema({"type": "object"}),
        max_completion_tokens=50_000,
        stop="END",
        seed=1,
    )
    sent = clouds.bedrock.requests[0].body
    assert reply.status == 200
    assert "dropped:seed" in reply.attempts[0]["changes"]
    assert sent["inferenceConfig"] == {"maxTokens": 10_000, "stopSequences": ["END"]}
    assert "object" in sent["system"][0]["text"]
    assert [list(block) for block in sent["messages"][0]["content"]] == [["image"], ["document"]]


def test_converse_refuses_an_image_that_it_would_have_to_fetch(clouds):
    part = {"type": "image_url", "image_url": {"url": f"{clouds.bedrock.url}/cat.png"}}
    reply = ask(clouds.gateway, "nova", messages=[{"role": "user", "content": [part]}])
    assert (reply.status, reply.error["code"], clouds.bedrock.requests) == (400, "unsupported_content", [])


def test_converse_is_told_of_past_calls_in_words_when_it_may_make_none(clouds):
    call = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    history = [
        *HELLO,
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "mild"},
    ]
    assert ask(clouds.gateway, "nova", messages=history, tools=[WEATHER], tool_choice="none").text == GOOD
    assert clouds.bedrock.requests[0].body["messages"][-1]["content"] == [{"text": "The call returned: mild"}]


@both_ways
def test_a_converse_call_without_arguments_has_an_empty_object(clouds, stream):
    clouds.bedrock.reset(lambda prompt: Turn(calls=[Call("now", {}), Call("weather", {"city": "Oslo"})]))
    calls = chat(clouds, "nova", stream, tools=[tool("now"), WEATHER]).choices[0].message.tool_calls
    assert [json.loads(call.function.arguments) for call in calls] == [{}, {"city": "Oslo"}]


@pytest.mark.parametrize(
    ("status", "kind", "said", "expected"),
    [
        (429, "ThrottlingException", "Too many requests", 429),
        (400, "ServiceQuotaExceededException", "Over the quota", 429),
        (400, "ValidationException", "A text block is blank.", 400),
        (400, "ValidationException", "The provided model identifier is invalid.", 502),
        (424, "ModelErrorException", "The model failed", 502),
    ],
)
def test_bedrocks_errors_are_sorted_by_whose_fault_they_are(clouds, status, kind, said, expected):
    clouds.bedrock.reset(lambda prompt: Fail(status, {"type": kind, "message": said}))
    reply = ask(clouds.gateway, "nova")
    assert (reply.status, reply.error["code"]) == (expected, kind)


THROTTLED = aws.frame(
    {"message": "Slow down"}, message_type="exception", exception_type="throttlingException"
)


@pytest.mark.parametrize("model", ["aws-claude", "nova"])
@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (lambda frames: [*frames[:5], THROTTLED], "throttlingException"),
        (lambda frames: [*frames[:5], aws.frame({}, message_type="error", error_code="Lost")], "Lost"),
        (lambda frames: [*frames[:5], frames[5][:-9]], "broken_off"),
        (lambda frames: [*frames[:5], frames[5][:-4] + b"oops", *frames[6:]], "unreadable"),
    ],
)
def test_a_spoilt_bedrock_stream_ends_in_an_error(clouds, monkeypatch, model, edit, code):
    monkeypatch.setattr(clouds.bedrock, "edit_frames", edit)
    assert ask(clouds.gateway, model, stream=True).error["code"] == code


@both_ways
def test_a_throttled_cloud_hands_over_to_the_other(clouds, stream):
    clouds.bedrock.reset(lambda prompt: Fail(429, {"type": "ThrottlingException", "message": "Slow down"}))
    reply = ask(clouds.gateway, "either", stream=stream)
    assert (reply.text, [attempt["endpoint"] for attempt in reply.attempts]) == (GOOD, ["aws", "gcp"])


def test_tokens_are_fetched_once_and_replace_the_key(clouds):
    ask(clouds.gateway, "gemini")
    issued = len(clouds.vertex.tokens)
    assert [ask(clouds.gateway, model).status for model in ("gemini", "azure")] == [200, 200]
    assert len(clouds.vertex.tokens) == issued
    assert clouds.azure.requests[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert "api-key" not in clouds.azure.requests[0].headers


def test_a_token_that_an_error_repeats_is_blanked(clouds):
    clouds.azure.reset(lambda prompt: Fail(400, {"message": f"Bad request from {TOKEN}"}))
    assert ask(clouds.gateway, "azure").error["message"].endswith("from ***")


@pytest.mark.parametrize(
    ("model", "variable", "value", "code"),
    [
        ("aws-claude", "AWS_SECRET_ACCESS_KEY", "wrong-secret", "provider_auth"),
        ("aws-claude", "AWS_ACCESS_KEY_ID", "", "provider_sign_in"),
        ("gemini", "GOOGLE_APPLICATION_CREDENTIALS", "wrong-secret", "provider_sign_in"),
        ("azure", "AZURE_CLIENT_SECRET", "wrong-secret", "provider_sign_in"),
    ],
)
def test_bad_credentials_fail_without_showing(
    clouds, monkeypatch, caplog, tmp_path, model, variable, value, code
):
    monkeypatch.setenv(variable, value)
    caplog.set_level(logging.DEBUG)
    with in_process(config({model: clouds.models[model]}), tmp_path) as gateway:
        reply = ask(gateway, model)
    assert (reply.status, reply.error["code"]) == (502, code)
    assert ("Signing in" in caplog.text) == (code == "provider_sign_in")
    for secret in ("wrong-secret", aws.SESSION_TOKEN):
        assert secret not in caplog.text + reply.raw.decode()


@both_ways
@pytest.mark.parametrize("deployment", ["azure", "auto/default"])
def test_azures_own_client_is_a_caller(clouds, deployment, stream):
    options = {"azure_endpoint": clouds.gateway.url, "api_version": "2024-10-21", "max_retries": 0}
    caller = SimpleNamespace(openai=openai.AzureOpenAI(api_key=KEY, **options))
    assert chat(caller, deployment, stream).choices[0].message.content == GOOD
    assert caller.openai.responses.create(model=deployment, input="Hello", store=False).output_text == GOOD
    assert not any("?" in sent.path for sent in clouds.azure.requests)

    caller.openai = openai.AzureOpenAI(api_key=KEY, azure_deployment="nova", **options)
    assert "nova" in chat(caller, "ignored", stream).model
    caller.openai = openai.AzureOpenAI(api_key="wrong", **options)
    with pytest.raises(openai.AuthenticationError):
        chat(caller, deployment, stream)


def test_a_translated_request_has_the_clouds_own_anthropic_version(clouds):
    assert [ask(clouds.gateway, model).text for model in ("aws-claude", "gcp-claude")] == [GOOD, GOOD]
    assert clouds.bedrock.requests[0].body["anthropic_version"] == "bedrock-2023-05-31"
    assert json.loads(clouds.vertex.requests[0].raw)["anthropic_version"] == "vertex-2023-10-16"
