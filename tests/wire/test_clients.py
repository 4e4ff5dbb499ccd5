"""The official SDKs and two agent frameworks, unchanged, against both kinds of provider."""

import json

import agents
import anthropic
import httpx
import openai
import pydantic_ai
import pytest
from pydantic import BaseModel
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from bench.gateway import KEY
from tests.support.client import WEATHER
from tests.support.provider import GOOD, Fail, Raw, Say
from tests.support.wire import chunk

both_providers = pytest.mark.parametrize("model", ["auto/openai", "auto/anthropic", "auto/thinker"])
both_ways = pytest.mark.parametrize("stream", [False, True])
ANSWER = "Bring a coat to Oslo, and leave it behind in Rome, where it is warm."
FUNCTION = WEATHER["function"]


class City(BaseModel):
    name: str


class Trip(BaseModel):
    stops: list[City]


def weather(city: str) -> str:
    """The weather in a city."""
    return f"Mild in {city}"


@pytest.fixture
def script(provider):
    """Two rounds of tools, and then an answer. The cheap model botches the second round."""
    oslo, rome = (Say(None, calls=[("weather", json.dumps({"city": city}))]) for city in ("Oslo", "Rome"))
    script = provider.script([oslo, Say(None, calls=[("weather", '{"town": 1}')]), Say(ANSWER)], rome)
    script.question = script.messages[0]["content"]
    yield script
    last_request = json.dumps(script.cheap[-1].body)
    assert (len(script.cheap), len(script.strong)) == (3, 1)
    assert ("Mild in Oslo" in last_request, "Mild in Rome" in last_request, "town" in last_request) == (
        True,
        True,
        False,
    )


@pytest.fixture
def gpt(gateway):
    return openai.OpenAI(
        base_url=f"{gateway.url}/v1", api_key=KEY, max_retries=0, _strict_response_validation=True
    )


@pytest.fixture
def claude(gateway):
    return anthropic.Anthropic(
        base_url=gateway.url, api_key=KEY, max_retries=0, _strict_response_validation=True
    )


def finish(stream, streaming, whole, final, **request):
    if not stream:
        return whole(**request)
    with streaming(**request) as events:
        return getattr(events, final)()


@both_providers
@both_ways
def test_a_chat_tool_loop(gpt, script, model, stream):
    messages, api = list(script.messages), gpt.chat.completions
    for _ in range(3):
        completion = finish(
            stream,
            api.stream,
            api.create,
            "get_final_completion",
            model=model,
            messages=messages,
            tools=[WEATHER],
        )
        messages.append(message := completion.choices[0].message)
        if not message.tool_calls:
            break
        messages += [
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": weather(**json.loads(call.function.arguments)),
            }
            for call in message.tool_calls
        ]
    assert message.content == ANSWER


@both_providers
@both_ways
def test_a_responses_tool_loop(gpt, script, model, stream):
    items, api = list(script.messages), gpt.responses
    for _ in range(3):
        response = finish(
            stream,
            api.stream,
            api.create,
            "get_final_response",
            model=model,
            input=items,
            tools=[{"type": "function", "strict": False, **FUNCTION}],
        )
        items += response.output
        if response.output_text:
            break
        for call in (item for item in response.output if item.type == "function_call"):
            items.append(
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": weather(**json.loads(call.arguments)),
                }
            )
    assert (response.output_text, response.usage.output_tokens, response.hintgate["outcome"]) == (
        ANSWER,
        20,
        "small",
    )


@both_providers
@both_ways
def test_a_messages_tool_loop(claude, script, model, stream):
    turns, api = list(script.messages), claude.messages
    tools = [
        {"name": "weather", "input_schema": FUNCTION["parameters"], "cache_control": {"type": "ephemeral"}}
    ]
    for _ in range(3):
        message = finish(
            stream,
            api.stream,
            api.create,
            "get_final_message",
            model=model,
            messages=turns,
            tools=tools,
            max_tokens=200,
        )
        if message.stop_reason != "tool_use":
            break
        results = [
            {
                "type": "tool_result",
                "tool_use_id": block.id,
                "content": weather(**block.input),
                "is_error": False,
            }
            for block in message.content
            if block.type == "tool_use"
        ]
        turns += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]
    assert (message.content[0].text, message.usage.input_tokens, message.stop_reason) == (
        ANSWER,
        100,
        "end_turn",
    )
    if model == "auto/anthropic":
        assert script.cheap[-1].body["messages"][3]["content"][0] == {
            "type": "thinking",
            "thinking": "",
            "signature": "sig",
        }


@both_providers
@both_ways
async def test_the_openai_agents_sdk_over_responses(gateway, script, model, stream):
    agents.set_tracing_disabled(True)
    client = openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key=KEY)
    agent = agents.Agent(
        "guide",
        instructions="Help.",
        tools=[agents.function_tool(weather)],
        model=agents.OpenAIResponsesModel(model, client),
    )
    if stream:
        result = agents.Runner.run_streamed(agent, script.question)
        assert [event async for event in result.stream_events()]
    else:
        result = await agents.Runner.run(agent, script.question)
    assert result.final_output == ANSWER


