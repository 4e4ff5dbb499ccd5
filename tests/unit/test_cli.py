"""estimate, replay, tune and init, through the command line."""

import gzip
import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from bench.gateway import BIN
from serve_app.cli import commands, launch
from serve_app.config.serve_file import load
from serve_app.core.errors import UserError
from serve_app.learning.curves import Escalation, curve, measures
from tests.support import needs
from tests.support.pairs import write_config, write_pairs

FORMAT_1 = Path(__file__).parent.parent / "formats" / "1"


def say(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).stdout


def ask(*arguments):
    return json.loads(say(*arguments, "--json"))


def edit(path, change):
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    for row in rows:
        change(row)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def unlabel(row):
    del row["cheap"]["correct"], row["strong"]["correct"]


@pytest.fixture
def config(tmp_path):
    return write_config(
        tmp_path,
        {
            "job": {},
            "hinted": {
                "hint": {"share": 0.3, "rescue_prior": 1, "expected_output_tokens": 900},
                "learn": False,
            },
        },
    )


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs.jsonl", 600)


def test_init_writes_configs_and_keeps_those_that_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    say("init")
    Path("configs/prod.yaml").write_text("mine")
    assert ("kept configs/prod.yaml" in say("init"), Path("configs/prod.yaml").read_text()) == (True, "mine")
    assert "is valid" in say("check", "configs/local.yaml")
    refused = subprocess.run([BIN / "hintgate", "run", "configs/prod.yaml"], capture_output=True, text=True)
    assert (refused.returncode, refused.stderr) == (
        1,
        "applications: none has `import_path: serve_app:build`\n",
    )


def test_run_refuses_a_port_that_is_in_use(config):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        config.write_text(
            yaml.safe_dump(yaml.safe_load(config.read_text()) | {"http_options": {"port": port}})
        )
        with pytest.raises(UserError, match=f"{port} is in use"):
            say("run", config)


def test_the_version_and_a_misspelt_kind_are_named(config):
    assert say("--version").startswith("hintgate 0.")
    with pytest.raises(UserError, match="`jbo` is not a kind"):
        say("export", "--config", config, "--kind", "jbo")


def test_estimate_takes_the_tokens_that_pairs_recorded(pairs):
    edit(pairs, lambda row: row["strong"].update(usage={"prompt_tokens": 400, "completion_tokens": 70}))
    found = ask("estimate", pairs)
    assert (found["input_tokens"], found["output_tokens"]) == (400, 70)


def test_estimate_reproduces_the_methods_figures(tmp_path):
    usual = ask("estimate", "--cheap", "0.2/1.2", "--strong", "2/12", "--chart", tmp_path / "chart.svg")
    assert (
        usual["cheap_call_usd"],
        usual["strong_call_usd"],
        usual["break_even_escalation_rate"],
    ) == pytest.approx((0.00144, 0.0144, 0.9))
    assert list(usual["monthly_usd"].values())[:3] == pytest.approx([14_400, 3384, 3600])
    assert "perfect router" in (tmp_path / "chart.svg").read_text()
    prices = ("estimate", "--cheap", "1/5/0.1", "--strong", "5/25/0.5")
    assert (
        round(ask(*prices, "--input-tokens", 1500, "--output-tokens", 2500)["hint_share_of_full_answer"], 2)
        == 0.29
    )
    long = (*prices, "--input-tokens", 20_000, "--output-tokens", 400)
    assert (round(ask(*long)["hint_share_of_full_answer"], 2), "none pays" in say(*long)) == (0.93, True)
    assert [row["break_even_rescue_rate"] < 1 for row in ask(*long)["with_caching"]] == [False, False, True]


def test_estimate_reads_a_file_of_requests(tmp_path, config):
    bodies = [
        {"messages": [{"role": "user", "content": "four" * tokens}], "max_tokens": 100}
        for tokens in (996, 2996)
    ]
    (path := tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, bodies)))
    found = ask("estimate", path, "--config", config, "--kind", "hinted")
    assert (found["input_tokens"], found["output_tokens"], found["hint"]["share"]) == (2000, 100, 0.3)


