"""Shadow, audit, export, report and the kill switch."""

import asyncio
import json
import re
from itertools import count

import pytest

from bench.gateway import KEY, eventually
from bench.labelled_traffic import prose, send
from serve_app.config.serve_file import DEPLOYMENTS
from tests.support.load import load
from tests.support.provider import HANG, HEDGE, Say

CONFIG = ("--config", "config.yaml")


def side_run(rows, reply):
    return rows("SELECT * FROM side_runs WHERE id = :id", id=reply.receipt["request_id"])[0]


def judging(answer, loses):
    """A strong model that, as the judge, prefers its own answer to `loses` and to half of itself."""

    def step(body):
        if "response_format" not in body:
            return Say(answer)
        first, second = re.findall(r"-answer-\w+>\n(.*)\n</", body["messages"][-1]["content"])
        other = second if first == answer else first
        wins = other == loses or answer.startswith(other)
        return Say(json.dumps({"better": ("first" if first == answer else "second") if wins else "neither"}))

    return step


def test_a_shadow_serves_the_strong_answer_and_records_what_would_have_been(ask, gateway, provider, rows):
    strong = judging("The answer is 7.", loses="It is 8.")
    scripts = [provider.script(Say(cheap), strong) for cheap in ("It is 7.", "It is 8.", HEDGE)]
    replies = [ask(script, "shadow", stream=True) for script in scripts]
    assert {(reply.outcome, reply.text, reply.receipt["cost_usd"]) for reply in replies} == {
        ("large", "The answer is 7.", 0.00044)
    }
    found = [side_run(rows, reply) for reply in replies]
    assert [(row["outcome"], row["agreed"]) for row in found] == [
        ("small", True),
        ("small", False),
        ("large", None),
    ]
    assert [row["loss"] for row in found] == [0, 1, 0]
    # The answer and, where the two differ, a verdict and a control in both orders.
    assert [len(script.strong) for script in scripts] == [1, 5, 1]

    kind = json.loads(gateway.hintgate("report", *CONFIG, "--json"))["kinds"]["shadow"]
    assert [kind[f"{part}_usd"] for part in ("served", "shadow", "judge", "cost")] == [
        0.00132,
        0.000132,
        0.00176,
        0.003212,
    ]
    assert kind["shadow"]["gate_reasons"] == {"empty_or_hedged: opens with a hedge": 1}
    assert (kind["shadow"]["would_cost_usd"], kind["disagreement"]["rate"]) == (0.000572, 0.5)

    gateway.hintgate("export", *CONFIG, "--kind", "shadow", "--out", "pairs.jsonl")
    replayed = json.loads(gateway.hintgate("replay", "pairs.jsonl", *CONFIG, "--kind", "shadow", "--json"))
    assert (replayed["outcomes"], replayed["cost_usd"]) == ({"small": 2, "large": 1}, 0.000572)


@pytest.mark.long
def test_a_shadow_never_delays_the_reply_and_is_bounded(deploy, provider):
    kinds = {"default": {"cheap": "cheap", "strong": "strong", "mode": "shadow"}}
    script = provider.script(Say(delay_s=5))
    with deploy(kinds=kinds, limits={"side_runs": 2}) as ask:
        assert {ask(script).outcome for _ in range(5)} == {"large"}
        assert not any(call.finished for call in script.cheap)
    # The Router waited for both before it stopped.
    assert [call.finished for call in script.cheap] == [True, True]


def test_an_audit_finds_the_errors_that_gates_miss(ask, gateway, provider, rows):
    answers = [
        '{"total": 5}',
        '{"total": 5.0}',
        '{"total": 6}',
        "Six is a lovely number, and so are all of its friends.",
        HEDGE,
    ]
    replies = [
        ask(provider.script(Say(text), judging('{"total": 5}', loses=answers[2])), "audited")
        for text in answers
    ]
    assert [side_run(rows, reply)["agreed"] for reply in replies] == [True, True, False, None, None]
    rows("SELECT '{}' AS receipt FROM examples WHERE kind = 'audited' AND number = 5")
    report = json.loads(gateway.hintgate("report", *CONFIG, "--json", "--html", "report.html"))
    kind = report["kinds"]["audited"]
    low, high = kind["disagreement"]["interval"]
    assert (kind["disagreement"]["of"], round(low, 2), round(high, 2)) == (3, 0.06, 0.79)
    assert (kind["audit_usd"], kind["not_comparable"], kind["correctness_checked"]) == (0.00176, 1, True)
    assert len(gateway.hintgate("export", *CONFIG, "--kind", "audited").splitlines()) == 5
    for shown in ((gateway.folder / "report.html").read_text(), gateway.hintgate("report", *CONFIG)):
        assert re.search(r"20\.0% \(.* of 5\); the limit is 2\.0%", shown)


def test_the_kill_switch_acts_with_no_restart_and_no_failed_request(ask, gateway, provider):
    def processes():
        return [
            replica["pid"]
            for name in DEPLOYMENTS
            for replica in gateway.status()["deployments"][name]["replicas"]
        ]

    def flip(*arguments):
        gateway.hintgate("force-strong", *arguments, "--address", gateway.ray_url)

    script, before = provider.script(Say(delay_s=0.05), Say(delay_s=0.05)), processes()
    with load(gateway.url, lambda: {"model": "auto/switched", "messages": script.messages}, 4) as outcomes:
        flip("switched")
        eventually(lambda: ask(script, "switched").outcome == "large", 5)
        assert ask(script).outcome == "small"
        flip("*")
        eventually(lambda: ask(script).outcome == "large", 5)
        shadowed = provider.script(HANG)
        assert ask(shadowed, "private_shadow").receipt["plan"] == "forced by the kill switch"
        flip("*", "--off")
        eventually(lambda: ask(script, "switched").outcome == "small", 5)
    assert ({outcome.status for outcome in outcomes}, processes(), shadowed.cheap) == ({200}, before, [])


def test_auto_fits_a_rule_in_a_ray_task_and_goes_live_on_it(gateway, labelled):
    """Worse answers are the short ones, so trusting the gates fails and only a fitted rule can pass."""

    def served_by(seed):
        pairs = prose(40, 0.4, 0, seed)
        for pair in pairs:
            pair.cheap.text = pair.cheap.text[: None if pair.cheap.correct else 120]
        receipts = asyncio.run(send(gateway.url, KEY, labelled.requests("learning", pairs)))
        return {
            (pair.cheap.correct, receipt["served_by"]) for pair, receipt in zip(pairs, receipts, strict=True)
        }

    seeds = count()
    eventually(lambda: served_by(next(seeds)) >= {(True, "labelled-cheap"), (False, "labelled-strong")}, 180)
    served_by(next(seeds))
    kind = json.loads(gateway.hintgate("report", *CONFIG, "--json"))["kinds"]["learning"]
    assert [change["state"] for change in kind["changes"]] == ["proving", "live"]
    assert kind["gate_reasons"]["risk: too risky"] > 0
