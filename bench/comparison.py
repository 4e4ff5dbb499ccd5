"""Holds the comparison of answers against the labels of every recorded set."""

import argparse
import gzip
import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

import yaml

from gates.base import Answer
from gates.comparing import agree

_SLIPS = Path(__file__).with_name("grader_slips.yaml")


@dataclass
class Tally:
    """How often each verdict was given, by how many of the two answers are marked right."""

    one_right: Counter[bool | None] = field(default_factory=Counter)
    one_right_without_slips: Counter[bool | None] = field(default_factory=Counter)
    both_right: Counter[bool | None] = field(default_factory=Counter)
    slips: int = 0
    """Rows left out of `one_right_without_slips`."""
    same_ids: set[str] = field(default_factory=set)
    """Rows with two different texts that were called the same."""
    durations_s: list[float] = field(default_factory=list)


def share_the_same(verdicts: Counter[bool | None]) -> float:
    return verdicts[True] / verdicts.total()


def _labelled_answers(row: dict[str, Any]) -> Iterator[tuple[Answer, bool]]:
    for side in (row.get("cheap", {}), row.get("strong", {})):
        for recorded in (side, *side.get("samples", ())):
            is_right = recorded.get("correct_regraded", recorded.get("correct"))
            if recorded.get("text") is not None and is_right is not None:
                yield Answer(recorded["text"]), is_right


def _slips(name: str) -> set[str]:
    listed = yaml.safe_load(_SLIPS.read_text()).get(name, {})
    return {f"{prefix}-{number}" for prefix, numbers in listed.items() for number in numbers}


def measure(path: Path) -> Tally:
    """Compares every two answers of each row: cheap, strong and samples."""
    tally, slips = Tally(), _slips(path.name.partition(".")[0])
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            tally.slips += row["id"] in slips
            for (one, one_is_right), (other, other_is_right) in combinations(_labelled_answers(row), 2):
                started = time.process_time()
                verdict = agree(one, other)
                tally.durations_s.append(time.process_time() - started)
                if one_is_right != other_is_right:
                    tally.one_right[verdict] += 1
                    tally.one_right_without_slips[verdict] += row["id"] not in slips
                elif one_is_right:
                    tally.both_right[verdict] += 1
                if verdict and one.text.strip() != other.text.strip():
                    tally.same_ids.add(row["id"])
    return tally


def _cell(verdicts: Counter[bool | None]) -> str:
    return f"{share_the_same(verdicts):.1%} of {verdicts.total():,}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(
        "| Set | One right: the same | Without slips | Both right: the same | Different | Mean time |\n|---"
        + "|--:" * 5
        + "|"
    )
    for path in sorted(parser.parse_args().folder.glob("*.jsonl.gz")):
        if not (tally := measure(path)).durations_s:
            continue
        cells = (
            path.name.partition(".")[0],
            _cell(tally.one_right),
            f"{_cell(tally.one_right_without_slips)} ({tally.slips} rows out)" if tally.slips else "",
            _cell(tally.both_right),
            f"{tally.both_right[False] / tally.both_right.total():.1%}",
            f"{sum(tally.durations_s) / len(tally.durations_s) * 1e6:.0f} µs",
        )
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