def test_the_measures_of_a_perfect_and_of_a_blind_ranking():
    gains = [1] * 20 + [0] * 80
    assert measures(curve(Escalation(gain, gain) for gain in gains)) == pytest.approx((10, 16, 0.9))
    assert measures(curve(Escalation(0, gain) for gain in gains)) == pytest.approx((50, 80, 0.5))


def test_replay_counts_every_call_and_what_each_gate_caught(tmp_path, pairs):
    config = write_config(tmp_path, {"voted": {"gates": [{"agreement": {"model": "other"}}], "learn": False}})
    arguments = ("replay", pairs, "--config", config, "--kind", "voted")
    found = ask(*arguments, "--rows", tmp_path / "rows", "--chart", tmp_path / "chart.svg")
    rows = [json.loads(line) for line in (tmp_path / "rows").read_text().splitlines()]
    gate = found["gates"]["agreement"]
    assert gate["caught"] + gate["false_alarms"] == found["outcomes"]["large"]
    assert gate["caught"] + found["wrong_passed"] == round(600 * (1 - found["cheap"]["accuracy"]))
    assert (set(rows[0]), sum(row["cost_usd"] for row in rows)) == (
        {"id", "outcome", "served_by", "cost_usd", "risk"},
        pytest.approx(found["cost_usd"]),
    )
    assert sum(row["cost_usd"] for row in rows if row["outcome"] == "small") > 1.2 * found["cheap"][
        "cost_usd"
    ] * (1 - found["strong_share"])

    edit(pairs, unlabel)
    assert "agreement with the strong answer" in say(*arguments, "--rows", tmp_path / "blind")
    assert (tmp_path / "blind").read_text() == (tmp_path / "rows").read_text()


def test_replay_uses_recorded_hints_and_invents_none(pairs, config):
    def refuse_and_hint_some(row):
        row["cheap"] |= {"text": "", "correct": False}
        if row["id"].endswith("0"):
            row["hints"] = [
                {"form": "text", "share": 0.3, "hint": "Adding", "text": "Adding, it is 0.", "correct": False}
            ]

    found = ask("replay", edit(pairs, refuse_and_hint_some), "--config", config, "--kind", "hinted")
    assert (found["outcomes"], found["hints_not_recorded"]) == ({"shepherded": 60, "large": 540}, 540)
    assert found["accuracy"] <= 0.9


