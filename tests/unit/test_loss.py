"""The measure of quality, and its bounds."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from serve_app.core.loss import Loss

counts = st.integers(0, 5000)


@given(counts, counts, counts)
def test_the_interval_holds_the_mean_and_widens_with_whatever_is_unknown_or_repeated(worse, same, better):
    loss = Loss(worse, same + 1, better)
    low, high = loss.interval()
    assert low <= loss.mean <= high
    repeated = (loss + Loss(repeats=loss.count // 2)).interval()
    assert repeated[0] <= low + 1e-5
    assert repeated[1] >= high - 1e-5
    assert (loss + Loss(unknown=50)).interval()[1] >= (loss + Loss(same=50)).interval()[1]


def test_however_often_it_is_looked_at_it_seldom_passes_a_loss_at_the_limit():
    random = Random(0)

    def ever_passes():
        loss = Loss()
        for _ in range(60):
            loss += Loss.of(random.choices((1, 0, -1), (5, 92, 3), k=50))
            if loss.is_surely_within(0.02):
                return True
        return False

    assert sum(ever_passes() for _ in range(400)) <= 20


def test_nothing_measured_is_no_pass():
    assert (Loss().mean, Loss().summary(), Loss().is_surely_within(0.5)) == (None, None, False)
    mostly_ungraded = Loss(same=600, unknown=400)
    assert (mostly_ungraded.mean, mostly_ungraded.is_surely_within(0.02)) == (None, False)
    assert not Loss(same=5000, repeats=4990).is_surely_within(0.02)


def test_the_forecast_of_comparisons_is_about_what_it_then_takes():
    like = Loss(5, 90, 5)
    taken = next(n for n in range(1, 100) if Loss(5 * n, 90 * n, 5 * n).is_surely_within(0.02)) * 100
    assert Loss().more_needed(0.02, like) == pytest.approx(taken, rel=0.15)
    assert Loss().more_needed(0.02, Loss(5, 95)) == float("inf")
