"""`hintgate trial`, against models and a judge over HTTP."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess
import time

import pytest
from aiohttp import web
from typer.testing import CliRunner

from bench.gateway import BIN
from serve_app.cli import commands
from serve_app.core.errors import UserError
from serve_app.providers.pairs import read_pairs
from tests.support.graded_models import GradedModels, essay, question
from tests.support.pairs import write_config
from tests.unit.test_cli import ask, say

TOPICS = [f"hard{n}" for n in range(8)] + [f"easy{n}" for n in range(12)]


@pytest.fixture
def models():
    with GradedModels() as server:
        yield server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "pairs.jsonl"


@pytest.fixture
def command(models, out, tmp_path):
    def for_log(topics=TOPICS, more=lambda topic: {}, **kind):
        log = tmp_path / "log.jsonl"
        log.write_text("".join(json.dumps({"messages": question(t)} | more(t)) + "\n" for t in topics))
        return ("trial", log, "--config", models.config(tmp_path, **kind), "--out", out)

    return for_log


def answers_asked(models):
    return [(asked, body["messages"][-1]["content"]) for asked, body, _ in models.calls if asked != "judge"]


def test_it_writes_graded_pairs_and_ends_with_the_verdict_and_the_next_command(models, command, out):
    models.delay_s = 0.005
    found = ask(*command(), "--yes", "--concurrency", 3)
    assert (found["loss"]["mean"], found["limit"], found["saving"]) == (
        0.4,
        "over",
        pytest.approx(0.9, abs=0.01),
    )
    assert (found["spent_usd"], models.most_under_way <= 3) == (pytest.approx(models.billed_usd), True)
    assert [(p.cheap.text, p.strong.text, p.cheap.loss) for p in read_pairs(out)] == [
        (essay("cheap", t), essay("strong", t), int(t.startswith("hard"))) for t in TOPICS
    ]
    models.calls.clear()
    assert "surely over the limit of 2.0%" in say(*command())
    assert found["next"].startswith(f"hintgate tune {out} --out tuned --config ")
    assert not models.calls


def test_it_says_how_many_more_rows_it_takes_and_pays_only_for_those(models, command):
    def easy(count):
        return (*command([f"easy{n}" for n in range(count)], max_loss=0.1), "--yes")

    needed = ask(*easy(10))["rows_needed"]
    assert f"cannot tell yet whether that is within the limit of 10.0%; about {needed} more" in say(*easy(10))
    found = ask(*easy(10 + needed * 4 // 3))
    assert (found["limit"], "--online" in found["next"]) == ("within", True)
    assert models.counts()["strong"] == 10 + needed * 4 // 3


def test_logged_answers_are_reused_only_if_they_are_the_kinds_models(models, command, out):
    names = {"a": "openai/strong-2026-01-31", "b": "cheap", "c": "strong-mini", "d": None}
    say(*command("abcdd", lambda t: {"model": names[t], "response": "It ends well."}), "--yes")
    assert sorted((asked, text[-2]) for asked, text in answers_asked(models)) == [
        *(("cheap", topic) for topic in "acd"),
        *(("strong", topic) for topic in "bcd"),
    ]
    assert [pair.strong.text == "It ends well." for pair in read_pairs(out)] == [True, *[False] * 4]


def test_an_answer_that_could_be_either_models_is_not_taken_for_both(models, command, out):
    arguments = command("a", lambda _: {"model": "strong", "response": "It ends well."})
    served = {"base_url": models.url, "model": "strong"}
    write_config(out.parent, cheap=served | {"params": {"top_p": 0.5}}, strong=served)
    say(*arguments, "--yes")
    assert models.counts() == {"strong": 2}


def test_the_price_covers_a_verdict_for_each_logged_answer_to_one_prompt(models, command):
    endings = iter(range(20))
    arguments = command(
        "a" * 20, lambda _: {"model": "strong", "response": f"Take {next(endings)} ends well."}
    )
    shown = CliRunner().invoke(commands, [*map(str, arguments), "--yes"]).stderr
    assert "cheap 1," in shown
    assert models.billed_usd <= float(re.search(r"In all it would cost about \$([\d.]+\d)", shown)[1])


def test_a_sample_too_small_to_tell_leads_to_a_larger_one_that_includes_it(models, command):
    first = ask(*command([f"easy{n}" for n in range(60)], max_loss=0.2), "--yes", "--max-requests", 4)
    second = ask(*shlex.split(first["next"])[1:], "--yes")
    assert (first["requests"], second["requests"]) == (4, 4 + first["rows_needed"])
    assert models.counts()["strong"] == second["requests"]


@pytest.mark.parametrize(
    ("kind", "loss"),
    [({"cheap": ["cheap", "other"]}, 1), ({"gates": [{"agreement": {"model": "other"}}]}, None)],
)
def test_every_cheap_model_is_asked_and_those_that_could_be_served_are_judged(command, out, kind, loss):
    say(*command(["hard1"], **kind), "--yes")
    [pair] = read_pairs(out)
    assert [(sample.model, sample.loss) for sample in pair.cheap.samples] == [("other", loss)]


def test_a_model_is_asked_at_its_other_endpoint_and_never_through_a_fallback(models, command, out):
    with GradedModels() as down:
        down.interfere = lambda *_: web.Response(status=500)
        arguments = command()
        served = {"base_url": models.url, "retries": 0}
        endpoints = [{"base_url": down.url}, {"base_url": models.url}]
        write_config(out.parent, cheap={"endpoints": endpoints}, strong=served)
        assert (ask(*arguments, "--yes")["requests"], bool(down.calls)) == (20, True)
        broken = {"base_url": down.url, "retries": 0, "model": "newer", "fallback": ["other"]}
        write_config(out.parent, cheap=broken, strong=served, other=served)
        with pytest.raises(UserError, match="`cheap` is not answering"):
            say(*arguments, "--yes")
    assert "other" not in models.counts()


def test_nothing_is_spent_without_consent_on_a_bad_log_or_over_someones_file(models, command, out):
    with pytest.raises(UserError, match="Add --yes"):
        say(*command())
    with pytest.raises(UserError, match="line 2"):
        say(*command("ab", lambda t: {"max_tokens": 5 if t == "a" else "many"}), "--yes")
    out.write_text("mine")
    with pytest.raises(UserError, match="no trial wrote"):
        say(*command(), "--yes")
    assert (models.calls, out.read_text()) == ([], "mine")


def test_on_a_terminal_it_shows_the_price_and_takes_no_for_an_answer(models, command):
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    done = subprocess.run(
        [BIN / "hintgate", *command()], stdin=theirs, capture_output=True, text=True, check=False
    )
    os.close(ours)
    os.close(theirs)
    assert (done.returncode, models.calls) == (1, [])
    assert "cheap 20, strong 20, for about $0.13" in done.stderr


def test_retry_after_is_waited_out(models, command):
    limited = web.json_response(
        {"error": {"message": "Slow down."}}, status=429, headers={"retry-after": "0.5"}
    )
    models.interfere = lambda *_: limited if len(models.calls) == 1 else None
    assert ask(*command("ab"), "--yes", "--concurrency", 1)["requests"] == 2
    assert models.calls[1][2] - models.calls[0][2] >= 0.5


def test_a_request_that_a_model_refuses_is_left_out_and_counted(models, command):
    error = {"error": {"message": "Too long.", "code": "context_length_exceeded"}}
    models.interfere = lambda _, body: web.json_response(error, status=400) if "hard0" in str(body) else None
    found = ask(*command(), "--yes")
    assert (found["requests"], found["left_out"]) == (
        19,
        {"`cheap` gave no answer (context_length_exceeded)": 1},
    )
    assert models.counts()["strong"] == 19


def test_requests_that_failed_before_do_not_stop_a_longer_log(models, command):
    error = {"error": {"message": "Too long.", "code": "context_length_exceeded"}}
    models.interfere = lambda _, body: web.json_response(error, status=400) if "long" in str(body) else None
    topics = [f"{sort}{n}" for n in range(15) for sort in ("long", "easy")]
    assert ask(*command(topics), "--yes")["requests"] == 15
    assert ask(*command([*topics, "easy99"]), "--yes")["requests"] == 16


def test_a_refused_key_stops_it_at_once_and_a_failed_judge_leaves_no_verdict(models, command, out):
    models.interfere = lambda asked, _: web.Response(status=401) if asked == "strong" else None
    with pytest.raises(UserError, match=r"`strong` is not answering.*credentials"):
        say(*command(), "--yes", "--concurrency", 1)
    assert models.counts() == {"cheap": 1, "strong": 1}
    models.interfere, models.judge_says = lambda *_: None, "first"
    with pytest.raises(UserError, match="no verdict: the judge, `strong`, fails its controls"):
        say(*command(), "--yes")
    assert [pair.cheap.loss for pair in read_pairs(out)] == [None] * 20


@pytest.mark.parametrize(("how", "asked_twice"), [(signal.SIGINT, 0), (signal.SIGKILL, 1)])
def test_it_resumes_and_pays_again_only_for_a_call_that_a_kill_cut_off(
    models, command, out, how, asked_twice
):
    def interrupt(asked, body):
        if len(models.calls) == 15:
            process.send_signal(how)
            time.sleep(0.1)

    models.interfere = interrupt
    process = subprocess.Popen([BIN / "hintgate", *command(), "--yes", "--concurrency", "1"])
    assert process.wait(60)
    with out.with_name("pairs.jsonl.bought").open("ab") as kept:
        kept.write('\n["half a line é'.encode()[:-1])
    assert ask(*command(), "--yes")["loss"]["mean"] == 0.4
    assert len(answers_asked(models)) == 40 + asked_twice
