"""Tunes on a random half of each recorded set and replays the other half without its labels.

With `--online`, `mode: auto` is left to find a policy for each pool by itself.
"""

import argparse
import asyncio
import gzip
import json
import tempfile
from pathlib import Path
from random import Random
from statistics import mean, median
from typing import Any, NamedTuple

import yaml

from bench.auto import REQUESTS, replay_online
from bench.gateway import shipped_config
from serve_app.config.serve_file import load, settings_in
from serve_app.learning import curves
from serve_app.learning.playback import Playback
from serve_app.learning.replay import replay
from serve_app.learning.tuned_config import tune_config
from serve_app.providers.pairs import numbered_pairs, read_pairs

Row = dict[str, Any]

_QUALITY = 0.98
_USUAL_PRICES = ((0.2, 1.2), (2, 12))


class _Run(NamedTuple):
    name: str
    max_answers: int
    label: str = "correct"
    prices: tuple[tuple[float, float], ...] = _USUAL_PRICES
    """Of the first cheap model, of as many of the others as the config is to have, and of the strong one."""


_THREE_AT_TEN_TO_ONE = (*_USUAL_PRICES[:1] * 3, _USUAL_PRICES[1])
_RUNS = [
    _Run("gsm8k_pool_4o", 3, prices=((0.05, 0.08), (0.05, 0.1), (0.59, 0.79), (2.5, 10))),
    _Run("mmlupro_pool_pro", 3, prices=((0.075, 0.3), (0.05, 0.08), (0.59, 0.79), (1.25, 5))),
    _Run("math_l5_qwen7b_o1", 3, prices=_THREE_AT_TEN_TO_ONE),
    _Run("rgym_mistral24b_sonnet4", 3),
    _Run("sob_ministral14b_opus", 1),
    _Run("gsm8k_mixtral_gpt4", 1),
    _Run("gsm8k_mixtral_gpt4", 2),
    _Run("gsm8k_mixtral_gpt4", 1, "correct_regraded"),
    _Run("gsm8k_mixtral_gpt4", 2, "correct_regraded"),
    _Run("gsm8k_json_llama8b_llama70b", 2),
    _Run("gsm8k_json_4omini_4o", 2),
    _Run("gsm8k_smollm2_gpt4_hinted", 1),
    _Run("humaneval_gpt35_gpt4", 1),
    _Run("mbpp_starcoder_gpt35", 1),
    _Run("mmlu_mixtral_gpt4_labels", 1),
]


def _answers(row: Row, run: _Run) -> dict[str, Row]:
    """By the name that the config gives their model."""
    cheap = [row["cheap"], *row["cheap"].get("samples", ())][: len(run.prices) - 1]
    return {f"cheap{place}": answer for place, answer in enumerate(cheap)} | {"strong": row["strong"]}


def _config(row: Row, run: _Run) -> Row:
    config: Row = shipped_config()
    models = {
        name: {"api": "openai", "model": answer["model"], "price": {"input": read, "output": written}}
        for (name, answer), (read, written) in zip(_answers(row, run).items(), run.prices, strict=True)
    }
    kinds = {"default": {"cheap": [name for name in models if name != "strong"], "strong": "strong"}}
    config["applications"][0]["args"] |= {"models": models, "kinds": kinds, "aliases": {}}
    return config


def _blind(row: Row) -> Row:
    def answer(side: Row) -> Row:
        return {
            "model": side["model"],
            "text": side["text"],
            "samples": list(map(answer, side.get("samples", ()))),
        }

    task: Row = {name: row[name] for name in ("id", "messages", "response_format") if name in row}
    if tests := row.get("tests"):
        task["tests"] = {"setup": tests["setup"], "visible": tests["visible"]}
    return task | {"cheap": answer(row["cheap"]), "strong": answer(row["strong"])}


