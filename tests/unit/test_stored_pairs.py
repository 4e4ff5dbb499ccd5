"""Five shadowed requests with `store_content`, as release 0.1.0 spooled, stored, exported and replayed them.

Between them they have cached and reasoning tokens, a tool call, a hint, tests and a schema.
"""

import json
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest

from serve_app.config.serve_file import load
from serve_app.ledger.location import locate
from serve_app.providers.pairs import read_pairs
from tests.support.pairs import write_config
from tests.unit.test_cli import FORMAT_1, ask, say

PAIRS = FORMAT_1 / "content-pairs.jsonl"


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def config(tmp_path):
    hint = {"expected_output_tokens": 2000, "rescue_prior": 0.7}
    default = {"cheap": "cheap", "strong": "strong", "mode": "shadow", "learn": False, "hint": hint}
    return write_config(tmp_path, {"default": default})


@pytest.mark.parametrize("sources", [["ledger"], ["spool"], ["ledger", "spool"]])
def test_stored_pairs_are_exported_whole_and_their_spend_counts_once(tmp_path, config, sources):
    if "ledger" in sources:
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as database:
            database.executescript((FORMAT_1 / "content-ledger.sql").read_text("utf-8"))
    if "spool" in sources:
        (spool := locate(load(config).ledger).spool_dir).mkdir(parents=True)
        shutil.copy(FORMAT_1 / "content-spool.jsonl", spool)
    assert lines(say("export", "--config", config, "--kind", "default")) == lines(PAIRS.read_text("utf-8"))
    say("export", "--config", config, "--kind", "default", "--out", zipped := tmp_path / "pairs.jsonl.gz")
    assert len(list(read_pairs(zipped))) == len(list(read_pairs(PAIRS)))
    report = ask("report", "--config", config)
    assert (report["requests"], report["cost_usd"], report["shadow_usd"]) == (5, 0.005544, 0.000704)


def test_exported_pairs_lose_nothing_in_being_read():
    assert lines(msgspec.json.Encoder().encode_lines(read_pairs(PAIRS))) == lines(PAIRS.read_text("utf-8"))


def test_exported_pairs_replay_to_the_same_outcomes_and_costs(tmp_path, config):
    found = ask("replay", PAIRS, "--config", config, "--rows", tmp_path / "rows")
    now, then = (
        [(row["id"], row["outcome"], row["cost_usd"]) for row in lines(path.read_text())]
        for path in (tmp_path / "rows", FORMAT_1 / "content-rows.jsonl")
    )
    assert (now, found["strong"]["cost_usd"]) == (then, 0.00484)
