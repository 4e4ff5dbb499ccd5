"""What `tune` promises, and on what evidence."""

import json
from random import Random

import pytest

from serve_app.config.serve_file import load
from serve_app.learning.tuned_config import tune_config
from serve_app.providers.pairs import numbered_pairs
from tests.support.pairs import write_config, write_pairs


def tune(folder, pairs, kinds=None, quality=None):
    config = write_config(folder, kinds)
    return tune_config(
        config, "default", pairs, numbered_pairs(pairs), folder / "out", quality=quality, max_answers=None
    )


def write_prose(path, verdict):
    """Two rows in three are the same word for word. `verdict` grades the rest."""
    random = Random(0)

    def row(number):
        is_same = random.random() < 2 / 3
        strong = "A fine book, on the whole." if is_same else "Few books are as patient with a reader."
        return {
            "id": number,
            "messages": [{"role": "user", "content": f"Describe book {number}."}],
            "cheap": {"text": "A fine book, on the whole.", "loss": None if is_same else verdict},
            "strong": {"text": strong},
        }

    path.write_text("\n".join(json.dumps(row(number)) for number in range(300)))
    return path


@pytest.mark.parametrize("quality", [None, 0.98])
def test_nothing_is_promised_of_rows_that_cannot_be_graded(tmp_path, quality):
    found = tune(tmp_path, write_prose(tmp_path / "pairs.jsonl", None), quality=quality)
    assert (found["mode"], 150 < found["examples"] < found["rows"]) == ("strong", True)


def test_verdicts_grade_prose_against_the_kinds_limit(tmp_path):
    found = tune(tmp_path, write_prose(tmp_path / "pairs.jsonl", 0))
    assert (found["verdict"], found["quality"], found["strong_share"]) == ("promised", None, 0)
    assert (found["loss"]["mean"], found["loss"]["interval"][1] <= 0.02) == (0, True)


def test_a_limit_that_is_set_wins_over_the_usual_quality_and_audits_go_on(tmp_path):
    kinds = {"default": {"cheap": "cheap", "strong": "strong", "max_loss": 0.1}, "job": {"mode": "cascade"}}
    found = tune(tmp_path, write_pairs(tmp_path / "pairs.jsonl", 200), kinds)
    assert (found["quality"], 0.02 < found["loss"]["interval"][1] <= 0.1) == (None, True)
    after = load(tmp_path / "out/config.yaml").kinds
    assert [(kind.mode, kind.audit_share) for kind in after.values()] == [("cascade", 0.02), ("cascade", 0)]


def test_a_quality_that_allows_more_loss_raises_the_limit_of_that_kind_alone(tmp_path):
    kinds = {"default": {"cheap": "cheap", "strong": "strong"}, "job": {}}
    found = tune(tmp_path, write_pairs(tmp_path / "pairs.jsonl", 200), kinds, quality=0.9)
    limits = [kind.max_loss for kind in load(tmp_path / "out/config.yaml").kinds.values()]
    assert limits == [pytest.approx(found["max_loss"], abs=0.001), 0.02]
