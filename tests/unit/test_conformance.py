"""Outside suites and recordings, under HINTGATE_DATA."""

import gzip
import json
import re

import anthropic
import httpx2
import openai
import pytest

from gates.base import Answer, Request
from gates.schema import Schema
from gates.schemas.vetting import vet
from serve_app.config.models import ModelSettings
from serve_app.core.call import Call
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.providers.client import ModelClient
from serve_app.providers.model import Model
from tests.support import needs
from tests.support.provider import Raw

DRAFTS = {
    "7": "http://json-schema.org/draft-07/schema#",
    "2020-12": "https://json-schema.org/draft/2020-12/schema",
}


def lines(name):
    path = needs.data(name)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(map(json.loads, file))


@pytest.mark.parametrize("draft", DRAFTS)
async def test_the_schema_gate_agrees_with_the_json_schema_suite(draft):
    disagreements, checked = [], 0
    for group in lines(f"jsonschema/jsonschema_suite_draft{draft}.jsonl.gz"):
        schema = group["schema"]
        encoded = json.dumps(
            {"$schema": DRAFTS[draft]} | schema if isinstance(schema, dict) else schema
        ).encode()
        if group["optional"]:
            continue
        if flaw := await vet(encoded):
            assert "localhost:1234" in flaw, group["id"]
            continue
        for case in group["tests"]:
            verdict = await Schema().check(Request(schema=encoded), Answer(json.dumps(case["data"])))
            checked += 1
            if (verdict.reason is None) != case["valid"] or "could not" in (verdict.reason or ""):
                disagreements.append((group["id"], case["description"], verdict.reason))
    assert (disagreements, checked > 850) == ([], True)


async def test_every_bfcl_tool_definition_loads():
    tasks = lines("pairs/bfcl_tasks_only.jsonl.gz")
    schemas = [schema for task in tasks for schema in read_request(CHAT, task).schemas.values()]
    assert ({await vet(schema) for schema in schemas}, len(tasks)) == ({None}, 1240)


def sdk_client(sdk, exchange):
    response = httpx2.Response(
        exchange["status"],
        content=exchange["body"].encode(),
        headers={"content-type": exchange["content_type"]},
    )
    return sdk(
        api_key="x",
        max_retries=0,
        http_client=httpx2.Client(transport=httpx2.MockTransport(lambda _: response)),
    )


def as_json(arguments):
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return "cut short"


def read_by_openai(exchange, streamed):
    reply = sdk_client(openai.OpenAI, exchange).chat.completions.create(
        model="m", messages=[], stream=streamed
    )
    usage = None
    if streamed:
        state = openai.lib.streaming.chat.ChatCompletionStreamState()
        for chunk in reply:
            usage = chunk.usage or usage
            state.handle_chunk(chunk)
        reply = state.current_completion_snapshot
    if getattr(reply, "error", None):
        raise openai.APIError(reply.error["message"], httpx2.Request("POST", "/"), body=reply.error)
    usage = usage or reply.usage
    messages = [
        choice.message or openai.types.chat.ChatCompletionMessage(role="assistant")
        for choice in reply.choices
    ]
    calls = [
        [c.function for c in m.tool_calls or ()] + ([m.function_call] if m.function_call else [])
        for m in messages
    ]
    return (
        [
            (m.content or "", bool(m.refusal), [(f.name, as_json(f.arguments)) for f in made])
            for m, made in zip(messages, calls, strict=True)
        ],
        usage and (usage.prompt_tokens, usage.total_tokens - usage.prompt_tokens),
    )


def read_by_anthropic(exchange, streamed):
    api, request = (
        sdk_client(anthropic.Anthropic, exchange).messages,
        {"model": "m", "messages": [], "max_tokens": 1},
    )
    if streamed:
        # The SDK drops a last event that has no blank line after it.
        api = sdk_client(anthropic.Anthropic, exchange | {"body": exchange["body"] + "\n\n"}).messages
        with api.stream(**request) as stream:
            message = stream.get_final_message()
    else:
        message = api.create(**request)
    usage, cut = message.usage, message.stop_reason == "max_tokens"
    text = "".join(block.text for block in message.content if block.type == "text")
    calls = [
        (block.name, "cut short" if cut else block.input)
        for block in message.content
        if block.type == "tool_use"
    ]
    read = (
        usage.input_tokens + (usage.cache_read_input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
    )
    return [(text, False, calls)], (read, usage.output_tokens)


async def test_every_recorded_exchange_reads_as_the_official_sdk_reads_it(provider):
    exchanges, differences = lines("wire/exchanges.jsonl"), []
    for exchange in exchanges:
        api = "anthropic" if exchange["provider"] == "anthropic" else "openai"
        streamed = "event-stream" in exchange["content_type"]
        pieces = re.findall(rb".{1,301}", exchange["body"].encode(), re.DOTALL)
        script = provider.script(Raw(pieces, exchange["content_type"], exchange["status"]))
        model = Model(
            "m", ModelSettings(api=api, model="m", base_url=provider.url, price={"input": 1, "output": 1})
        )
        client = ModelClient(model)
        reply = await client.call(
            Call(
                stage="pinned",
                model="m",
                settings="",
                dialect="chat",
                body={"messages": script.messages},
                size=0,
                input_tokens=1,
                stream=streamed,
            )
        )
        await client.provider.close()
        try:
            expected = (read_by_anthropic if api == "anthropic" else read_by_openai)(exchange, streamed)
        except (openai.APIError, anthropic.APIError) as error:
            said = error.body.get("error", error.body)["message"]
            found, expected = reply.failure and reply.failure.message, said
        else:
            answers = list(reply.completion.answers) if reply.completion else []
            found = (
                [
                    (a.text, a.refused, [(c.name, as_json(c.arguments)) for c in a.tool_calls])
                    for a in answers
                ],
                None if reply.estimated else (reply.usage.input_tokens, reply.usage.output_tokens),
            )
        if exchange["id"] == "openrouter-006":
            # This server repeats the tool's name, and the SDK's stream helper joins the two.
            expected = ([("", False, [("llm_version", {})])], expected[1])
        if found != expected:
            differences.append((exchange["id"], found, expected))
    assert (differences, len(exchanges)) == ([], 118)