@both_providers
@pytest.mark.parametrize("dialect", ["chat", "messages"])
async def test_pydantic_ai(gateway, script, model, dialect):
    models = {
        "chat": OpenAIChatModel(model, provider=OpenAIProvider(base_url=f"{gateway.url}/v1", api_key=KEY)),
        "messages": AnthropicModel(model, provider=AnthropicProvider(base_url=gateway.url, api_key=KEY)),
    }
    result = await pydantic_ai.Agent(models[dialect], instructions="Help.", tools=[weather]).run(
        script.question
    )
    assert result.output == ANSWER


@both_providers
def test_structured_output_and_images_in_every_dialect(gpt, claude, provider, model):
    script = provider.script(Say('```json\n{"stops": [{"name": "Oslo"}]}\n```'))
    text, url = script.messages[0]["content"], "data:image/png;base64,QUJD"

    def turn(*parts):
        return [{"role": "user", "content": list(parts)}]

    chat = turn({"type": "text", "text": text}, {"type": "image_url", "image_url": {"url": url}})
    items = turn({"type": "input_text", "text": text}, {"type": "input_image", "image_url": url})
    blocks = turn(
        {"type": "text", "text": text},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "QUJD"}},
    )
    assert [
        gpt.chat.completions.parse(model=model, messages=chat, response_format=Trip)
        .choices[0]
        .message.parsed,
        gpt.responses.parse(model=model, input=items, text_format=Trip).output_parsed,
        claude.messages.parse(model=model, messages=blocks, output_format=Trip, max_tokens=99).parsed_output,
    ] == [Trip(stops=[City(name="Oslo")])] * 3
    assert all("QUJD" in json.dumps(call.body) and "stops" in json.dumps(call.body) for call in script.cheap)


@pytest.mark.parametrize(
    ("path", "fields", "name"),
    [
        ("responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("responses", {"store": True}, "store"),
        ("responses", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", {"input": [{"type": "item_reference", "id": "x"}]}, "item_reference"),
        ("responses", {"input": [{"role": "user"}]}, "content"),
        ("messages", {"tools": [{"type": "web_search_20250305", "name": "s"}]}, "web_search_20250305"),
        ("messages", {"container": "c"}, "container"),
        ("messages", {"messages": 7}, "Expected `array`"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(ask, provider, path, fields, name):
    script = provider.script()
    body = {"model": "auto", "input" if path == "responses" else "messages": script.messages} | fields
    reply = ask.post(f"/v1/{path}", json=body)
    assert (reply.status, name in reply.error["message"], script.cheap) == (400, True, [])
    assert reply.body.get("type") == ("error" if path == "messages" else None)


def test_each_sdk_raises_its_own_errors(gpt, claude, provider):
    limited = provider.script(Fail(429), Fail(429, headers={"retry-after": "9"})).messages
    broken = provider.script(Raw([chunk(content=GOOD), 0.05])).messages
    with pytest.raises(anthropic.RateLimitError, match="rate_limit_error"):
        claude.messages.create(model="auto", messages=limited, max_tokens=9)
    with pytest.raises(openai.NotFoundError):
        gpt.responses.create(model="nothing", input=limited)
    with pytest.raises(anthropic.APIStatusError, match="broke off"):
        list(claude.messages.create(model="auto", messages=broken, max_tokens=9, stream=True))
    with pytest.raises(openai.APIError, match="broke off"):
        list(gpt.responses.create(model="auto", input=broken, stream=True))


def test_anthropics_key_header_is_taken(gateway, provider):
    body = {"model": "auto", "messages": provider.script().messages, "max_tokens": 9}
    reply = httpx.post(f"{gateway.url}/v1/messages", json=body, headers={"x-api-key": KEY})
    assert (reply.json()["content"], reply.headers["x-hintgate-outcome"]) == (
        [{"type": "text", "text": GOOD}],
        "small",
    )


def test_a_stray_second_key_is_no_obstacle(ask, provider):
    assert ask(provider.script(), headers={"x-api-key": "sk-ant-other"}).status == 200


def test_what_coding_agents_add_to_every_request_is_taken(ask, provider):
    script = provider.script()
    keep_all = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    body = {"messages": script.messages, "context_management": keep_all, "metadata": {"user_id": "u" * 150}}
    assert (ask.post("/v1/messages", json=body).status, len(script.cheap[0].body["user"])) == (200, 64)
    body["context_management"] = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    assert "context_management" in ask.post("/v1/messages", json=body).error["message"]
    assert (
        ask.post("/v1/responses", json={"input": script.messages, "client_metadata": {"a": "b"}}).status
        == 200
    )


def test_a_messages_schema_is_strict(ask, provider):
    wanted = {"format": {"type": "json_schema", "schema": {"required": ["due"]}}}
    body = {"messages": provider.script(Say("{}"), Fail(401)).messages, "output_config": wanted}
    assert ask.post("/v1/messages", json=body).status == 502


def test_a_call_that_messages_cannot_express_is_on_record_as_an_error(ask, provider, rows):
    broken = Say(None, calls=[("weather", "Oslo")])
    tools = [{"name": "weather", "input_schema": FUNCTION["parameters"]}]
    reply = ask.post(
        "/v1/messages", json={"messages": provider.script(broken, broken).messages, "tools": tools}
    )
    [row] = rows("SELECT * FROM requests WHERE id = :id", id=reply.receipt["request_id"])
    assert (reply.status, row["status"]) == (502, 502)
