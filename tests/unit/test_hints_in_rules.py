"""Hints as a step of a fitted rule: who tries them, when the fit buys them, and how they are served."""

import json
from collections import Counter

import msgspec
import pytest

from bench.gateway import eventually
from bench.labelled_traffic import prose, with_hints
from serve_app.api.reserving import most_judge_usd, most_usd
from serve_app.api.routing import Route
from serve_app.cascade.flow import Result
from serve_app.cascade.planner.hint_rules import PLAN_THINKING_TOKENS
from serve_app.config.serve_file import load
from serve_app.core.call import HintChoice
from serve_app.core.rule import Logistic, Rule, Step, seat_of
from serve_app.core.standing import HintRecord, Trial
from serve_app.core.usage import Usage
from serve_app.learning.judging import Judge
from serve_app.learning.loop import first_standing
from serve_app.learning.side_runs import Comparison
from serve_app.ledger.shipper import flushed
from serve_app.reports.queries import stored_pairs
from tests.support.fake_stages import Cascade, Write, settings_of
from tests.support.in_process import in_process
from tests.support.pairs import write_config
from tests.support.provider import GOOD, HEDGE
from tests.unit.test_auto import arguments, labelled, report, send_pairs  # noqa: F401
from tests.unit.test_cli import ask, say

LONG = Usage(100, 1000)
OPENING, REFUSED = Write("The capital", "length", usage=Usage(100, 200)), Write(HEDGE, usage=LONG)
MUST_THINK = {"strong": {"quirks": {"thinks": True, "thinking_off": None}}}


def hinting(form="text", hinted_risk=0.1):
    """Finds every first answer too risky, and serves a hinted one up to a risk of a half."""
    seat, odds = seat_of(HintChoice(form, 0.2)), 5 if hinted_risk > 0.5 else -5
    return Rule(
        (
            Step("cheap", Logistic(), 0.1, {"cheap": Logistic()}),
            Step(seat, Logistic(), 0.5, {seat: Logistic(odds)}),
        )
    )


def tuned(rule):
    return {"learn": False, "risk": {"weights": {"format": 2, "steps": msgspec.to_builtins(rule.steps)}}}


@pytest.mark.parametrize(("models", "cap"), [({}, 200), (MUST_THINK, 200 + PLAN_THINKING_TOKENS)])
async def test_a_plan_is_never_the_answer_and_leaves_room_to_think(models, cap):
    plan = Write("Name the city.", usage=Usage(150, 20))
    cascade = Cascade([REFUSED, Write(usage=LONG)], plan, {"hint": {"form": "plan"}}, models)
    assert await cascade.ask() == ("shepherded", ["cheap", "hint", "retry"])
    assert (cascade.text, cascade.calls["cheap"][1].opening) == (GOOD, plan.text)
    assert (cascade.calls["strong"][0].hint_tokens, cascade.calls["strong"][0].output_cap) == (200, cap)
    assert cascade.receipt.baseline_usd == pytest.approx(0.0122, rel=0.005)


@pytest.mark.parametrize(
    ("rule", "fields", "expected"),
    [
        (hinting(), {}, ("shepherded", ["cheap", "hint", "retry"])),
        (hinting(hinted_risk=0.9), {}, ("large", ["cheap", "hint", "retry", "strong"])),
        (hinting(), {"n": 2}, ("large", ["cheap", "strong"])),
        (hinting("prefill"), {}, ("large", ["cheap", "strong"])),
        (Rule(hinting().steps[:1]), {}, ("large", ["cheap", "strong"])),
    ],
)
async def test_a_rule_buys_only_its_own_hint_and_weighs_the_answer(rule, fields, expected):
    kind = tuned(rule) | {"hint": {"when": "proactive"}}
    assert await Cascade(Write(usage=LONG), [OPENING, Write()], kind).ask(**fields) == expected


@pytest.mark.parametrize("seat", ["#whisper 0.2", "#text 2", "#text"])
def test_weights_with_a_hint_that_makes_no_sense_are_refused(seat):
    first, last = hinting().steps
    with pytest.raises(ValueError, match=r"risk\.weights\.steps"):
        settings_of(tuned(Rule((first, msgspec.structs.replace(last, seat=seat)))))


async def shadow(cheap, models=None, trial=None, hints=(), **kind):
    """The hints that a shadow bought, and what it found."""
    cascade = Cascade(cheap, [Write(usage=cheap[0].usage), OPENING], {"mode": "auto"} | kind, models)
    standing = first_standing(cascade.policy.settings)
    standing.trials += [Trial(trial)] if trial else []
    standing.hints = dict(hints)
    await cascade.ask({"standing": standing})
    served = cascade.situation
    judge = Judge(cascade.stages, cascade.policy.judge, served.request, served.random)
    comparison = Comparison(cascade.stages, served, cascade.receipt, judge)
    found = await comparison.findings(Result("large", served.drafts[0]))
    reserved = most_usd(Route(cascade.policy, None), served.request)
    assert cascade.receipt.cost_usd + found.spent_usd <= reserved + most_judge_usd(
        cascade.policy, served.request, 1000
    )
    return [seat_of(call.hint) for call in cascade.calls["strong"] if call.stage == "hint"], found


FAILED = HintRecord(tried=20, cost_usd=1)