def _one_split(rows: list[Row], run: _Run, seed: int, folder: Path) -> Row:
    shuffled = Random(seed).sample(rows, len(rows))
    seen, unseen = shuffled[: len(rows) // 2], shuffled[len(rows) // 2 :]
    train, test, config = folder / "train.jsonl", folder / "test.jsonl", folder / "config.yaml"
    train.write_text("\n".join(map(json.dumps, seen)))
    test.write_text("\n".join(json.dumps(_blind(row)) for row in unseen))
    config.write_text(yaml.safe_dump(_config(rows[0], run)))
    tuned = tune_config(
        config,
        "default",
        train,
        numbered_pairs(train),
        folder / "out",
        quality=_QUALITY,
        max_answers=run.max_answers,
    )

    decided: list[Row] = []
    playback = Playback(load(folder / "out/config.yaml"), "default")
    replayed = asyncio.run(replay(playback, test, numbered_pairs(test), decided.append))
    both = list(zip(decided, unseen, strict=True))
    points = curves.curve(
        curves.Escalation(d["risk"], row["strong"]["correct"] - row["cheap"]["correct"]) for d, row in both
    )
    right = mean(_answers(row, run)[d["served_by"]]["correct"] for d, row in both)
    return {
        # Where another model's answer may be served, the first one's gap is not what is being closed.
        "measures": curves.measures(points) if len(run.prices) == 2 else None,
        "promised": tuned["verdict"] == "promised",
        "quality": right / mean(row["strong"]["correct"] for row in unseen),
        "strong_share": replayed["strong_share"],
        "cost": replayed["cost_usd"] / replayed["strong"]["cost_usd"],
    }


def _summary(splits: list[Row]) -> str:
    cells = " | |"
    if measured := [split["measures"] for split in splits if split["measures"]]:
        cells = "{:.1f} | {:.1f} | {:.3f}".format(*map(mean, zip(*measured, strict=True)))
    if not (promised := [split for split in splits if split["promised"]]):
        return f"{cells} | never made | | |"
    quality, share, cost = (mean(s[name] for s in promised) for name in ("quality", "strong_share", "cost"))
    held = sum(split["quality"] >= _QUALITY for split in promised)
    return f"{cells} | {held} of {len(promised)} | {quality:.1%} | {share:.0%} | {cost:.2f}"


async def _online(path: Path, config: Row, seeds: int, requests: int) -> str:
    runs = await replay_online(
        settings_in(config), read_pairs(path), range(seeds), draw=True, requests=requests
    )
    lasts = [run["last_third"] for run in runs]
    costs = [((t["cost_usd"] - t["watch_usd"]) / t["strong_cost_usd"], t["cost_ratio"]) for t in lasts]
    losses = [last["loss"]["mean"] for last in lasts]
    spreads = (f"{median(each):.2f} ({max(each):.2f})" for each in zip(*costs, strict=True))
    return f"{' | '.join(spreads)} | {median(losses):.1%} ({max(losses):.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--only", nargs="*", default=[""])
    parser.add_argument("--online", action="store_true")
    parser.add_argument("--requests", type=int, default=REQUESTS, help="of each run, with --online")
    options = parser.parse_args()
    columns = "CPT50 | CPT80 | APGR | Promise held | Quality | Strong calls | Cost"
    print(f"| Set | Answers | {'Last third, served | In all | Loss' if options.online else columns} |")
    for run in _RUNS:
        if not any(part in run.name for part in options.only):
            continue
        with gzip.open(path := options.folder / f"{run.name}.jsonl.gz") as lines:
            rows = [row for row in map(json.loads, lines) if not row.get("contaminated")]
        for side in (row[model] for row in rows for model in ("cheap", "strong")):
            side["correct"] = side[run.label]
        if options.online:
            cells = asyncio.run(_online(path, _config(rows[0], run), options.splits, options.requests))
        else:
            with tempfile.TemporaryDirectory() as folder:
                cells = _summary(
                    [_one_split(rows, run, seed, Path(folder)) for seed in range(options.splits)]
                )
        name = run.name + ", regraded" * (run.label != "correct")
        print(f"| {name} | {run.max_answers} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
