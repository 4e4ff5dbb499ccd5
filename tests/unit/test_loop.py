"""The loop of `mode: auto`, on made-up examples and by `replay --online`."""

from random import Random

import msgspec
import pytest

from bench.labelled_traffic import prose
from serve_app.config.kinds import KindSettings
from serve_app.core.loss import Loss
from serve_app.core.rule import Opinion
from serve_app.core.standing import Example, Fit, Showing, Trial
from serve_app.learning.loop import Loop, first_standing
from serve_app.learning.rule_fitting import fit_rule
from tests.support.pairs import write_config
from tests.unit.test_cli import ask, say


class Traffic:
    """A judge's call costs as much as a strong answer, and a cheap answer a tenth."""

    def __init__(self, **kind):
        self.kind = KindSettings(cheap="cheap", strong="strong", **kind)
        self.loop = Loop(first_standing(self.kind), self.kind)
        self.standing, self.random, self.examples = self.loop.standing, Random(0), []

    states = property(lambda self: [change.state for change in self.loop.changes])

    def serve(self, requests, worse, better=0.0, sign=0.0, **fields):
        """The mean cost and loss. A worse answer shows a `sign` of it."""
        cost = lost = 0
        for _ in range(requests):
            loss = self.random.choices((1, -1, 0), (worse, better, 1 - worse - better))[0]
            features = {"sign": self.random.random() + sign * (loss == 1)}
            is_live, live = self.standing.state == "live", self.standing.live
            serves = not live or bool(live.rule.follow({"cheap": Opinion(features)}, ["cheap"]).served)
            cost += 0.1 * is_live + (not (is_live and serves))
            lost += loss * (is_live and serves)
            if self.random.random() < self.standing.share:
                cost += 1 + abs(loss) + (serves if is_live else 0.1)
                known = {"loss": loss, "control": True, "was_judged": True, "was_served": serves} | fields
                example = Example(
                    terms="",
                    lineage=(),
                    cheap_usd=0.1,
                    strong_usd=1,
                    judge_usd=1 + abs(loss),
                    opinions={"cheap": Opinion(features, {}, 0.1, known["loss"])},
                    **known,
                )
                self.examples += [example] * self.loop.observe(example)
                if count := self.loop.examples_to_fit():
                    self.loop.adopt(fit_rule(self.examples[-count:], ["cheap"], self.kind.max_loss))
        return cost / requests, lost / requests


def test_a_kind_that_cannot_pay_soon_rests_and_wakes_when_it_could():
    traffic = Traffic()
    assert traffic.serve(4000, worse=0.4) == (pytest.approx(1.05, abs=0.05), 0)
    assert traffic.serve(2000, worse=0.4)[0] <= 1.03
    traffic.serve(60_000, worse=0)
    assert traffic.states == ["resting", "proving", "live"]


def test_a_level_kind_goes_live_and_steps_back_when_it_slips():
    traffic = Traffic()
    traffic.serve(4000, 0.03, 0.03)
    assert traffic.serve(2000, 0.03, 0.03)[0] <= 0.2
    traffic.serve(1500, worse=0.4)
    back = traffic.loop.changes[traffic.states.index("proving")]
    assert (traffic.states[0], "passed its limit" in back.reason) == ("live", True)


def test_a_kind_that_keeps_stepping_back_runs_out_of_proofs_at_full_pace():
    traffic = Traffic()
    traffic.standing.hurried = 3500
    traffic.serve(1000, 0.05, 0.05)
    assert (traffic.standing.is_at_full_pace, traffic.standing.examples < 350) == (False, True)
    traffic.serve(5000, 0.05, 0.05)
    assert traffic.standing.hurried < 3500


def test_shadows_that_end_after_a_rule_goes_live_are_not_held_against_it():
    traffic = Traffic()
    traffic.serve(3000, worse=0.4, sign=1)
    for _ in range(40):
        traffic.standing.share = 1
        traffic.serve(1, worse=0.4, sign=1, was_served=True, is_shadow=True)
    assert set(traffic.states) == {"live"}


def test_a_rule_is_fitted_where_wrong_answers_show():
    traffic = Traffic()
    traffic.serve(2000, worse=0.3, sign=1)
    cost, loss = traffic.serve(2000, worse=0.3, sign=1)
    assert (bool(traffic.standing.live.rule.steps), cost < 0.55, loss <= 0.02) == (True, True, True)


