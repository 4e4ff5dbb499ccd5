"""`replay` and `tune` with `--judge`, against a judge over HTTP."""

import json

import pytest
from aiohttp import web

from serve_app.core.errors import UserError
from serve_app.learning.buying.purchases import Purchases
from tests.support.graded_models import GradedModels, essay, question
from tests.unit.test_cli import ask, edit, say

TOPICS = [f"hard{n}" for n in range(10)] + [f"easy{n}" for n in range(30)]
BUY = ("--judge", "--yes")


@pytest.fixture
def models():
    with GradedModels() as server:
        yield server


def write_essays(path, topics):
    rows = (
        {"id": t, "messages": question(t)}
        | {m: {"model": m, "text": essay(m, t)} for m in ("cheap", "strong")}
        for t in topics
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def pairs(tmp_path):
    return write_essays(tmp_path / "pairs.jsonl", TOPICS)


@pytest.fixture
def replay(models, pairs, tmp_path):
    return ("replay", pairs, "--config", models.config(tmp_path))


def test_without_the_flag_nothing_is_promised_and_the_flag_is_named(models, replay, tmp_path):
    found = ask(*replay)
    assert (found["loss"]["mean"], found["limit"], found["ungraded"]) == (None, "unknown", 40)
    for command in (replay, (*replay, "--online"), ("tune", *replay[1:], "--out", tmp_path / "tuned")):
        assert "40 rows lack a verdict. --judge" in say(*command)
    with pytest.raises(UserError, match=r"Nothing was spent.*--yes"):
        say(*replay, "--judge")
    assert not models.calls


def test_verdicts_are_bought_once_and_kept_beside_the_pairs(models, replay, pairs, tmp_path):
    before, found = pairs.read_bytes(), ask(*replay, *BUY)
    assert (found["loss"]["mean"], found["limit"], found["graded_by"]) == (0.25, "over", "verdicts")
    assert (found["judge_usd"], pairs.read_bytes()) == (pytest.approx(models.billed_usd), before)

    models.calls.clear()
    write_essays(pairs, reversed(TOPICS))
    assert ask(*replay)["loss"] == ask(*replay, *BUY)["loss"] == found["loss"]
    assert ask("tune", *replay[1:], "--out", tmp_path / "tuned", *BUY)["examples"] == 40
    assert ask(*replay, "--online", *BUY)["lacking_verdicts"] == 0
    assert not models.calls
    with pytest.raises(UserError, match="would overwrite"):
        say(*replay, "--rows", f"{pairs}.bought")


@pytest.mark.parametrize("honest_calls", [0, 20])
def test_no_verdict_of_a_judge_that_fails_its_controls_is_used(models, replay, honest_calls):
    def turn_bad(asked, body):
        models.judge_says = "first" if len(models.calls) > honest_calls else None

    models.interfere = turn_bad
    assert "fails its controls" in say(*replay, *BUY)
    assert ask(*replay)["ungraded"] == 40
    models.interfere, models.judge_says = lambda *_: None, None
    assert ask(*replay, *BUY)["loss"]["mean"] == 0.25


def test_a_judge_that_goes_down_leaves_what_it_had_said(models, replay):
    models.interfere = lambda *_: web.Response(status=500) if len(models.calls) > 26 else None
    found = ask(*replay, *BUY)
    assert "not answering" in found["judge_problem"]
    assert 0 < found["lacking_verdicts"] == found["loss"]["unknown"] < 40


def test_two_commands_do_not_buy_for_the_same_pairs_at_once(models, replay, pairs):
    with Purchases(pairs).adding(), pytest.raises(UserError, match="another hintgate command"):
        say(*replay, *BUY)
    assert not models.calls


def test_repeats_are_no_evidence_that_the_limit_holds(replay, pairs):
    def limit(topics):
        edit(write_essays(pairs, topics), lambda row: row["cheap"].update(loss=0))
        return ask(*replay)["limit"]

    assert (limit(range(300)), limit([1, 2, 3] * 100)) == ("within", "unknown")


def test_answers_that_are_only_labels_are_reported_on_either_side(replay, pairs):
    def strip(row):
        row["cheap" if row["id"].startswith("hard") else "strong"] = {"correct": True}

    edit(pairs, strip)
    found = ask(*replay)
    assert (found["without_text"], found["without_strong_text"], found["lacking_verdicts"]) == (10, 30, 0)
