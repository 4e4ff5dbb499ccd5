"""Several cheap models: who is asked, whose answer is served, and how a policy for them is found."""

import json
from random import Random

import msgspec
import pytest

from gates.base import Likeness
from serve_app.cascade.evidence import Evidence
from serve_app.cascade.flow import Result
from serve_app.config.serve_file import load
from serve_app.core.rule import Logistic, Opinion, Rule, Step, signs_of
from serve_app.core.standing import Example, Spend, Trial
from serve_app.learning.judging import Judge
from serve_app.learning.loop import first_standing
from serve_app.learning.rule_fitting import RuleFitter
from serve_app.learning.side_runs import Comparison
from tests.support.fake_stages import DOWN, Cascade, Write, settings_of
from tests.support.pairs import write_config, write_pairs
from tests.support.provider import HEDGE
from tests.unit.test_cli import ask, edit

POOL = ["cheap", "b", "c"]
SEVEN, EIGHT, NINE = (Write(f"The answer is {number}.") for number in (7, 8, 9))


def voting():
    """Serves an answer once another bears it out."""

    def risk(seat, asked):
        return {"bias": 2, "weights": {f"agrees {other}": -5 for other in asked if other != seat}}

    steps = [
        {"seat": asked[-1], "own": {}, "threshold": 0.1, "risks": {seat: risk(seat, asked) for seat in asked}}
        for asked in (POOL[:1], POOL[:2], POOL)
    ]
    return {"risk": {"weights": {"format": 2, "steps": steps}}}


def pool(first, second, third, models=None, **kind):
    kind = {"cheap": POOL, "hint": {"enabled": False}} | kind
    return Cascade(first, SEVEN, kind, models, others={"b": second, "c": third})


async def asked(cascade, facts=None, **fields):
    outcome, _ = await cascade.ask(facts, **fields)
    return outcome, cascade.receipt.served_by, [attempt.model for attempt in cascade.receipt.attempts]


@pytest.mark.parametrize(
    ("answers", "kind", "expected"),
    [
        ((SEVEN, EIGHT, NINE), {}, ("small", "cheap", ["cheap"])),
        ((Write(HEDGE), EIGHT, NINE), {}, ("small", "b", ["cheap", "b"])),
        ((DOWN, Write(""), NINE), {}, ("small", "c", POOL)),
        ((DOWN, DOWN, Write(HEDGE)), {}, ("large", "strong", [*POOL, "strong"])),
        ((SEVEN, SEVEN, NINE), voting(), ("small", "cheap", ["cheap", "b"])),
        ((EIGHT, SEVEN, SEVEN), voting(), ("small", "b", POOL)),
        ((SEVEN, EIGHT, SEVEN), voting(), ("small", "cheap", POOL)),
        ((DOWN, SEVEN, SEVEN), voting(), ("small", "b", POOL)),
        ((SEVEN, DOWN, DOWN), voting(), ("large", "strong", [*POOL, "strong"])),
        ((SEVEN, EIGHT, NINE), voting(), ("large", "strong", [*POOL, "strong"])),
    ],
)
async def test_models_are_asked_as_needed(answers, kind, expected):
    assert await asked(pool(*answers, **kind)) == expected


async def test_a_model_that_lacks_what_the_request_needs_is_skipped():
    short = {"quirks": {"context_tokens": 1}}
    assert await asked(pool(SEVEN, EIGHT, NINE, {"cheap": short})) == ("small", "b", ["b"])
    assert await asked(pool(SEVEN, EIGHT, NINE, dict.fromkeys(POOL, short))) == (
        "large",
        "strong",
        ["strong"],
    )


async def test_a_stream_passes_to_the_next_model_if_its_opening_is_refused():
    cascade = pool(Write(HEDGE), Write(), NINE)
    assert await asked(cascade, stream=True) == ("small", "b", ["cheap", "b"])
    assert cascade.streamed == [{"text": Write().text}]


async def test_they_are_asked_together_where_taking_turns_would_pass_the_time_budget():
    cascade = pool(SEVEN, EIGHT, NINE)
    await cascade.ask()
    slow = msgspec.structs.replace(cascade.receipt.attempts[0], duration_s=400)
    (evidence := Evidence()).observe(msgspec.structs.replace(cascade.receipt, attempts=(slow,)), 0)
    for budget_s, models in ((2000, ["cheap"]), (1000, POOL)):
        found = await asked(cascade, {"evidence": evidence}, hintgate={"escalate_budget_s": budget_s})
        assert found == ("small", "cheap", models)
    spent = await asked(pool(SEVEN, EIGHT, NINE, **voting()), hintgate={"escalate_budget_s": 0})
    assert spent == ("degraded", "c", POOL)


