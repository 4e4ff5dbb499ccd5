"""The cascade's rules, in process."""

import asyncio

import pytest

from gates.base import Answer
from gates.running.chain import Judgement
from serve_app.api.gate_watch import WatchedGates
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.policy import policy_of
from serve_app.cascade.stages import StageLostError
from serve_app.core.answer import Completion, Progress
from serve_app.core.call import Call, Reply
from serve_app.core.standing import Spend, Standing, Trial
from serve_app.core.usage import Usage
from serve_app.providers.failures import TIMED_OUT
from tests.support.client import WEATHER, json_schema
from tests.support.fake_stages import DOWN, LOCKED_OUT, Cascade, Write, lost, settings_of
from tests.support.provider import GOOD, HEDGE

HINTED = {"hint": {"expected_output_tokens": 2000, "rescue_prior": 0.7}}
NO_HINTS = {"hint": {"enabled": False}}
PREFILLS = {"cheap": {"quirks": {"prefill": True}}}
OPENING = Write("The capital of ", "length", usage=Usage(100, 400))


async def test_a_strong_answer_that_fails_is_served_and_marked():
    cascade = Cascade(Write(""), Write(HEDGE))
    assert await cascade.ask() == ("large", ["cheap", "strong"])
    assert (cascade.text, cascade.receipt.attempts[1].gate) == (HEDGE, "empty_or_hedged")


@pytest.mark.parametrize("continuation", ["", "The capital of", " " + HEDGE])
async def test_a_prefilled_hint_that_is_not_continued_is_no_answer(continuation):
    cascade = Cascade([Write(HEDGE), Write(continuation)], [OPENING, Write()], HINTED, PREFILLS)
    assert await cascade.ask() == ("large", ["cheap", "hint", "retry", "strong"])
    assert (cascade.text, cascade.receipt.attempts[2].gate) == (GOOD, "empty_or_hedged")


@pytest.mark.parametrize(("thinks", "outcome"), [(False, "large"), (True, "shepherded")])
async def test_a_whole_hint_is_large_only_if_the_full_call_would_not_have_thought(thinks, outcome):
    cascade = Cascade(Write(HEDGE), Write(), HINTED, {"strong": {"quirks": {"thinks": thinks}}})
    assert await cascade.ask() == (outcome, ["cheap", "hint"])


async def test_a_hint_spent_on_reasoning_is_paid_for_and_not_retried():
    cascade = Cascade(Write(HEDGE), [Write("", "length", usage=Usage(100, 400)), Write()], HINTED)
    assert await cascade.ask() == ("large", ["cheap", "hint", "strong"])
    hint = cascade.receipt.attempts[1]
    assert (hint.cost_usd, hint.gate) == (0.005, "empty_or_hedged")


@pytest.mark.parametrize(
    ("kind", "cheap", "fields", "why"),
    [
        ({}, Write(HEDGE, usage=Usage(20_000, 60)), {}, "hint and retry cost"),
        (HINTED, Write(HEDGE), {"tools": [WEATHER]}, "tool call"),
        (HINTED, Write(HEDGE), {"n": 2}, "several choices"),
        (HINTED, Write(HEDGE), {"max_tokens": 20}, "too short"),
        (HINTED | {"degrade": "never", "escalate_budget_s": 0}, Write(HEDGE), {}, "too little time"),
        (HINTED, DOWN, {}, "no whole, judged answer"),
    ],
)
async def test_no_hint_is_bought_where_it_cannot_pay(kind, cheap, fields, why):
    cascade = Cascade(cheap, kind=kind)
    assert await cascade.ask(**fields) == ("large", ["cheap", "strong"])
    assert why in cascade.receipt.hint_decision


async def test_no_hint_is_bought_from_a_model_that_cannot_stop_thinking():
    models = {"strong": {"quirks": {"thinks": True, "thinking_off": None}}}
    assert await Cascade(Write(HEDGE), None, HINTED, models).ask() == ("large", ["cheap", "strong"])


