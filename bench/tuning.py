"""Tunes on a random half of each recorded set and replays the other half without its labels."""

import argparse
import asyncio
import gzip
import json
import tempfile
from pathlib import Path
from random import Random
from statistics import mean
from typing import Any

import yaml

from bench.gateway import shipped_config
from serve_app.config.serve_file import load
from serve_app.learning import curves
from serve_app.learning.playback import Playback
from serve_app.learning.replay import replay
from serve_app.learning.tuned_config import tune_config
from serve_app.providers.pairs import numbered_pairs

Row = dict[str, Any]

_QUALITY = 0.98
# A set, the most cheap answers a request may use, and the label to grade by.
_RUNS = [
    ("gsm8k_mixtral_gpt4", 1, "correct"),
    ("gsm8k_mixtral_gpt4", 2, "correct"),
    ("gsm8k_mixtral_gpt4", 1, "correct_regraded"),
    ("gsm8k_mixtral_gpt4", 2, "correct_regraded"),
    ("gsm8k_json_llama8b_llama70b", 2, "correct"),
    ("gsm8k_json_4omini_4o", 2, "correct"),
    ("gsm8k_smollm2_gpt4_hinted", 1, "correct"),
    ("humaneval_gpt35_gpt4", 1, "correct"),
    ("mbpp_starcoder_gpt35", 1, "correct"),
    ("mmlu_mixtral_gpt4_labels", 1, "correct"),
]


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


def _one_split(rows: list[Row], max_answers: int, seed: int, folder: Path) -> Row:
    shuffled = Random(seed).sample(rows, len(rows))
    seen, unseen = shuffled[: len(rows) // 2], shuffled[len(rows) // 2 :]
    train, test, config = folder / "train.jsonl", folder / "test.jsonl", folder / "config.yaml"
    train.write_text("\n".join(map(json.dumps, seen)))
    test.write_text("\n".join(json.dumps(_blind(row)) for row in unseen))
    config.write_text(yaml.safe_dump(shipped_config()))
    tuned = tune_config(
        config,
        "default",
        train,
        numbered_pairs(train),
        folder / "out",
        quality=_QUALITY,
        max_answers=max_answers,
    )

    decided: list[Row] = []
    playback = Playback(load(folder / "out/config.yaml"), "default")
    replayed = asyncio.run(replay(playback, test, numbered_pairs(test), decided.append))
    both = list(zip(decided, unseen, strict=True))
    points = curves.curve(
        curves.Escalation(d["risk"], row["strong"]["correct"] - row["cheap"]["correct"]) for d, row in both
    )
    right = mean(row["strong" if d["outcome"] == "large" else "cheap"]["correct"] for d, row in both)
    return {
        "measures": curves.measures(points),
        "promised": tuned["verdict"] == "promised",
        "quality": right / mean(row["strong"]["correct"] for row in unseen),
        "strong_share": replayed["strong_share"],
        "usd": 1000 * replayed["cost_usd"] / len(unseen),
        "strong_usd": 1000 * replayed["strong"]["cost_usd"] / len(unseen),
    }


def _summary(splits: list[Row]) -> str:
    cpt50, cpt80, apgr = map(mean, zip(*(s["measures"] for s in splits if s["measures"]), strict=True))
    cells = f"{cpt50:.1f} | {cpt80:.1f} | {apgr:.3f}"
    if not (promised := [split for split in splits if split["promised"]]):
        return f"{cells} | never made | | |"
    quality, share, usd, strong_usd = (
        mean(s[n] for s in promised) for n in ("quality", "strong_share", "usd", "strong_usd")
    )
    held = sum(split["quality"] >= _QUALITY for split in promised)
    return (
        f"{cells} | {held} of {len(promised)} | {quality:.1%} | {share:.0%} | ${usd:.2f} of ${strong_usd:.2f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    print(
        "| Set | Answers | CPT50 | CPT80 | APGR | Promise held | Quality | Strong calls | Per 1,000 |\n|---"
        + "|--:" * 8
        + "|"
    )
    for name, max_answers, label in _RUNS:
        if options.only not in name:
            continue
        with gzip.open(options.folder / f"{name}.jsonl.gz") as lines:
            rows = [row for row in map(json.loads, lines) if not row.get("contaminated")]
        for side in (row[model] for row in rows for model in ("cheap", "strong")):
            side["correct"] = side[label]
        with tempfile.TemporaryDirectory() as folder:
            splits = [_one_split(rows, max_answers, seed, Path(folder)) for seed in range(options.splits)]
        print(
            f"| {name}{', regraded' * (label != 'correct')} | {max_answers} | {_summary(splits)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