async def audit(cascade, draft):
    served = cascade.situation
    judge = Judge(cascade.stages, cascade.policy.judge, served.request, served.random)
    return await Comparison(cascade.stages, served, cascade.receipt, judge).findings(Result("small", draft))


async def test_an_audit_asks_the_rest_of_the_pool_and_pays_for_it():
    cascade = pool(SEVEN, DOWN, SEVEN, mode="auto", store_content=True)
    standing = first_standing(cascade.policy.settings)
    standing.state, standing.live = "live", standing.trials[0]
    await cascade.ask({"standing": standing})
    found = await audit(cascade, cascade.situation.asked["cheap"])
    assert [attempt.model for attempt in found.receipt.attempts] == ["strong", "b", "c"]
    assert found.spent_usd == pytest.approx(0.00044 + 0.000044)
    opinions = found.example.opinions
    assert (list(opinions), opinions["c"].likeness["cheap"].same) == (["cheap", "c"], True)
    assert all(opinion.features for opinion in opinions.values())
    assert [(s["model"], s["loss"]) for s in json.loads(found.pair)["cheap"]["samples"]] == [("c", 0)]


@pytest.mark.parametrize(("judge_usd", "is_partial"), [(1, False), (9999, True)])
async def test_once_verdicts_have_cost_enough_only_what_a_rule_would_serve_is_graded(judge_usd, is_partial):
    cascade = pool(SEVEN, EIGHT, NINE, mode="auto")
    standing = first_standing(cascade.policy.settings)
    standing.state, standing.live, standing.spend = (
        "live",
        Trial(),
        Spend(1, strong_usd=1, judge_usd=judge_usd),
    )
    await cascade.ask({"standing": standing})
    example = (await audit(cascade, cascade.situation.asked["cheap"])).example
    assert (example.was_judged, example.is_partial) == (not is_partial, is_partial)


async def test_an_exported_pair_leads_with_the_answer_that_feedback_will_label():
    cascade = pool(Write(HEDGE), SEVEN, NINE, store_content=True)
    await cascade.ask()
    cheap = json.loads((await audit(cascade, cascade.situation.asked["b"])).pair)["cheap"]
    assert [answer["model"] for answer in (cheap, *cheap["samples"])] == ["b", "cheap", "c"]


def random_opinions(random, seats):
    def likeness():
        return Likeness(random.choice((True, False, None)), random.random(), random.random())

    return {
        seat: Opinion(
            {"sign": random.gauss()} if random.random() < 0.8 else None,
            {earlier: likeness() for earlier in seats[:place]},
        )
        for place, seat in enumerate(seats)
    }


def test_fewer_opinions_never_raise_confidence():
    random, seats = Random(0), ["a", "b", "c", "d"]
    everything, served = random_opinions(random, seats), 0

    def model(seat, asked):
        names = signs_of(seat, asked, everything, dict.fromkeys(seats, 0))
        return Logistic(random.gauss(-2), {name: random.gauss() for name in names})

    for _ in range(500):
        steps = [
            Step(
                asked[-1], Logistic(0, {"sign": 1}), random.random() / 2, {s: model(s, asked) for s in asked}
            )
            for asked in (seats[:count] for count in range(1, 5))
        ]
        opinions = random_opinions(random, seats)
        fewer = {seat: opinion for seat, opinion in opinions.items() if random.random() < 0.6}
        never = Rule(tuple(msgspec.structs.replace(step, threshold=-1) for step in steps))
        with_all = never.follow(opinions, seats).risks
        assert all(risk >= with_all[s] - 1e-12 for s, risk in never.follow(fewer, seats).risks.items())
        if (ruling := Rule(tuple(steps)).follow(fewer, seats)).served:
            served += 1
            in_full = Rule(tuple(steps)).follow(opinions, seats)
            assert in_full.served
            assert len(in_full.asked) <= len(ruling.asked)
    assert served > 50


