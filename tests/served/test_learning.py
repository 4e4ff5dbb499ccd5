"""The planner and tuned policies, through the served graph."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import yaml

from bench.gateway import BIN, eventually
from serve_app.pairs import read_pairs
from tests.served.test_resilience import kill
from tests.support.pairs import write_config, write_pairs
from tests.support.provider import HEDGE, Say
from tests.support.world import PRICES, World


def test_routers_share_what_they_learn_and_keep_it_until_a_model_changes(deploy, gateway, provider):
    world = World()  # Half the requests fail, and the prior's hints never rescue one.
    whole = (world.input_tokens, world.output_tokens)

    def strong(body):
        cap = body.get("max_tokens")
        return Say("The", finish="length", tokens=(whole[0], cap)) if cap else Say(tokens=whole)

    easy, hard = (
        provider.script(Say(tokens=whole), strong),
        provider.script(Say(HEDGE, tokens=whole), strong),
    )
    models = {
        name: {"api": "openai", "model": name, "base_url": provider.url, "price": price}
        for name, price in PRICES.items()
    }
    kinds = {"default": {"cheap": "cheap", "strong": "strong"}}

    def mean_cost(ask, requests):
        def one(script):
            time.sleep(0.02)
            return ask(script).receipt["cost_usd"]

        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(one, [easy, hard] * (requests // 2))) / requests

    def hinted(ask):
        return "hint" in ask(hard).stages

    with deploy(
        [{"name": "Router", "num_replicas": 2, "autoscaling_config": None}], models=models, kinds=kinds
    ) as ask:
        assert hinted(ask)
        mean_cost(ask, 500)
        assert mean_cost(ask, 1000) <= 1.05 * world.best_fixed_usd()

        kill(gateway, ask, "Router")()
        receipt = eventually(lambda: ask(hard).receipt)
        assert receipt["plan"] != "cheap first until there is evidence"

        models["cheap"]["model"] = "cheap-next"
        ask.redeploy()
        reply = eventually(lambda: (r := ask(easy)).body.get("model") == "cheap-next" and r, 90)
        assert reply.receipt["plan"] == "cheap first until there is evidence"


def test_a_tuned_config_decides_when_served_as_it_did_in_replay(deploy, tmp_path):
    train, test = (
        write_pairs(tmp_path / "train.jsonl", 600, seed=1),
        write_pairs(tmp_path / "test.jsonl", 150, seed=2),
    )
    recorded = {"api": "recorded", "pairs": str(test)}
    config = write_config(
        tmp_path, cheap=recorded | {"side": "cheap"}, strong=recorded, other=recorded | {"side": "sample"}
    )
    tuned, rows = tmp_path / "tuned/config.yaml", tmp_path / "rows.jsonl"
    subprocess.run([BIN / "hintgate", "tune", train, "--config", config, "--out", tuned.parent], check=True)
    subprocess.run([BIN / "hintgate", "replay", test, "--config", tuned, "--rows", rows], check=True)
    replayed = [json.loads(line) for line in rows.read_text().splitlines()]

    with deploy(**yaml.safe_load(tuned.read_text())["applications"][0]["args"], keys={}) as ask:
        served = [ask.post("/v1/chat/completions", json=pair.request()).receipt for pair in read_pairs(test)]
    assert [(r["outcome"], r["cost_usd"], r.get("risk", 1)) for r in served] == [
        (r["outcome"], r["cost_usd"], r["risk"]) for r in replayed
    ]
    assert {receipt["outcome"] for receipt in served} == {"small", "large"}
    assert served[0]["attempts"][1]["model"] == "other"
