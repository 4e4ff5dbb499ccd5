"""What is read from a conversation's history, and what the planner and the fitting make of it."""

import copy
from dataclasses import replace as changed
from random import Random

import pytest
from msgspec.structs import replace

from serve_app.cascade import planner
from serve_app.cascade.accounting import receipt_of
from serve_app.cascade.drafts import Draft
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.model_calls import call_for
from serve_app.cascade.planner import Plan, Situation
from serve_app.cascade.policy import policy_of
from serve_app.config.models import ModelSettings
from serve_app.core.answer import Completion
from serve_app.core.call import Reply
from serve_app.core.receipt import Attempt, Receipt, Turn
from serve_app.core.standing import Example
from serve_app.core.usage import Usage
from serve_app.dialects.authorship import MARK, mark_calls
from serve_app.dialects.chat import CHAT
from serve_app.dialects.messages import MESSAGES
from serve_app.dialects.reading import DIALECTS, read_request
from serve_app.learning.lineage import lineage, session_digest
from serve_app.learning.loop import first_standing
from serve_app.providers.fitting import fit
from serve_app.providers.model import Model
from tests.support.fake_stages import settings_of

POLICY = policy_of(settings_of({}), "default")
OPUS = Model("opus", ModelSettings(api="anthropic", model="claude-opus-5"))


def body_of(authors, opening="Go."):
    """A Messages conversation, with a turn for each `c`heap or `s`trong in `authors`."""
    turns = [{"role": "user", "content": [{"type": "text", "text": opening + " Mind this." * 500}]}]
    for number, author in enumerate(authors):
        call_id = f"toolu_{number}{MARK * (author == 'c')}"
        call = {"type": "tool_use", "id": call_id, "name": "read", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call_id, "content": "A line. " * 500}
        turns += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return {"max_tokens": 100, "messages": turns}


def situation_of(authors, session="one", opening="Go.", **facts):
    request = replace(read_request(MESSAGES, body_of(authors, opening)), session=session)
    return Situation(POLICY, request, Random(0), **facts)


def evidence_of(passes, turn):
    """Of 200 requests, which pass in this repeating pattern."""
    evidence, answer = Evidence(), Attempt("strong", "strong", 0, Usage(9000, 50), 0)
    for number in range(200):
        cheap = Attempt("cheap", "cheap", 0, Usage(9000, 50), 0)
        is_passed = passes[number % len(passes)]
        attempts = (cheap,) if is_passed else (replace(cheap, gate="tool_args"), answer)
        outcome, place = "small" if is_passed else "large", Turn(number % 30) if turn else None
        evidence.observe(Receipt("", "", "", None, outcome, attempts, 0, 0, False, None, "", turn=place), 0)
    return evidence


@pytest.mark.parametrize(
    ("dialect", "reply", "turns_of"),
    [
        (
            "chat",
            {
                "choices": [
                    {"message": {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "f"}}]}}
                ]
            },
            lambda reply: {
                "messages": [
                    (said := reply["choices"][0]["message"]),
                    {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"]},
                ]
            },
        ),
        (
            "responses",
            {"output": [{"type": "function_call", "call_id": "a", "name": "f"}]},
            lambda reply: {
                "input": [
                    (call := reply["output"][0]),
                    {"type": "function_call_output", "call_id": call["call_id"], "output": ""},
                ]
            },
        ),
        (
            "messages",
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "a", "name": "f", "input": {"id": "b"}}],
            },
            lambda reply: {
                "messages": [
                    reply,
                    {
                        "role": "user",
                        "content": [{"type": "tool_result", "tool_use_id": reply["content"][0]["id"]}],
                    },
                ]
            },
        ),
    ],
)
def test_a_mark_names_the_author_and_reaches_no_provider(dialect, reply, turns_of):
    mark_calls(dialect, [marked := copy.deepcopy(reply)] * 2)
    cheap, strong = (read_request(DIALECTS[dialect], turns_of(each)) for each in (marked, reply))
    assert [request.history[0].author for request in (cheap, strong)] == ["cheap", "strong"]
    assert cheap.body == strong.body


