"""Same dialect in and out: the provider gets the caller's JSON, and the caller gets the provider's."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.gateway import KEY
from tests.served.conftest import base_args
from tests.support.in_process import in_process
from tests.support.provider import GOOD, Raw
from tests.support.wire import DONE, data, event, halves

APIS = {"chat/completions": "openai", "messages": "anthropic", "responses": "openai_responses"}
SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}}

texts = st.text(min_size=1, max_size=20).filter(str.strip)
values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
extras = st.dictionaries(st.sampled_from(["zz_a", "zz_b"]), values)
steps = st.lists(st.tuples(st.sampled_from(["text", "thought", "call", "novel"]), texts, extras), max_size=4)


class Chat:
    def request(self, question, rounds):
        messages = list(question)
        for number, turn in enumerate(rounds):
            said = self.reply(turn, f"r{number}")["choices"][0]["message"]
            results = [
                {"role": "tool", "tool_call_id": c["id"], "content": "Done"}
                for c in said.get("tool_calls", ())
            ]
            messages += [said, *results, {"role": "user", "content": "Go on"}]
        return {
            "messages": messages,
            "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}],
        }

    def reply(self, turn, name):
        message = {"role": "assistant", "content": GOOD}
        for number, (kind, text, more) in enumerate(turn):
            if kind == "call":
                function = {"name": "f", "arguments": json.dumps({"q": text})}
                call = {"id": f"{name}_{number}", "type": "function", "function": function}
                message.setdefault("tool_calls", []).append(call)
            else:
                message |= more
        finish = "tool_calls" if "tool_calls" in message else "stop"
        usage = {"prompt_tokens": 9, "completion_tokens": 3, "total_tokens": 12}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return {
            "id": name,
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }

    def events(self, reply, more):
        [choice] = reply["choices"]
        head = {"id": reply["id"], "object": "chat.completion.chunk", "created": 1, "model": "m"}
        others = {name: value for name, value in choice["message"].items() if name.startswith("zz")}
        deltas = [{"role": "assistant", "content": ""}, *({"content": half} for half in halves(GOOD)), others]
        deltas += [
            {"tool_calls": [call | {"index": n}]}
            for n, call in enumerate(choice["message"].get("tool_calls", ()))
        ]
        pieces = [{"delta": delta, "finish_reason": None} for delta in deltas]
        pieces.append({"delta": {}, "finish_reason": choice["finish_reason"]})
        chunks = [head | {"choices": [{"index": 0, **piece}]} | more for piece in pieces]
        return [{"choices": [], "zz_filter": more}, *chunks, head | {"choices": [], "usage": reply["usage"]}]


class Messages:
    def request(self, question, rounds):
        messages = list(question)
        for number, turn in enumerate(rounds):
            said = self.reply(turn, f"r{number}")["content"]
            results = [
                {"type": "tool_result", "tool_use_id": b["id"], "content": "Done"} for b in said if "id" in b
            ]
            messages += [
                {"role": "assistant", "content": said},
                {"role": "user", "content": [*results, {"type": "text", "text": "Go on"}]},
            ]
        return {"messages": messages, "max_tokens": 99, "tools": [{"name": "f", "input_schema": SCHEMA}]}

    def reply(self, turn, name):
        content = [
            {
                "text": {"type": "text", "text": text},
                "thought": {"type": "thinking", "thinking": text, "signature": "sig"},
                "call": {"type": "tool_use", "id": f"{name}_{number}", "name": "f", "input": {"q": text}},
                "novel": {"type": "zz_block"},
            }[kind]
            | more
            for number, (kind, text, more) in enumerate([("text", GOOD, {}), *turn])
        ]
        stop = "tool_use" if any("id" in block for block in content) else "end_turn"
        usage = {"input_tokens": 9, "output_tokens": 3}
        return {
            "id": name,
            "type": "message",
            "model": "m",
            "content": content,
            "stop_reason": stop,
            "usage": usage,
        }

    def events(self, reply, more):
        events = [
            {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}},
            {"type": "ping"},
        ]
        for index, block in enumerate(reply["content"]):
            deltas = [{"type": "zz_delta", "zz": 1}]
            if "input" in block:
                deltas = [
                    {"type": "input_json_delta", "partial_json": h}
                    for h in halves(json.dumps(block["input"]))
                ]
                block = block | {"input": {}}
            elif (kind := block["type"]) in ("text", "thinking"):
                deltas = [{"type": f"{kind}_delta", kind: half} for half in halves(block[kind])]
                block = block | {kind: ""}
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events += [{"type": "content_block_stop", "index": index}, {"type": "zz_event", **more}]
        ending = {
            "type": "message_delta",
            "delta": {"stop_reason": reply["stop_reason"]},
            "usage": reply["usage"],
        }
        return [*events, ending | more, {"type": "message_stop"}]


class Responses:
    def request(self, question, rounds):
        items = list(question)
        for number, turn in enumerate(rounds):
            said = self.reply(turn, f"r{number}")["output"]
            calls = [item["call_id"] for item in said if "call_id" in item]
            items += [
                *said,
                *({"type": "function_call_output", "call_id": c, "output": "Done"} for c in calls),
            ]
        return {
            "input": items,
            "store": False,
            "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}],
        }

    def reply(self, turn, name):
        output = [
            {
                "text": {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": text, "annotations": []}],
                },
                "thought": {"type": "reasoning", "summary": [], "encrypted_content": "gAAA"},
                "call": {
                    "type": "function_call",
                    "call_id": f"{name}_{number}",
                    "name": "f",
                    "arguments": json.dumps({"q": text}),
                },
                "novel": {"type": "zz_item", "zz": text},
            }[kind]
            | {"id": f"it_{name}_{number}"}
            | more
            for number, (kind, text, more) in enumerate([("text", GOOD, {}), *turn])
        ]
        usage = {"input_tokens": 9, "output_tokens": 3}
        return {
            "id": name,
            "model": "m",
            "status": "completed",
            "store": False,
            "output": output,
            "usage": usage,
        }

    def events(self, reply, more):
        events = [{"type": "response.created", "response": reply | {"status": "in_progress", "output": []}}]
        for index, item in enumerate(reply["output"]):
            events.append({"type": "response.output_item.added", "output_index": index, "item": item})
            events += [
                {"type": "response.output_text.delta", "delta": p["text"]} for p in item.get("content", ())
            ]
            events.append({"type": "response.output_item.done", "output_index": index, "item": item})
            events.append({"type": "response.zz_event", **more})
        return [*events, {"type": "response.completed", "response": reply}]


FORMS = {"chat/completions": Chat(), "messages": Messages(), "responses": Responses()}


@pytest.fixture(scope="module")
def ask(provider, tmp_path_factory):
    args, model = base_args(provider)
    for api in APIS.values():
        for side in ("cheap", "strong"):
            args["models"][f"{side}-{api}"] = model(side, api, price={"input": 1, "output": 1})
        pair = {"cheap": f"cheap-{api}", "strong": f"strong-{api}"}
        args["kinds"] |= {
            f"{api}-strong": pair | {"mode": "strong"},
            f"{api}-held": pair | {"mode": "cascade", "stream": "buffer"},
            f"{api}-head": pair | {"mode": "cascade", "stream": "head", "degrade": "always"},
        }
    with in_process(args, tmp_path_factory.mktemp("passthrough")) as client:
        yield client


def raw(path, reply, events=None):
    if events is None:
        return Raw([json.dumps(reply).encode()], "application/json", is_unchecked=True)
    if path == "chat/completions":
        return Raw([*map(data, events), DONE], is_unchecked=True)
    return Raw(
        [event(each["type"], **{n: v for n, v in each.items() if n != "type"}) for each in events],
        is_unchecked=True,
    )


def without_receipt(value):
    kept = {name: inner for name, inner in value.items() if name != "hintgate"}
    return kept | {"response": without_receipt(kept["response"])} if "response" in kept else kept


@pytest.mark.parametrize("path", APIS)
@settings(max_examples=40)
@given(
    rounds=st.lists(steps, max_size=3),
    answer=steps,
    more=extras,
    stream=st.booleans(),
    way=st.sampled_from(["strong", "held", "head"]),
)
def test_both_sides_get_the_others_json(ask, provider, path, rounds, answer, more, stream, way):
    form, side = FORMS[path], "strong" if way == "strong" else "cheap"
    reply = form.reply(answer, "last") | more
    events = form.events(reply, more) if stream else None
    script = provider.script(raw(path, reply, events), raw(path, reply, events))
    body = (
        more
        | {"model": f"auto/{APIS[path]}-{way}"}
        | form.request(script.messages, rounds)
        | {"stream": stream}
    )
    if stream and path == "chat/completions":
        body["stream_options"] = {"include_usage": True}

    got = ask.post(f"/v1/{path}", json=body)

    [sent] = script.cheap + script.strong
    assert json.dumps(sent.body) == json.dumps(body | {"model": side})
    assert json.dumps(list(map(without_receipt, got.events or [got.body]))) == json.dumps(events or [reply])
    assert (got.receipt["served_by"], got.receipt["cost_usd"]) == (f"{side}-{APIS[path]}", 0.000012)


@pytest.mark.parametrize("path", ["messages", "responses"])
@pytest.mark.parametrize("stream", [False, True])
def test_a_repair_is_made_in_place_and_keeps_the_other_blocks_in_order(ask, provider, path, stream):
    form = FORMS[path]

    def saying(text):
        reply = form.reply([("thought", "Hm", {}), ("novel", "New", {})], "last")
        return json.loads(json.dumps(reply).replace(json.dumps(GOOD), json.dumps(text)))

    fenced, wanted = saying('```json\n{"q": "a"}\n```'), {"format": {"type": "json_schema", "schema": SCHEMA}}
    script = provider.script(raw(path, fenced, form.events(fenced, {}) if stream else None))
    body = form.request(script.messages, []) | {"output_config" if path == "messages" else "text": wanted}
    got = ask.post(f"/v1/{path}", json=body | {"model": f"auto/{APIS[path]}-held", "stream": stream})
    blocks = saying('{"q": "a"}')["content" if path == "messages" else "output"]
    if not stream:
        assert got.body["content" if path == "messages" else "output"] == blocks
    elif path == "responses":
        assert [e["item"] for e in got.events if e["type"] == "response.output_item.done"] == blocks
    else:
        assert [e["content_block"]["type"] for e in got.events if "content_block" in e] == [
            b["type"] for b in blocks
        ]
        assert [e["delta"] for e in got.events if e["type"] == "content_block_delta"] == [
            {"type": "text_delta", "text": '{"q": "a"}'},
            {"type": "thinking_delta", "thinking": "Hm"},
            {"type": "signature_delta", "signature": "sig"},
        ]


def test_the_callers_headers_and_query_reach_only_its_own_dialect_and_credentials_reach_none(ask, provider):
    passed = {"anthropic-beta": "a,b", "anthropic-version": "2026-10-21", "anthropic-zz": "1"}
    withheld = {"x-api-key": KEY, "cookie": KEY, "anthropic-workspace-id": KEY, "anthropic-auth-token": KEY}
    script = provider.script()
    for model in ("strong-anthropic", "strong-openai"):
        body = {"model": model, "messages": script.messages, "max_tokens": 9}
        assert (
            ask.post(f"/v1/messages?beta=true&key={KEY}", json=body, headers=passed | withheld).status == 200
        )
    own, other = script.strong
    assert (own.path, own.headers.items() >= passed.items()) == ("/v1/messages?beta=true", True)
    assert (other.path, other.headers.keys() & passed.keys()) == ("/v1/chat/completions", set())
    assert KEY not in str([own.headers, other.headers])


def test_a_response_is_not_told_to_store_or_not_unless_the_model_is_one_of_chat(ask, provider):
    script = provider.script(strong=raw("responses", FORMS["responses"].reply([], "last")))
    ask.post("/v1/responses", json={"model": "strong-openai_responses", "input": script.messages})
    ask(script, model="strong-openai_responses")
    assert [call.body.get("store") for call in script.strong] == [None, False]
