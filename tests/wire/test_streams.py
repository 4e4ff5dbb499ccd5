"""Streams, as Chat callers get them."""

import json

import openai
import pytest

from bench.gateway import KEY, eventually
from tests.support.client import WEATHER
from tests.support.provider import GOOD, HEDGE, Raw, Say
from tests.support.wire import DONE, chunk, data

ERROR = data({"error": {"message": "Overloaded", "type": "server_error"}})
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}


def test_a_live_stream_ends_with_its_finish_and_receipt(ask, provider):
    reply = ask(provider.script(Say(pause_s=0.005)), stream=True)
    assert (reply.text, reply.outcome, reply.receipt["estimated"]) == (GOOD, "small", False)
    assert [piece["finish_reason"] for piece in reply.pieces if piece["finish_reason"]] == ["stop"]
    assert [piece["delta"].get("role") for piece in reply.pieces].count("assistant") == 1
    assert reply.raw.endswith(DONE)


def test_content_streamed_as_parts_is_text(ask, provider):
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": GOOD}]
    ending = data({"choices": [{"delta": {}, "finish_reason": "stop"}]})
    reply = ask(provider.script(Raw([chunk(content=parts), ending, DONE])), stream=True)
    assert (reply.text, reply.outcome) == (GOOD, "small")


def test_a_refused_opening_stops_the_cheap_call(ask, provider):
    script = provider.script(Raw([chunk(content=HEDGE), 600]))
    reply = ask(script, "hinted", stream=True)
    assert (reply.text, reply.stages) == ("Strong: " + GOOD, ["cheap", "strong"])
    assert (reply.attempts[0]["gate"], reply.attempts[0]["estimated"]) == ("empty_or_hedged", True)
    eventually(lambda: script.cheap[0].hung_up)


@pytest.mark.parametrize(
    ("kind", "outcome"),
    [("default", "degraded"), ("buffer", "large"), ("never", "large"), ("maths", "large"), ("pin", "pinned")],
)
def test_a_failure_at_the_end_is_too_late_only_for_a_live_stream(ask, provider, kind, outcome):
    assert ask(provider.script(Say(finish="length")), kind, stream=True).outcome == outcome


def test_a_buffered_stream_has_its_headers(ask, provider):
    assert ask(provider.script(), "buffer", stream=True).headers["x-hintgate-outcome"] == "small"


@pytest.mark.parametrize("kind", ["default", "forced"])
@pytest.mark.parametrize("indexes", [(0, 1, 0, 1), (0, 0, 0, 0)])
def test_tool_call_fragments_become_separate_intact_calls(ask, provider, kind, indexes):
    fragments = [
        ("a", "weather", '{"city":'),
        ("b", "weather", '{"city":'),
        ("a", None, '"Oslo"}'),
        ("b", None, '"Rome"}'),
    ]
    pieces = [
        chunk(
            tool_calls=[
                {
                    "index": index,
                    "id": id_ if name or not any(indexes) else None,
                    "function": {"name": name, "arguments": text},
                }
            ]
        )
        for index, (id_, name, text) in zip(indexes, fragments, strict=True)
    ]
    stream = Raw([*pieces, chunk("tool_calls"), DONE])
    script = provider.script(stream, stream)
    client = openai.OpenAI(base_url=f"{ask.url}/v1", api_key=KEY)
    with client.chat.completions.stream(
        model=f"auto/{kind}", messages=script.messages, tools=[WEATHER]
    ) as events:
        calls = events.get_final_completion().choices[0].message.tool_calls
    assert [(c.id, c.function.name, json.loads(c.function.arguments)["city"]) for c in calls] == [
        ("a", "weather", "Oslo"),
        ("b", "weather", "Rome"),
    ]


def test_line_separators_and_split_characters_arrive_intact(ask, provider):
    text = "one\u2028two\u2029three\x85 é🙂"
    whole = chunk(content=text) + chunk("stop") + DONE
    middle = whole.index("🙂".encode()) + 2
    assert ask(provider.script(Raw([whole[:middle], 0.05, whole[middle:]])), stream=True).text == text


@pytest.mark.parametrize("ending", [[], [DONE], [ERROR], [chunk("stop"), ERROR]])
def test_a_broken_stream_escalates_or_ends_in_an_error(ask, provider, ending):
    early = ask(provider.script(Raw([chunk(content="The"), 0.05, *ending])), stream=True)
    assert (early.text, early.outcome, early.attempts[0]["estimated"]) == ("Strong: " + GOOD, "large", True)

    script = provider.script(Raw([chunk(content=GOOD), 0.05, *ending]))
    late = ask(script, stream=True)
    assert (late.text, late.error["type"], script.strong) == (GOOD, "server_error", [])
    assert not any(piece["finish_reason"] for piece in late.pieces)


@pytest.mark.parametrize(
    ("ending", "estimated"),
    [
        ([data({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": USAGE})], False),
        ([chunk("stop"), data({"choices": [], "usage": USAGE})], False),
        ([chunk("stop")], True),
    ],
)
def test_usage_is_read_or_estimated_and_sent_only_on_request(ask, provider, ending, estimated):
    script = provider.script(Raw([chunk(content=GOOD), *ending, DONE]))
    unasked = ask(script, stream=True)
    assert not any(event.get("usage") for event in unasked.events)
    assert (unasked.receipt["estimated"], unasked.receipt["cost_usd"] == 0.00032) == (
        estimated,
        not estimated,
    )
    assert unasked.receipt["cost_usd"] > 0
    asked = ask(script, stream=True, stream_options={"include_usage": True})
    assert (asked.body["choices"], asked.body["usage"]["prompt_tokens"] > 0) == ([], True)
