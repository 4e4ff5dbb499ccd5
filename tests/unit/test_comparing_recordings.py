"""The comparison against the labels of real models' answers."""

import pytest

from bench.comparison import measure, share_the_same
from tests.support import needs


@pytest.mark.parametrize(
    ("name", "least_share"),
    [
        ("gsm8k_json_4omini_4o", 0.95),
        ("gsm8k_json_llama8b_llama70b", 0.95),
        ("gsm8k_mixtral_gpt4", 0.95),
        ("gsm8k_pool_4o", 0.95),
        ("gsm8k_smollm2_gpt4_hinted", 0.93),  # 43 pairs, one of them marked right by a slip.
        ("mmlupro_pool_pro", 0.95),
        ("math_l5_qwen7b_o1", 0.8),
        ("rgym_mistral24b_sonnet4", 0.8),
    ],
)
def test_right_answers_are_the_same_as_each_other_and_not_as_wrong_ones(name, least_share):
    tally = measure(needs.data(f"pairs/{name}.jsonl.gz"))
    assert share_the_same(tally.one_right_without_slips) <= 0.01
    assert share_the_same(tally.both_right) >= least_share


@pytest.mark.parametrize(
    "name", ["humaneval_gpt35_gpt4", "mbpp_starcoder_gpt35", "mtbench_mixtral_gpt4", "sob_ministral14b_opus"]
)
def test_wrong_code_extractions_and_chat_are_not_the_same_as_right(name):
    assert share_the_same(measure(needs.data(f"pairs/{name}.jsonl.gz")).one_right) <= 0.01


@pytest.mark.parametrize("name", ["arenahard_gpt35_gpt4", "arenahard_nemo12b_gpt4"])
def test_no_two_essays_are_the_same(name):
    tally = measure(needs.data(f"pairs/{name}.jsonl.gz"))
    assert (tally.same_ids, len(tally.durations_s)) == (set(), 500)