@pytest.mark.parametrize(("cached", "second"), [(0, "strong"), (59_900, "hint")])
async def test_a_warm_prefix_makes_a_hint_pay(cached, second):
    _, stages = await Cascade(Write(HEDGE, usage=Usage(60_000, 50, cached)), kind=HINTED).ask()
    assert stages[1] == second


async def test_the_methods_two_hint_shapes():
    prices = {"cheap": {"price": {"input": 1, "output": 5}}, "strong": {"price": {"input": 5, "output": 25}}}
    sure, long = {"hint": {"rescue_prior": 1}}, Usage(1500, 2500)
    strong = [Write("The", "length", usage=Usage(1500, 500)), Write(usage=long)]
    cascade = Cascade(Write(HEDGE, usage=long), strong, sure, prices)
    await cascade.ask()
    _, hint, _, full = cascade.receipt.attempts
    assert (cascade.calls["strong"][0].output_cap, round(hint.cost_usd / full.cost_usd, 2)) == (500, 0.29)
    # Here a hint is 93% of the full price, and not even a sure rescue pays.
    cascade = Cascade(Write(HEDGE, usage=Usage(20_000, 400)), None, sure, prices)
    assert await cascade.ask() == ("large", ["cheap", "strong"])


@pytest.mark.parametrize(
    ("kind", "facts", "fields"),
    [
        ({"mode": "strong"}, {}, {}),
        ({"mode": "shadow"}, {}, {}),
        ({}, {"is_switched_off": True}, {}),
        ({"stream": "pin"}, {}, {"stream": True, "hintgate": {"force_strong": True}}),
        ({}, {"gates_are_up": False}, {}),
    ],
)
async def test_a_forced_request_never_touches_the_cheap_model(kind, facts, fields):
    assert await Cascade(strong=DOWN, kind=kind).ask(facts, **fields) == ("failed", ["strong"] * 3)


async def test_a_forced_answer_waits_for_the_gates_only_if_they_could_repair_it():
    async def never(*_):
        pytest.fail("a stage was asked")

    assert await Cascade(kind={"mode": "strong"}, gates=never, bucketer=never).ask() == ("large", ["strong"])
    cascade = Cascade(strong=Write('```json\n{"a": 1}\n```'), kind={"mode": "strong"})
    await cascade.ask(response_format={"type": "json_object"})
    assert cascade.text == '{"a": 1}'


async def test_a_spent_budget_degrades():
    assert await Cascade(Write(HEDGE)).ask(hintgate={"escalate_budget_s": 0}) == ("degraded", ["cheap"])


async def test_the_strong_model_is_retried_only_when_nothing_else_can_answer():
    assert await Cascade(Write(HEDGE), DOWN).ask() == ("degraded", ["cheap", "strong"])
    assert await Cascade(Write(""), [DOWN, Write()]).ask() == ("large", ["cheap", "strong", "strong"])


@pytest.mark.parametrize(
    ("first", "retry"),
    [(Write("Paris is", "length"), Write("")), (Write(HEDGE), Write("Paris is", "length"))],
)
async def test_the_best_refused_answer_is_the_last_resort(first, retry):
    cascade = Cascade([first, retry], [OPENING, DOWN], HINTED)
    assert await cascade.ask() == ("degraded", ["cheap", "hint", "retry", "strong"])
    assert cascade.text == "Paris is"


async def test_a_cheap_model_that_the_planner_passed_over_stands_in_for_the_strong_one():
    proactive = {"hint": HINTED["hint"] | {"when": "proactive"}}
    assert await Cascade(Write(), DOWN, proactive).ask() == ("small", ["hint", "strong", "cheap"])
    assert await Cascade(DOWN, DOWN, proactive).ask() == ("failed", ["hint", "strong", "cheap"])