@pytest.mark.parametrize(
    ("first", "facts", "tried"),
    [
        (REFUSED, {}, ["#text 0.2"]),
        (REFUSED, {"models": MUST_THINK}, ["#plan 0.2"]),
        (REFUSED, {"hints": {"#text 0.2": FAILED}}, ["#text 0.4"]),
        (REFUSED, {"hints": dict.fromkeys(["#text 0.2", "#text 0.4"], FAILED)}, ["#plan 0.2"]),
        (REFUSED, {"hints": dict.fromkeys(["#text 0.2", "#text 0.4", "#plan 0.2"], FAILED)}, []),
        (REFUSED, {"hint": {"enabled": False}}, []),
        (Write(HEDGE, usage=Usage(20_000, 400)), {}, []),
        (Write(usage=LONG), {}, []),
        (Write(usage=LONG), {"trial": hinting("plan"), "hints": {"#plan 0.2": FAILED}}, ["#plan 0.2"]),
    ],
)
async def test_a_shadow_tries_a_hint_only_on_a_refused_answer_and_while_it_could_pay(first, facts, tried):
    assert (await shadow([first, Write(usage=LONG)], **facts))[0] == tried


async def test_a_shadows_hint_is_paid_for_graded_and_exported():
    _, found = await shadow([REFUSED, Write(usage=LONG)], store_content=True)
    hinted = found.example.opinions["#text 0.2"]
    assert (hinted.cost_usd, hinted.loss, bool(hinted.features)) == (pytest.approx(0.0026 + 0.00122), 0, True)
    assert (found.spent_usd, found.receipt.was_rescued) == (pytest.approx(0.00122 + hinted.cost_usd), True)
    [hint] = json.loads(found.pair)["hints"]
    assert (hint["hint"], hint["text"], hint["loss"]) == (OPENING.text, GOOD, 0)
    assert (hint["hint_usage"]["completion_tokens"], hint["usage"]["completion_tokens"]) == (200, 1000)


def write(folder, pairs):
    (path := folder / "pairs.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(pairs))
    return path


def traffic(count, rescues, harms=0.0, form="text"):
    return with_hints(prose(count, 0, 0, seed=count), rescues, harms, 0, form)


@pytest.mark.parametrize(
    ("rescues", "harms", "form", "buys"),
    [(0.9, 0, "text", True), (0.9, 0, "plan", True), (0.6, 0.3, "text", False), (0.2, 0, "text", False)],
)
def test_mode_auto_buys_hints_only_where_they_pay_and_do_no_harm(tmp_path, rescues, harms, form, buys):
    pairs = write(tmp_path, traffic(900, rescues, harms, form))
    found = ask("replay", pairs, "--config", write_config(tmp_path), "--online")
    assert (found["state"], found["loss"]["mean"], "shepherded" in found["outcomes"]) == ("live", 0, buys)
    assert (found["last_third"]["cost_ratio"] < 0.45) == buys
    [tried] = [hint for hint in found["hints_tried"] if (hint["form"], hint["share"]) == (form, 0.2)]
    assert (tried["rescue_rate"], tried["loss"]["mean"], tried["is_served"]) == (
        pytest.approx(rescues + harms, abs=0.2),
        pytest.approx(harms, abs=0.2),
        buys,
    )


def tune(folder, pairs, **kinds):
    arguments = (write(folder, pairs), "--config", write_config(folder, kinds), "--out", folder / "out")
    return ask("tune", *arguments), arguments


def test_tune_buys_a_hint_and_replay_serves_it_at_the_cost_foretold(tmp_path):
    found, arguments = tune(tmp_path, traffic(400, 0.9), other={})
    assert (found["hint"]["form"], found["hint"]["rescue_rate"]) == ("text", pytest.approx(0.9, abs=0.05))
    replayed = ask("replay", arguments[0], "--config", tmp_path / "out/config.yaml")
    assert (replayed["cost_usd"], replayed["loss"]["mean"]) == (pytest.approx(found["cost_usd"]), 0)
    assert replayed["outcomes"]["shepherded"] > 150
    assert "for a 20% text hint" in say("tune", *arguments)
    other = load(tmp_path / "out/config.yaml").kinds["other"].hint
    assert (other.enabled, other.rescue_prior, other.expected_output_tokens) == (True, 0.5, None)


@pytest.mark.parametrize(
    ("harms", "is_tried", "buys"),
    [
        (0.3, lambda pair: True, False),
        (0, lambda pair: not pair.cheap.correct and pair.id % 2, True),
        (0, lambda pair: not pair.cheap.correct and pair.id % 12 == 0, False),
        (0, lambda pair: pair.cheap.correct, False),
    ],
    ids=["harmful", "tried on half", "tried on too few", "tried only on answers that passed"],
)
def test_tune_promises_only_what_the_hints_that_were_tried_can_show(tmp_path, harms, is_tried, buys):
    pairs = traffic(600, 0.9 - harms, harms)
    found, _ = tune(tmp_path, [p if is_tried(p) else msgspec.structs.replace(p, hints=[]) for p in pairs])
    assert (found["verdict"], bool(found["hint"])) == ("promised", buys)


def test_over_http_a_kind_proves_a_hint_serves_it_and_audits_it(labelled, tmp_path):  # noqa: F811
    args = arguments(labelled, max_loss=0.1, audit={"share": 0.1}, store_content=True)

    def outcomes(harms):
        receipts = send_pairs(gateway, labelled, traffic(20, 1 - harms, harms))
        return Counter(receipt["outcome"] for receipt in receipts)

    with in_process(args, tmp_path) as gateway:
        eventually(lambda: outcomes(0)["shepherded"], 90)
        assert report(gateway)["hints_tried"][0]["is_served"]
        eventually(lambda: outcomes(1)["large"] == 20, 90)
    kind = report(gateway)
    assert any("passed its limit" in change["reason"] for change in kind["changes"])
    assert kind["cost_usd"] == pytest.approx(labelled.billed_usd["default"])
    with flushed(gateway.settings.ledger) as store:
        hints = [
            hint for line in stored_pairs(store, "default") for hint in json.loads(line).get("hints", ())
        ]
    assert {hint["loss"] for hint in hints} >= {0, 1}