def test_the_fit_puts_the_cheapest_first_and_leaves_out_what_adds_nothing():
    random = Random(0)
    models = {"dear": (0.2, 0.02), "noise": (0.1, 0.9), "one": (0.01, 0.15), "two": (0.01, 0.15)}

    def example():
        wrong = {seat: random.random() < share for seat, (_, share) in models.items()}
        opinions = {
            seat: Opinion(
                {}, {s: Likeness(not (wrong[s] or wrong[seat])) for s in wrong}, usd, int(wrong[seat])
            )
            for seat, (usd, _) in models.items()
        }
        return Example(terms="", lineage=(), opinions=opinions, cheap_usd=0, strong_usd=1)

    choice = RuleFitter([example() for _ in range(600)], list(models)).cheapest(lambda loss: loss.worse <= 6)
    order = choice.rule.order(())
    assert (sorted(order[:2]), order[2:], choice.cut.cost_usd < 0.12 * 600) == (
        ["one", "two"],
        ["dear"],
        True,
    )


def test_weights_are_refused_for_another_pool():
    with pytest.raises(ValueError, match=r"tuned for `cheap: \[cheap, b, c\]`; tune again"):
        settings_of({"cheap": ["b", "cheap", "c"], **voting()}, b={}, c={})


def test_a_tuned_pool_serves_either_model_and_can_be_tuned_again(tmp_path):
    pairs = write_pairs(tmp_path / "pairs.jsonl", 400, others_wrong=0.2)
    tuned = tmp_path / "out/config.yaml"
    found = ask("tune", pairs, "--config", write_config(tmp_path), "--out", tuned.parent)
    replayed = ask("replay", pairs, "--config", tuned, "--rows", tmp_path / "rows")
    rows = msgspec.json.Decoder().decode_lines((tmp_path / "rows").read_bytes())
    assert {row["served_by"] for row in rows} == {"cheap", "other", "strong"}
    assert replayed["cost_usd"] == pytest.approx(found["cost_usd"], rel=0.25)
    ask("tune", pairs, "--config", tuned, "--out", tmp_path / "again", "--max-samples", 1)
    assert len(load(tmp_path / "again/config.yaml").kinds["default"].pool) == 1


def test_a_model_without_recordings_is_left_out_of_a_tuned_pool(tmp_path):
    config = write_config(tmp_path, {"default": {"cheap": ["other", "cheap"], "strong": "strong"}})
    pairs = edit(write_pairs(tmp_path / "pairs.jsonl", 60), lambda row: row["cheap"].pop("samples"))
    found = ask("tune", pairs, "--config", config, "--out", tmp_path / "out")
    assert ([step["model"] for step in found["steps"]], "`other` was left out" in found["notes"][0]) == (
        ["cheap"],
        True,
    )


def test_estimate_prices_each_model_of_a_pool_by_how_often_it_is_asked(tmp_path):
    config = write_config(tmp_path, {"default": {"cheap": ["other", "cheap"], "strong": "strong"}})
    found = ask("estimate", "--config", config, "--escalation-rate", 0.25, "--monthly-requests", 1)
    first, second, strong = 0.00058, 0.00144, 0.0144
    assert list(found["monthly_usd"].values())[1:3] == pytest.approx(
        [first / 2 + second / 4 + strong / 4, first + second / 2 + strong / 4]
    )
    even = ask("estimate", "--config", config, "--escalation-rate", found["break_even_escalation_rate"])
    assert even["monthly_usd"]["cascade"] == pytest.approx(even["monthly_usd"]["all_strong"])


@pytest.mark.parametrize(("second_usd", "opening"), [(1, "cheap"), (10, "strong")])
async def test_the_planner_counts_what_the_later_models_cost(second_usd, opening):
    models = {"b": {"price": {"input": second_usd / 4, "output": second_usd * 1.5}}}
    cascade, evidence = pool(Write(HEDGE), SEVEN, NINE, models), Evidence()
    for _ in range(30):
        await cascade.ask()
        evidence.observe(cascade.receipt, 0)
    assert (await cascade.ask({"evidence": evidence}))[1][0] == opening


def test_mode_auto_finds_a_policy_for_a_pool(tmp_path):
    config = write_config(tmp_path, {"default": {"cheap": ["cheap", "other"], "strong": "strong"}})
    found = ask("replay", write_pairs(tmp_path / "pairs.jsonl", 900), "--config", config, "--online")
    assert (found["state"], found["loss"]["mean"] <= 0.02) == ("live", True)