@pytest.mark.parametrize(
    ("kind", "cheap", "fields"),
    [
        ({}, Write("", calls=[("weather", "{}")]), {"tools": [WEATHER]}),
        ({}, Write("{}"), {"response_format": json_schema({"required": ["a"]}, strict=True)}),
        # The first gate to refuse is a lenient one; `rules` must still be heard.
        (
            {"gates": [{"rules": {"require": ["total == 0"]}}]},
            Write('{"total": 1}'),
            {"response_format": json_schema({"required": ["a"]})},
        ),
        ({"degrade": "never"}, Write(HEDGE), {}),
    ],
)
async def test_an_answer_that_a_program_would_act_on_is_never_degraded(kind, cheap, fields):
    assert (await Cascade(cheap, None, kind).ask(hintgate={"escalate_budget_s": 0}, **fields))[0] == "large"
    assert (await Cascade(cheap, LOCKED_OUT, kind).ask(**fields))[0] == "failed"
    assert (await Cascade(cheap, LOCKED_OUT, kind | {"degrade": "always"}).ask(**fields))[0] == "degraded"


@pytest.mark.parametrize(("rounds", "stage"), [(1, "cheap"), (2, "strong")])
async def test_a_long_tool_chain_goes_to_the_strong_model(rounds, stage):
    call = {"id": "a", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    one_round = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Rain"},
    ]
    messages = [{"role": "user", "content": "Well?"}, *one_round * rounds]
    assert (await Cascade(kind={"max_tool_rounds": 1}).ask(messages=messages, tools=[WEATHER]))[1] == [stage]


async def test_no_tool_call_is_streamed_ungated():
    broken = Write(GOOD, calls=[("weather", "{")])
    cascade = Cascade(broken, Write("Strong."), NO_HINTS)
    assert await cascade.ask(stream=True, tools=[WEATHER], tool_choice="none") == (
        "large",
        ["cheap", "strong"],
    )
    assert cascade.streamed == [{"text": "Strong."}]
    # With no tools on offer the text is live, and a call out of the blue ends the stream in an error.
    cascade = Cascade(broken)
    assert (await cascade.ask(stream=True), cascade.streamed) == (("failed", ["cheap"]), [{"text": GOOD}])


@pytest.mark.parametrize("kind", [{}, {"learn": False}])
@pytest.mark.parametrize("stages", [{}, {"bucketer": lost}])
async def test_a_ruling_of_the_audits_always_holds(kind, stages):
    evidence = Evidence(requests=100)
    for _ in range(30):
        evidence.observe_audit("small", agreed=False, at=0)
    cascade = Cascade(None, LOCKED_OUT, NO_HINTS | kind | {"audit": {"max_disagreement": 0.2}}, **stages)
    assert await cascade.ask({"evidence": evidence}) == ("failed", ["strong"])


async def test_a_kind_that_routes_on_the_prompt_goes_strong_without_a_score():
    assert await Cascade(kind={"bucketer": {"strong_above": 1}}).ask() == ("small", ["cheap"])
    assert await Cascade(kind={"bucketer": {"strong_above": 1}}, bucketer=lost).ask() == ("large", ["strong"])


async def test_gates_that_were_found_missing_are_down_until_they_answer_a_probe():
    is_back = asyncio.Event()

    async def gates(case):
        return [Judgement()] if is_back.is_set() else await lost()

    watched = WatchedGates(gates)
    with pytest.raises(StageLostError):
        await watched(None)
    await asyncio.sleep(0)
    assert not watched.are_up
    is_back.set()
    async with asyncio.timeout(30):
        while not watched.are_up:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def test_naming_a_cheap_model_saves_nothing():
    cascade = Cascade()
    assert await cascade.ask({"named_model": cascade.models["cheap"]}) == ("pinned", ["pinned"])
    assert cascade.receipt.baseline_usd == cascade.receipt.cost_usd > 0