@pytest.mark.parametrize("judge", [{"loss": 0, "control": False}, {"loss": None, "control": None}])
def test_a_failing_judge_leaves_a_kind_unmeasured_until_it_recovers(judge):
    traffic = Traffic()
    assert traffic.serve(6000, worse=0, **judge)[0] < 1.03
    assert (traffic.states, traffic.standing.is_unmeasured, traffic.standing.loss.count) == (
        ["resting"],
        True,
        0,
    )
    traffic.serve(6000, worse=0)
    assert traffic.states == ["resting", "proving", "live"]
    traffic.serve(2000, worse=0, **judge)
    assert traffic.standing.state == "resting"


def test_a_fit_that_ends_after_the_judge_has_failed_is_dropped():
    traffic = Traffic()
    traffic.serve(99, worse=0)
    traffic.serve(500, worse=0, control=False)
    traffic.loop.adopt(Fit([Trial(fitted=Showing(Loss(same=99), 10, 99))], 0.9))
    assert (traffic.standing.state, traffic.standing.share < 0.1) == ("resting", True)


def live_kind():
    traffic = Traffic(audit={"share": 1e-9})
    traffic.serve(400, worse=0)
    return traffic


def audit(traffic, count, worse=0, **fields):
    for _ in range(count):
        traffic.standing.share = 1
        traffic.serve(1, worse, **fields)


def test_a_live_kind_bears_a_few_missing_verdicts_and_returns_after_an_outage():
    traffic = live_kind()
    for _ in range(6):
        audit(traffic, 1, loss=None, control=None)
        audit(traffic, 100, control=None)
    assert traffic.states == ["live"]
    audit(traffic, 20, loss=None, control=None)
    audit(traffic, 8)
    assert (traffic.states, bool(traffic.standing.live)) == (["live", "resting", "live"], True)


def test_a_judge_that_comes_and_goes_shelters_no_bad_rule():
    traffic = live_kind()
    for _ in range(5):
        audit(traffic, 11, worse=0.2)
        audit(traffic, 4, loss=None, control=None)
    assert "proving" in traffic.states


def test_proving_slows_down_only_after_a_fit_on_nearly_all_its_examples():
    traffic = Traffic()
    while traffic.standing.is_at_full_pace:
        traffic.serve(1, worse=0.07, better=0.04, sign=0.3)
    assert traffic.standing.examples - traffic.standing.fitted_at < max(100, traffic.standing.examples / 10)


def test_answers_that_need_no_judge_go_live_without_one():
    traffic = Traffic()
    traffic.serve(400, worse=0, was_judged=False, control=None)
    assert traffic.states == ["live"]


def test_the_same_prompt_over_and_over_proves_nothing():
    traffic = Traffic()
    traffic.serve(4000, worse=0, is_repeat=True)
    assert "live" not in traffic.states
    assert traffic.serve(2000, worse=0, is_repeat=True)[0] <= 1.05


def test_a_cascade_with_audits_steps_back_and_returns():
    traffic = Traffic(mode="cascade", learn=False, audit={"share": 0.5})
    traffic.serve(2000, 0.01)
    assert traffic.states == []
    traffic.serve(200, worse=0.5)
    assert traffic.states == ["resting"]
    traffic.serve(20_000, worse=0)
    assert traffic.states == ["resting", "live"]


def test_replay_online_says_when_a_kind_goes_live_and_what_it_saves_and_loses(tmp_path):
    (pairs := tmp_path / "pairs.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(prose(900, 0, 0.02, seed=1))
    )
    arguments = ("replay", pairs, "--config", write_config(tmp_path), "--online")
    found = ask(*arguments, "--rows", tmp_path / "rows")
    rows = msgspec.json.Decoder().decode_lines((tmp_path / "rows").read_bytes())
    assert [row["served_by"] for row in rows] == ["strong"] * found["live_after"] + ["cheap"] * (
        900 - found["live_after"]
    )
    assert found["cost_usd"] == pytest.approx(sum(row["cost_usd"] for row in rows))
    assert found["loss"]["mean"] == sum(row["loss"] for row in rows) / 900
    assert (found["watch_usd"] > 0, found["last_third"]["cost_ratio"] < 0.2) == (True, True)
    assert "it expects to need" in say(*arguments, "--requests", 50)
    assert "drawn from 900 rows" in say(*arguments, "--requests", 50)


def test_replay_online_takes_copies_of_a_row_for_one_piece_of_evidence(tmp_path):
    (pairs := tmp_path / "pairs.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(prose(1, 0, 0, seed=1) * 300)
    )
    arguments = ("replay", pairs, "--config", write_config(tmp_path))
    assert ask(*arguments, "--online")["loss"]["interval"] == ask(*arguments)["loss"]["interval"]
