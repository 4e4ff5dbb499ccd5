"""Coding agents work unchanged through the served graph, and cost less than going direct."""

import itertools
from collections import Counter

import pytest

from bench.gateway import KEY
from tests.agents import task
from tests.agents.cases import CHAT_MODELS, other_vendors
from tests.agents.runs import first_difference

LESSONS = 2
"""Conversations that the planner may learn from before it is judged."""
MIDDLE = frozenset(range(12, 15))


def show(client, case, run, direct):
    """Prints a run's figures, and returns its bill as a share of the direct one."""
    share = run.bill_usd / direct.bill_usd
    calls = dict(Counter(exchange.body.get("model") for exchange in run.exchanges))
    print(
        f"\n{client.name}, {case}: ${run.bill_usd:.4f}, {share:.3f} of ${direct.bill_usd:.4f} direct; {calls}"
    )
    return share


def test_in_strong_mode_only_the_models_name_changes(client, direct, served):
    run = served(client, "strong")
    share = show(client, "strong", run, direct(client))
    run.assert_done()
    assert first_difference(run, direct(client), client.strong) is None
    assert share == pytest.approx(1, abs=0.01)
    for sent, original in zip(run.exchanges, direct(client).exchanges, strict=True):
        for name in ("anthropic-beta", "anthropic-version", "x-openai-internal-codex-responses-lite"):
            assert sent.headers.get(name) == original.headers.get(name)
        assert KEY not in str(sent.headers)


def test_a_cascade_with_a_tenth_refused_saves_a_quarter(client, direct, served):
    run = served(client, "tenth", task.evenly(0.1))
    share = show(client, "a tenth refused", run, direct(client))
    run.assert_done()
    assert share <= 0.75


def half_refused(client, served):
    return (served(client, "half", task.at_random(0.5, seed)) for seed in range(LESSONS + 2))


def test_a_cascade_with_half_refused_settles_near_the_direct_bill(client, direct, served):
    shares = []
    for run in half_refused(client, served):
        shares.append(show(client, f"half refused, conversation {len(shares) + 1}", run, direct(client)))
        run.assert_done()
    settled = shares[LESSONS:]
    assert sum(settled) / len(settled) <= 1.05


@pytest.mark.parametrize("case", ["strong", "tenth", "half"])
def test_receipts_match_the_bill_and_the_direct_run(client, case, direct, served):
    if case == "half":
        run = next(half_refused(client, served))  # The one with the most cold escalations.
    else:
        run = served(client, case, task.evenly(0.1)) if case == "tenth" else served(client, case)
    run.assert_done()
    cost = (sum(receipt["cost_usd"] for receipt in run.receipts) + run.side_runs_usd) / run.bill_usd
    baseline = sum(receipt["baseline_usd"] for receipt in run.receipts) / direct(client).bill_usd
    print(
        f"\n{client.name}, receipts of {case}: cost {cost:.4f} of the bill, baseline {baseline:.3f} of direct"
    )
    assert len(run.receipts) == task.TURNS
    assert cost == pytest.approx(1, abs=0.01)
    assert baseline == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "case", ["other-vendor", *(pytest.param(name, marks=pytest.mark.agents) for name in CHAT_MODELS)]
)
def test_a_client_finishes_on_another_vendors_model(client, case, direct, served):
    run = served(client, case)
    show(client, case, run, direct(client))
    run.assert_done()
    wanted = CHAT_MODELS[case][1] if case in CHAT_MODELS else other_vendors(client).strong
    assert {exchange.body["model"] for exchange in run.exchanges} == {wanted}


def test_translation_keeps_the_other_vendors_cache_warm(client, served):
    run = served(client, "other-vendor")
    run.assert_done()
    for before, after in itertools.pairwise(exchange.tokens for exchange in run.exchanges):
        assert after.read >= 0.99 * before.input


@pytest.mark.parametrize("case", ["cheap-elsewhere", "strong-elsewhere"])
def test_a_conversation_changes_vendor_midway(client, case, direct, served):
    run = served(client, case, MIDDLE)
    show(client, case, run, direct(client))
    run.assert_done()
    authors = [receipt["served_by"] for receipt in run.receipts]
    assert {author.partition("-")[0] for author in authors} == {"claude", "gpt"}
