"""Pairs and requests as people record them: what is read, what is refused, and how each is graded."""

import json

import pytest

from serve_app.core.errors import UserError
from serve_app.learning.grading import grade
from serve_app.providers.pairs import read_pairs
from tests.unit.test_cli import ask

QUESTION = [{"role": "user", "content": "four" * 96}]
CACHED = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 50}


@pytest.fixture
def saved(tmp_path):
    def save(*lines):
        (path := tmp_path / "lines.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return path

    return save


@pytest.fixture
def pair(saved):
    def read(cheap, strong=None, **more):
        line = {"id": 1, "messages": QUESTION, "cheap": cheap, "strong": strong or {"text": "7"}, **more}
        return next(read_pairs(saved(line)))

    return read


def said(number, **more):
    return {"text": f"The answer is {number}.", **more}


def called(city):
    return {"tool_calls": [{"name": "weather", "arguments": {"city": city}}]}


@pytest.mark.parametrize(
    ("cheap", "strong", "reference", "grades"),
    [
        (said(7, correct=False), said(7), None, (False, False)),
        (said(7, correct=True), said(8), None, (True, False)),
        (said(7, correct=False), said(8), None, (False, True)),
        (said(7), said(7, correct=False), None, (False, False)),
        (said(7), said(8, correct=False), None, (False, False)),
        (said(7), said(7, correct=True), None, (True, True)),
        (said(7, correct=True), said(8), "8", (True, True)),
        ({"correct": False}, said(8), None, (False, True)),
        (said(0), said(8), 0, (True, False)),
        ({"text": '{"b": 2, "a": 1}'}, {"text": '{"a": 1, "b": 3}'}, {"a": 1, "b": 2}, (True, False)),
        ({"text": "[1, 2]"}, {"text": "[1, 3]"}, [1, 2], (True, False)),
        (called("Oslo"), called("Rome"), {"name": "weather", "arguments": {"city": "Oslo"}}, (True, False)),
        (called("Oslo"), called("Rome"), called("Oslo")["tool_calls"], (True, False)),
        (called("Oslo"), called("Rome"), {"city": "Oslo"}, (True, False)),
    ],
)
def test_a_label_on_one_side_and_a_reference_of_any_type_are_used(pair, cheap, strong, reference, grades):
    assert grade(pair(cheap, strong, reference=reference), None)[:2] == grades


def test_a_reference_is_compared_on_the_kinds_field(pair):
    cheap, strong = ({"text": json.dumps({"total": total, "shop": "A"})} for total in (5, 6))
    assert grade(pair(cheap, strong, reference={"total": 5}), "total")[:2] == (True, False)


def test_an_answer_may_be_in_content(pair):
    assert pair({"role": "assistant", "content": "7"}).cheap.text == "7"
    use = {"type": "tool_use", "id": "a", "name": "weather", "input": {"city": "Oslo"}}
    cheap = pair({"content": [{"type": "text", "text": "7"}, use], "samples": [{"content": "8"}]}).cheap
    assert (cheap.text, cheap.samples[0].text) == ("7", "8")
    for recorded in (cheap, pair({"tool_calls": [use]}).cheap):
        assert json.loads(recorded.chat_tool_calls()[0]["function"]["arguments"]) == {"city": "Oslo"}
    assert not pair({"correct": True, "note": "graded twice"}).cheap.has_answer


@pytest.mark.parametrize(
    ("cheap", "named"),
    [
        ({"response": "7", "correct": True}, "cheap.response"),
        ({"Text": "7", "correct": True}, "cheap.Text"),
        ({"body": "7"}, "cheap.body"),
        ({"message": {"content": "7"}}, "cheap.message"),
        ({"text": "7", "samples": [{"output": "8"}]}, r"cheap.samples\[0\].output"),
        ({"content": {"total": 7}}, "cheap.content"),
        ({"text": "7", "usage": {"promptTokenCount": 9}}, "cheap.usage"),
        ({"text": "7", "usage": {"prompt_tokens": "9"}}, "cheap.usage.prompt_tokens"),
        ({"tool_calls": [{"tool": "weather"}]}, "cheap.tool_calls"),
    ],
)
def test_what_would_be_replayed_as_something_else_is_refused_by_name(pair, cheap, named):
    with pytest.raises(UserError, match=f"line 1: `{named}`"):
        pair(cheap)


def test_a_pair_recorded_from_messages_keeps_its_system_prompt_and_tools(pair):
    request = pair(said(7), system="Be brief.", tools=[{"name": "add", "input_schema": {}}]).request()
    assert (request["messages"][0]["content"], request["tools"][0]["function"]["name"]) == (
        "Be brief.",
        "add",
    )


@pytest.mark.parametrize(
    "line",
    [
        {"system": "four" * 896, "messages": QUESTION, "max_tokens": 50, "logged_at": 1},
        {"system": [{"type": "text", "text": "four" * 896}], "messages": QUESTION, "max_tokens": 50},
        {"instructions": "four" * 896, "input": QUESTION[0]["content"], "max_output_tokens": 50},
    ],
)
def test_estimate_counts_the_whole_prompt_in_any_dialect(saved, line):
    found = ask("estimate", saved(line))
    assert (found["input_tokens"], found["output_tokens"]) == (1000, 50)


def test_estimate_counts_tool_results(saved):
    turn = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "a", "content": "four" * 4996}],
    }
    assert ask("estimate", saved({"messages": [turn]}))["input_tokens"] == 5000


@pytest.mark.parametrize(
    "recorded",
    [
        {"usage": CACHED},
        {"strong": {"text": "7", "usage": CACHED}},
        {
            "usage": {
                "input_tokens": 1000,
                "input_tokens_details": {"cached_tokens": 900},
                "output_tokens": 50,
            }
        },
        {
            "usage": {
                "prompt_tokens": 1000,
                "prompt_tokens_details": {"cached_tokens": 900},
                "completion_tokens": 50,
            }
        },
    ],
)
def test_estimate_counts_cached_tokens_at_their_price(saved, recorded):
    arguments = ("estimate", saved({"messages": QUESTION, **recorded}), "--strong", "10/20/1")
    found = ask(*arguments)
    assert (found["input_tokens"], found["cache_share"]) == (1000, 0.9)
    assert found["strong_call_usd"] == pytest.approx((100 * 10 + 900 * 1 + 50 * 20) / 1e6)
    assert ask(*arguments, "--cache-share", 0)["strong_call_usd"] == pytest.approx(0.011)