def test_pairs_read_the_same_however_they_were_saved_and_a_bad_line_is_named(pairs, config):
    clean, text = ask("replay", pairs, "--config", config), pairs.read_text()
    (zipped := pairs.with_suffix(".JSONL.GZ")).write_bytes(
        gzip.compress(text.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    )
    assert ask("replay", zipped, "--config", config) == clean
    for line, cause in (
        ("{oops", "malformed"),
        ('{"id": 1, "messages": []}', "missing required field `cheap`"),
    ):
        pairs.write_text(text + line)
        with pytest.raises(UserError, match=f"line 601: .*{cause}"):
            say("replay", pairs, "--config", config)


def test_tune_keeps_its_promise_on_new_traffic_and_leaves_other_kinds_alone(tmp_path, pairs, config):
    found = ask("tune", pairs, "--config", config, "--out", tmp_path / "out")
    assert found["verdict"] == "promised"
    tuned = (tmp_path / "out").rename(tmp_path / "moved") / "config.yaml"
    replayed = ask("replay", write_pairs(tmp_path / "new.jsonl", 2000, seed=9), "--config", tuned)
    assert replayed["accuracy"] >= 0.98 * replayed["strong"]["accuracy"]
    assert replayed["cost_usd"] < 0.5 * replayed["strong"]["cost_usd"]
    before, after = load(config).kinds, load(tuned).kinds
    assert [after[kind] == before[kind] for kind in ("default", "job", "hinted")] == [False, True, True]
    assert "other" in after["default"].pool


@pytest.mark.parametrize(
    ("rows", "wrong_share", "words"),
    [(3, 0.2, "too thin"), (60, 0.2, "too thin"), (900, 0.97, "No cascade pays")],
)
def test_tune_says_when_it_cannot_promise_and_still_grades_risk(tmp_path, config, rows, wrong_share, words):
    pairs, out = (write_pairs(tmp_path / "pairs.jsonl", rows, wrong_share=wrong_share), tmp_path / "out")
    edit(pairs, lambda row: row["cheap"].pop("samples"))
    assert words in say("tune", pairs, "--config", config, "--kind", "job", "--out", out, "--max-samples", 1)
    found = ask(
        "replay", pairs, "--config", out / "config.yaml", "--kind", "job", "--rows", tmp_path / "rows"
    )
    assert found["outcomes"] == {"large": rows}
    assert len({json.loads(line)["risk"] for line in (tmp_path / "rows").read_text().splitlines()}) > 1


def test_tune_learns_from_tool_calls(tmp_path, pairs, config):
    def as_calls(row):
        row["tools"] = [{"type": "function", "function": {"name": "count"}}]
        order = int(row["id"][4:])
        for side in ("cheap", "strong"):
            arguments = {"order": order if row[side]["correct"] else 7777}
            row[side] = {
                "tool_calls": [{"name": "count", "arguments": arguments}],
                "correct": row[side]["correct"],
            }

    found = ask("tune", edit(pairs, as_calls), "--config", config, "--out", tmp_path / "out")
    assert (found["verdict"], found["strong_share"] < 0.3) == ("promised", True)


def test_pairs_and_a_policy_of_the_first_format_give_the_same_risks(tmp_path):
    say("replay", FORMAT_1 / "pairs.jsonl", "--config", FORMAT_1 / "config.yaml", "--rows", tmp_path / "rows")
    found, recorded = (
        [json.loads(line) for line in path.read_text().splitlines()]
        for path in (tmp_path / "rows", FORMAT_1 / "rows.jsonl")
    )
    assert [{name: row[name] for name in recorded[0]} for row in found] == list(map(pytest.approx, recorded))


def test_the_tests_gate_matches_the_strong_model_on_humaneval(tmp_path):
    needs.program("bwrap")
    config = write_config(tmp_path, {"code": {"gates": ["tests"], "learn": False}})
    found = ask(
        "replay", needs.data("pairs/humaneval_gpt35_gpt4.jsonl.gz"), "--config", config, "--kind", "code"
    )
    assert (found["accuracy"] >= found["strong"]["accuracy"], found["strong_share"] <= 0.25) == (True, True)


def test_no_option_writes_over_an_input(tmp_path, pairs, config, monkeypatch):
    monkeypatch.chdir(tmp_path)
    say("flush", "--config", config)
    Path("link").symlink_to(pairs)
    Path("hard").hardlink_to(config)
    policy = shutil.copytree(FORMAT_1, tmp_path / "policy")
    replay, export = ("replay", pairs, "--config", config), ("export", "--config", config, "--kind", "job")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for arguments in (
        (*replay, "--chart", pairs),
        (*replay, "--chart", "link"),
        (*replay, "--rows", "hard"),
        (*replay, "--rows", "new", "--chart", tmp_path / "new"),
        ("replay", pairs, "--config", policy / "config.yaml", "--rows", next(policy.glob("*risk*"))),
        ("estimate", pairs, "--chart", "pairs.jsonl"),
        ("estimate", "--config", config, "--chart", config),
        ("report", "--config", config, "--html", config),
        ("report", "--config", config, "--html", "ledger.db"),
        (*export, "--out", config),
        (*export, "--out", "ledger.db"),
        ("tune", pairs, "--config", config, "--out", "."),
        ("tune", pairs, "--config", config, "--out", "new/.."),
    ):
        with pytest.raises(UserError, match=f"{arguments[-2]} would overwrite"):
            say(*arguments)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_run_lets_the_replicas_find_the_users_cloud_sign_ins(tmp_path, monkeypatch):
    (tmp_path / "own/.aws").mkdir(parents=True)
    (tmp_path / "own/.aws/config").write_text("[default]")
    monkeypatch.setenv("HOME", str(tmp_path / "own"))
    home = Path(launch._environment(tmp_path / "config.yaml", tmp_path / "rays")["HOME"])
    assert (home.name, (home / ".aws/config").read_text()) == ("rays", "[default]")
