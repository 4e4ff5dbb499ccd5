"""Trains the shipped bucketer on a folder of labelled pairs, and prints how weak it is."""

import sys
from pathlib import Path

import numpy as np

from serve_app.cascade.difficulty import SHIPPED_WEIGHTS, excerpt, slots_of
from serve_app.dialects.chat import CHAT
from serve_app.dialects.reading import read_request
from serve_app.learning import curves
from serve_app.learning.fitting import fit_bucketer
from serve_app.learning.grading import grade
from serve_app.providers.pairs import read_pairs

# One file for each set of questions, so that none is both trained on and held out.
SETS = ("mmlu_mixtral_gpt4_labels", "gsm8k_mixtral_gpt4", "humaneval_gpt35_gpt4", "mbpp_starcoder_gpt35")


def main(folder: Path) -> None:
    rows = [
        (name, list(slots_of(excerpt(read_request(CHAT, pair.request()).view.question))), grades)
        for name in SETS
        for pair in read_pairs(folder / f"{name}.jsonl.gz")
        if (grades := grade(pair, None))
    ]
    gains = np.array([grades.strong - grades.cheap for _, _, grades in rows], dtype=float)
    weights, held_out = fit_bucketer([slots for _, slots, _ in rows], gains)
    SHIPPED_WEIGHTS.write_text(weights.model_dump_json() + "\n")
    for name in SETS:
        own = [
            curves.Escalation(score, gain)
            for (of, _, _), score, gain in zip(rows, held_out, gains, strict=True)
            if of == name
        ]
        print(name, len(own), curves.measures(curves.curve(own)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
