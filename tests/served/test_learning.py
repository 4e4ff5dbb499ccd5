"""The planner and tuned policies, through the served graph."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from bench.gateway import BIN, eventually
from serve_app.providers.pairs import read_pairs
from tests.served.test_resilience import kill
from tests.support.pairs import write_config, write_pairs
from tests.support.provider import HEDGE, Say
from tests.support.world import PRICES, World

WORLD = World()  # Half the requests fail, and hints never rescue one.
NO_EVIDENCE = "cheap first until there is evidence"


@pytest.fixture
def learning(deploy, provider):
    """Two Routers that learn, an easy request and a hard one."""
    whole = (WORLD.input_tokens, WORLD.output_tokens)

    def strong(body):
        cap = body.get("max_tokens")
        return Say("The", finish="length", tokens=(whole[0], cap)) if cap else Say(tokens=whole)

    easy, hard = provider.script(Say(tokens=whole), strong), provider.script(Say(HEDGE, tokens=whole), strong)
    # The same words, so that the bucketer cannot tell the two apart.
    for script in (easy, hard):
        script.messages = [{"role": "system", "content": script.marker}, {"role": "user", "content": "Why?"}]
    models = {
        name: {"api": "openai", "model": name, "base_url": provider.url, "price": price}
        for name, price in PRICES.items()
    }
    routers = [{"name": "Router", "num_replicas": 2, "autoscaling_config": None}]
    with deploy(
        routers, models=models, kinds={"default": {"cheap": "cheap", "strong": "strong", "mode": "cascade"}}
    ) as ask:
        yield ask, easy, hard


@pytest.mark.long
def test_served_at_30_requests_a_second_the_planner_is_within_5_percent(learning):
    ask, easy, hard = learning

    def one(script):
        time.sleep(0.12)
        return ask(script).receipt["cost_usd"]

    with ThreadPoolExecutor(4) as pool:
        costs = list(pool.map(one, [easy, hard] * 750))
    print(ratio := sum(costs[500:]) / 1000 / WORLD.best_fixed_usd())
    assert ratio <= 1.05


@pytest.mark.long
def test_routers_share_what_they_learn_and_keep_it_until_a_model_changes(learning, gateway):
    ask, easy, hard = learning
    assert "hint" in ask(hard).stages
    eventually(lambda: all(ask(easy).receipt["plan"] != NO_EVIDENCE for _ in range(10)))

    kill(gateway, ask, "Router")()
    assert eventually(lambda: ask(easy).receipt)["plan"] != NO_EVIDENCE

    ask.application["args"]["models"]["cheap"]["model"] = "cheap-next"
    ask.redeploy()
    reply = eventually(lambda: (r := ask(easy)).body.get("model") == "cheap-next" and r, 90)
    assert reply.receipt["plan"] == NO_EVIDENCE


@pytest.mark.long
def test_a_tuned_config_decides_when_served_as_it_did_in_replay(deploy, tmp_path):
    train, test = (
        write_pairs(tmp_path / "train.jsonl", 600, seed=1, others_wrong=0.2),
        write_pairs(tmp_path / "test.jsonl", 150, seed=2, others_wrong=0.2),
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
    assert [(r["outcome"], r["served_by"], r["cost_usd"], r.get("risk", 1)) for r in served] == [
        (r["outcome"], r["served_by"], r["cost_usd"], r["risk"]) for r in replayed
    ]
    assert {receipt["served_by"] for receipt in served} == {"cheap", "other", "strong"}
