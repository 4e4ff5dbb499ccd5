"""Shadow, audit, export, report and the kill switch."""

import json

from bench.gateway import eventually
from serve_app.config.serve_file import DEPLOYMENTS
from tests.support.load import load
from tests.support.provider import HANG, HEDGE, Say

CONFIG = ("--config", "config.yaml")


def side_run(rows, reply):
    return rows("SELECT * FROM side_runs WHERE id = :id", id=reply.receipt["request_id"])[0]


def test_a_shadow_serves_the_strong_answer_and_records_what_would_have_been(ask, gateway, provider, rows):
    scripts = [
        provider.script(Say(cheap), Say("The answer is 7.")) for cheap in ("It is 7.", "It is 8.", HEDGE)
    ]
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
    assert [len(script.strong) for script in scripts] == [1, 1, 1]

    kind = json.loads(gateway.hintgate("report", *CONFIG, "--json"))["kinds"]["shadow"]
    assert (kind["served_usd"], kind["shadow_usd"], kind["cost_usd"]) == (0.00132, 0.000132, 0.001452)
    assert kind["shadow"]["gate_reasons"] == {"empty_or_hedged: opens with a hedge": 1}
    assert (kind["shadow"]["would_cost_usd"], kind["disagreement"]["rate"]) == (0.000572, 0.5)

    gateway.hintgate("export", *CONFIG, "--kind", "shadow", "--out", "pairs.jsonl")
    replayed = json.loads(gateway.hintgate("replay", "pairs.jsonl", *CONFIG, "--kind", "shadow", "--json"))
    assert (replayed["outcomes"], replayed["cost_usd"], replayed["graded_by"]) == (
        {"small": 2, "large": 1},
        0.000572,
        "agreement",
    )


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
    replies = [ask(provider.script(Say(text), Say('{"total": 5}')), "audited") for text in answers]
    assert [side_run(rows, reply)["agreed"] for reply in replies] == [True, True, False, None, None]
    report = json.loads(gateway.hintgate("report", *CONFIG, "--json", "--html", "report.html"))
    kind = report["kinds"]["audited"]
    low, high = kind["disagreement"]["interval"]
    assert (kind["disagreement"]["of"], round(low, 2), round(high, 2)) == (3, 0.06, 0.79)
    assert (kind["audit_usd"], kind["not_comparable"], kind["correctness_checked"]) == (0.00176, 1, True)
    assert len(gateway.hintgate("export", *CONFIG, "--kind", "audited").splitlines()) == 5
    assert "Gates missed" in (gateway.folder / "report.html").read_text()
    assert "disagree with the strong model: 33.3%" in gateway.hintgate("report", *CONFIG)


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