@pytest.mark.parametrize("was_sent", [False, True])
async def test_a_cancelled_call_is_billed_only_if_it_was_sent(was_sent):
    async def cancelled(call, on_progress, on_sent):
        if was_sent:
            on_sent()
        raise asyncio.CancelledError

    cascade = Cascade(cancelled)
    assert await cascade.ask() == ("cancelled", ["cheap"])
    assert (cascade.receipt.cost_usd > 0, cascade.receipt.estimated) == (was_sent, was_sent)


@pytest.mark.parametrize(
    ("thinks", "cap", "duration_s", "seen_tokens", "expected"),
    [
        (False, None, 1, 0, 500),
        (False, None, 300, 0, 18_000),
        (False, 4000, 300, 0, 4000),
        (False, None, 300, 70, 70),
        (True, None, 100, 70, 6000),
    ],
)
def test_a_call_cut_short_is_estimated_from_the_time_the_cap_and_the_text_seen(
    thinks, cap, duration_s, seen_tokens, expected
):
    model = Cascade(models={"strong": {"quirks": {"thinks": thinks}}}).models["strong"]
    call = Call(
        stage="strong", model="", settings="", dialect="chat", body={}, size=0, input_tokens=9, output_cap=cap
    )
    assert model.failed(TIMED_OUT, call, duration_s, None, seen_tokens).usage == Usage(9, expected)


@pytest.mark.parametrize(
    ("kind", "cheap", "counts"),
    [
        ({}, {"params": {"reasoning_effort": "none"}}, False),
        ({}, {"base_url": "http://127.0.0.1:1/v1"}, False),
        ({}, {"model": "another"}, False),
        ({"schema": {"required": ["a"]}}, {}, False),
        ({"audit": {"field": "total"}}, {}, False),
        ({"audit": {"share": 0.5}}, {"timeout_s": 9, "price": {"input": 1, "output": 1}}, True),
    ],
)
def test_old_evidence_counts_only_while_answers_and_checks_are_the_same(kind, cheap, counts):
    before, after = (policy_of(s, "default") for s in (settings_of({}), settings_of(kind, cheap=cheap)))
    assert (before.fingerprint == after.fingerprint) == counts


async def test_a_request_outside_the_sample_asks_the_bucketer_only_if_a_choice_hangs_on_it():
    cascade = Cascade(Write(HEDGE))
    await cascade.ask({"is_bucket_sampled": False})
    assert cascade.receipt.bucket is None
    cascade = Cascade(kind={"bucketer": {"strong_above": 1}})
    await cascade.ask({"is_bucket_sampled": False})
    assert cascade.receipt.bucket is not None


@pytest.mark.parametrize(("after", "outcome"), [(GOOD, "small"), (HEDGE, "large"), ("", "large")])
async def test_a_live_stream_is_judged_on_what_follows_its_thinking(after, outcome):
    async def thinks_first(call, on_progress, on_sent):
        pieces = ["<think>" + "Let me see. " * 20, "</think>", after]
        for piece in pieces:
            await on_progress(Progress([{"text": piece}], piece, True, False, 1, None))
        return Reply(Completion("chat", {}, (Answer("".join(pieces)),)), None, Usage(), 0)

    cascade = Cascade(thinks_first, kind=NO_HINTS)
    assert (await cascade.ask(stream=True))[0] == outcome
    assert ("<think>" in str(cascade.streamed)) == (outcome == "small")


@pytest.mark.parametrize(("cut_short", "outcome"), [(0, "degraded"), (100, "large")])
async def test_a_proven_kind_buffers_its_streams_if_its_answers_are_often_cut_short(cut_short, outcome):
    cascade = Cascade(Write(finish="length"), kind={"mode": "auto"})
    spend = Spend(examples=1000, cut_short=cut_short)
    standing = Standing(
        max_loss=0.02, state="live", reason="", live=Trial(), spend=spend, fit_after=0, share=0
    )
    assert (await cascade.ask({"standing": standing}, stream=True))[0] == outcome
