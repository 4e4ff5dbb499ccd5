"""Streams that are slow, empty or cut short, and counts that cannot be true."""

import json

import openai
import pytest

from bench.gateway import KEY
from serve_app.api import replies
from serve_app.config.models import ModelSettings
from serve_app.core.call import Call
from serve_app.providers.client import ModelClient
from serve_app.providers.model import Model
from tests.support.provider import GOOD, Fail, Raw, Say
from tests.support.wire import DONE, chunk, data, event

LONG = "x" * 4000
MESSAGE_START = event("message_start", message={"id": "m", "model": "m", "usage": {"input_tokens": 9}})
CALL_ITEM = {"type": "function_call", "call_id": "c", "name": "f", "arguments": ""}


def block(kind, **fields):
    return event("content_block_start", index=0, content_block={"type": kind, **fields})


def delta(kind, **fields):
    return event("content_block_delta", index=0, delta={"type": kind, **fields})


async def live_call(provider, api, pieces, on_progress, **settings):
    script = provider.script(Raw(pieces, is_unchecked=True))
    dialect = {"openai": "chat", "anthropic": "messages", "openai_responses": "responses"}[api]
    price = {"input": 1, "output": 1}
    client = ModelClient(
        Model("m", ModelSettings(api=api, model="m", base_url=provider.url, price=price, **settings))
    )
    body = {"input" if dialect == "responses" else "messages": script.messages}
    call = Call(
        stage="pinned",
        model="m",
        settings="",
        dialect=dialect,
        body=body,
        size=0,
        input_tokens=9,
        stream=True,
    )
    try:
        return await client.call(call, on_progress)
    finally:
        await client.provider.close()


@pytest.mark.parametrize(
    ("api", "opening", "empty"),
    [
        ("openai", b"", chunk(content="")),
        ("openai", chunk(content="The"), chunk(tool_calls=[{"index": 0, "function": {"arguments": ""}}])),
        ("anthropic", MESSAGE_START + block("text", text=""), delta("text_delta", text="")),
        ("openai_responses", b"", event("response.in_progress", response={})),
    ],
)
async def test_a_live_stream_of_empty_chunks_times_out(provider, api, opening, empty):
    async def ignore(progress):
        pass

    reply = await live_call(provider, api, [opening, *[empty, 0.02] * 500], ignore, timeout_s=0.2)
    assert reply.failure.code == "timeout"


class CallerLeftError(Exception):
    pass


@pytest.mark.parametrize(
    ("api", "written"),
    [
        ("openai", chunk(reasoning_content=LONG)),
        ("openai", chunk(tool_calls=[{"index": 0, "id": "c", "function": {"arguments": LONG}}])),
        ("anthropic", MESSAGE_START + block("thinking") + delta("thinking_delta", thinking=LONG)),
        ("anthropic", MESSAGE_START + block("tool_use") + delta("input_json_delta", partial_json=LONG)),
        ("openai_responses", event("response.reasoning_summary_text.delta", delta=LONG)),
        ("openai_responses", event("response.function_call_arguments.delta", delta=LONG)),
    ],
    ids=lambda value: str(value)[:16],
)
async def test_thinking_and_arguments_flow_as_they_come_and_are_counted_by_their_length(
    provider, api, written
):
    async def leave_once_it_has_come(progress):
        if LONG in json.dumps(progress.events):
            raise CallerLeftError(progress.written_tokens, progress.has_content)

    with pytest.raises(CallerLeftError) as left:
        await live_call(provider, api, [written, 10], leave_once_it_has_come)
    assert left.value.args == (1000, True)


def test_a_live_chunk_with_logprobs_and_no_text_is_passed_on(ask, provider):
    scores = {"content": [{"token": "\\xf0", "logprob": -0.1}]}
    scored = data({"choices": [{"index": 0, "delta": {"content": ""}, "logprobs": scores}]})
    reply = ask(provider.script(Raw([chunk(content=GOOD), 0.02, scored, chunk("stop"), DONE])), stream=True)
    assert [piece["logprobs"] for piece in reply.pieces if "logprobs" in piece] == [scores]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("model", ["cheap", "haiku"])
@pytest.mark.parametrize("tokens", [(10**30, 20), (100, 10**30), (100, 1e300)])
def test_an_absurd_count_is_taken_as_unreported(ask, provider, model, tokens, stream):
    receipt = ask(provider.script(Say(tokens=tokens)), model=model, stream=stream).receipt
    assert (receipt["outcome"], receipt["estimated"], 0 < receipt["cost_usd"] < 0.001) == (
        "pinned",
        True,
        True,
    )


@pytest.mark.parametrize(
    ("cost", "is_believed"), [(0.5, True), (1e30, False), (-1, False), ("free", False), (None, False)]
)
async def test_an_absurd_cost_is_taken_as_unreported(provider, cost, is_believed):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "cost": cost}
    script = provider.script(Say(extra={"usage": usage}))
    settings = ModelSettings(
        api="openai", model="openai/gpt-4o-mini", server="openrouter", base_url=provider.url
    )
    client, body = ModelClient(Model("m", settings)), {"messages": script.messages}
    reply = await client.call(
        Call(stage="pinned", model="m", settings="", dialect="chat", body=body, size=0, input_tokens=9)
    )
    await client.provider.close()
    assert (reply.cost_usd, reply.estimated) == (
        0.5 if is_believed else pytest.approx(0.000027),
        not is_believed,
    )


@pytest.fixture
def quick_keep_alives(monkeypatch):
    monkeypatch.setattr(replies, "KEEP_ALIVE_S", 0.02)


@pytest.mark.usefixtures("quick_keep_alives")
@pytest.mark.parametrize(
    ("path", "headers", "sign"),
    [
        ("chat/completions", {}, b": keep-alive\n\n"),
        ("messages", {}, b'event: ping\ndata: {"type":"ping"}\n\n'),
        ("responses", {"originator": "codex_exec"}, b"event: keepalive\ndata: "),
    ],
)
def test_keep_alives_flow_while_an_answer_is_held(ask, provider, path, headers, sign):
    field, script = "input" if path == "responses" else "messages", provider.script(Say(delay_s=0.2))
    body = {"model": "auto/buffer", field: script.messages, "stream": True}
    reply = ask.post(f"/v1/{path}", json=body, headers=headers)
    assert (reply.raw.startswith(sign), reply.outcome) == (True, "small")


@pytest.mark.usefixtures("quick_keep_alives")
def test_openais_sdk_reads_a_response_that_was_kept_alive(ask, provider):
    script = provider.script(strong=Say(delay_s=0.1, pause_s=0.03))
    client = openai.OpenAI(base_url=f"{ask.url}/v1", api_key=KEY)
    with client.responses.stream(model="auto/forced", input=script.messages) as events:
        assert events.get_final_response().output_text == GOOD


@pytest.mark.usefixtures("quick_keep_alives")
def test_a_failure_after_a_keep_alive_is_an_error_event(ask, provider):
    reply = ask(provider.script(Say("", delay_s=0.2), Fail(401)), "never", stream=True)
    assert (reply.status, reply.error["code"]) == (200, "provider_auth")