@pytest.mark.parametrize(
    ("authors", "asked", "sent"),
    [
        ("s" * 15, [30], [30]),
        ("s" * 12 + "ccc", [30], [30]),
        ("sss" + "c" * 12, [30], [4, 30]),
        ("sss" + "c" * 12, [], []),
        ("sss" + "c" * 12, [0, 2, 28, 30], [0, 2, 4, 30]),
        ("c" * 15, [30], [30]),
    ],
)
def test_a_breakpoint_is_added_only_where_the_cache_is_out_of_reach(authors, asked, sent):
    body, mark = body_of(authors), {"type": "ephemeral", "ttl": "1h"}
    for index in asked:
        body["messages"][index]["content"][-1]["cache_control"] = mark
    turns = fit(OPUS, call_for(read_request(MESSAGES, body), "strong", OPUS)).body["messages"]
    assert [n for n, turn in enumerate(turns) if turn["content"][-1].get("cache_control") == mark] == sent


def test_a_slight_gain_is_kept_but_not_worth_a_cold_start():
    evidence = evidence_of([True, *[False] * 4], turn=True)
    steps = [planner.opening(situation_of(past, evidence=evidence)).step for past in ("sc" * 12, "s" * 24)]
    assert steps == ["cheap", "strong"]
    assert planner.opening(situation_of("s" * 24, evidence=evidence_of([True], turn=True))).step == "cheap"


def test_conversations_and_one_off_requests_learn_apart():
    one_off = read_request(CHAT, {"messages": [{"role": "user", "content": "Why?"}]})
    of_turns, of_one_offs = (evidence_of([False], turn) for turn in (True, False))
    assert planner.opening(situation_of("", evidence=of_turns)).step == "strong"
    assert planner.opening(situation_of("", evidence=of_one_offs)).step == "cheap"
    assert planner.opening(Situation(POLICY, one_off, Random(0), of_turns)).step == "cheap"


@pytest.mark.parametrize(("session", "baseline_usd"), [(None, 0.0202), ("one", 0.0062)])
def test_a_history_is_priced_warm_only_if_it_was_sent_before(session, baseline_usd):
    situation = situation_of("sss", session, plans=[Plan("cheap")])
    reply = Reply(Completion("messages", {}, ()), None, Usage(10_000, 20), 0)
    draft = Draft(POLICY.cheap, call_for(situation.request, "cheap", POLICY.cheap), reply, reply.completion)
    situation.drafts.append(draft)
    assert receipt_of(situation, "small", draft, "", "").baseline_usd == pytest.approx(baseline_usd, rel=0.05)


def is_audited(situation):
    standing = replace(first_standing(POLICY.settings), share=0.3)
    return planner.is_to_be_compared(changed(situation, standing=standing, plans=[Plan("cheap")]), "small")


def test_a_conversation_is_audited_whole_or_not_at_all():
    draws = [{is_audited(situation_of("c" * turn, str(n))) for turn in (0, 1, 7)} for n in range(100)]
    assert all(len(turns) == 1 for turns in draws)
    assert 15 < draws.count({True}) < 45


def test_a_session_that_never_changes_gets_its_share_of_audits():
    assert 15 < sum(is_audited(situation_of("", opening=f"Task {n}.")) for n in range(100)) < 45
    assert 15 < sum(is_audited(situation_of("", at=3600 * hour)) for hour in range(100)) < 45


def test_a_compacted_session_and_a_repeated_prompt_are_no_new_evidence():
    seen, repeats = set(), []
    for session, opening in [("a", "Go."), ("a", "A summary."), ("b", "Go."), ("c", "Another task.")]:
        request = situation_of("", session, opening).request
        digests = {"lineage": lineage(request, ""), "session": session_digest(request, "")}
        (example := Example(terms="", cheap_usd=0, strong_usd=0, **digests)).note_if_repeat(seen)
        repeats.append(example.is_repeat)
    assert repeats == [False, True, True, False]
