"""The loss of a recorded answer: what settles it, and what leaves it unknown."""

import msgspec
import pytest

from serve_app.learning.grading import compare, loss_of
from serve_app.providers.pairs import Pair

ESSAY, OTHER_ESSAY = "Rivers shape the land slowly, and towns follow them.", "Towns grow up beside water."


def pair(cheap, strong, **more):
    return msgspec.convert({"id": 1, "messages": [], "cheap": cheap, "strong": strong, **more}, Pair)


def said(text, **more):
    return {"text": f"The answer is {text}." if isinstance(text, int) else text, **more}


@pytest.mark.parametrize(
    ("cheap", "strong", "loss", "basis"),
    [
        ({"correct": True}, {"correct": False}, -1, "labels"),
        (said(7, correct=False, loss=0), said(8, correct=True), 1, "labels"),
        (said(7), said("<think>The answer is 8.</think>The answer is 7."), 0, "same"),
        (said(7, correct=False), said(7), 0, "same"),
        (said(7), said(8), 1, "differ"),
        (said(7, loss=-1), said(8), -1, "verdict"),
        (said(ESSAY), said(OTHER_ESSAY), None, None),
        (said(ESSAY), said(8), None, None),
        # One side's label, as feedback leaves it.
        (said(ESSAY, correct=True, loss=1), said(OTHER_ESSAY), 1, "verdict"),
        (said(ESSAY, correct=True), said(OTHER_ESSAY), None, None),
        (said(ESSAY, correct=False), said(OTHER_ESSAY), None, None),
        (said(ESSAY), said(OTHER_ESSAY, correct=True), None, None),
        (said(7, correct=True), said(8), 0, "differ"),
        (said(7), said(8, correct=False), 0, "differ"),
        (said(7), said(8, correct=True), 1, "differ"),
        (said(7), {"correct": True}, None, None),
    ],
)
def test_the_loss_rests_on_the_best_evidence_there_is(cheap, strong, loss, basis):
    assert compare(pair(cheap, strong), None) == (loss, basis)


@pytest.mark.parametrize(
    ("verdicts", "loss"),
    [
        (["strong", "strong"], 1),
        (["cheap", "cheap"], -1),
        (["strong", "cheap"], 0),
        (["strong", "tie"], 0),
        (["strong", None], None),
        ([], None),
    ],
)
def test_an_answer_is_worse_only_if_it_lost_in_both_orders(verdicts, loss):
    assert loss_of(pair(said(ESSAY), said(OTHER_ESSAY), judge={"verdicts": verdicts}), None) == loss


def test_a_sample_has_its_own_loss_or_that_of_the_answer_it_comes_to():
    samples = [said(8), said(7), said(9), said(ESSAY), said(ESSAY, loss=0)]
    recorded = pair(said(7, samples=samples), said(8), judge={"verdicts": ["cheap", "cheap"]})
    assert [loss_of(recorded, None, sample) for sample in recorded.cheap.samples] == [0, -1, 1, None, 0]


def test_a_reference_grades_samples_too():
    recorded = pair(said(7, samples=[said(9)]), said(8), reference=9)
    assert (loss_of(recorded, None), loss_of(recorded, None, recorded.cheap.samples[0])) == (0, -1)
