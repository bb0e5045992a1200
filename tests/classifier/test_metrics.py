import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import metrics as reference

from classifier import metrics

quick = settings(derandomize=True, max_examples=30, deadline=None, database=None)


def one_hot(labels, width=4):
    return np.eye(width, dtype=bool)[labels]


def noisy(labels, share_wrong, random, width=4):
    return np.where(
        random.random(len(labels)) < share_wrong, random.integers(width, size=len(labels)), labels
    )


@quick
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12))
def test_single_label_figures_match_scikit_learn(pairs):
    true, chosen = np.array(pairs).T
    truth, predicted = one_hot(true), one_hot(chosen)
    assert metrics.macro_f1(truth, predicted) == pytest.approx(
        reference.f1_score(true, chosen, average="macro")
    )
    assert metrics.accuracy(truth, predicted) == pytest.approx((true == chosen).mean())
    expected = reference.precision_recall_fscore_support(
        true, chosen, labels=range(4), average=None, zero_division=0
    )
    found = [(c.precision, c.recall, c.f1, c.support) for c in metrics.per_class(truth, predicted)]
    np.testing.assert_allclose(found, np.transpose(expected))
    counted = [[pairs.count((row, column)) for column in range(4)] for row in range(4)]
    assert metrics.confusion(truth, predicted).tolist() == counted


@quick
@given(arrays(bool, (6, 3)), arrays(float, (6, 3), elements=st.sampled_from([0.1, 0.4, 0.6, 0.9])))
def test_multi_label_figures_match_scikit_learn_with_ties_and_empty_rows(truth, scores):
    assert metrics.macro_f1(truth, scores > 0.5, multi_label=True) == pytest.approx(
        reference.f1_score(truth, scores > 0.5, average="macro", zero_division=0)
    )


def test_an_absent_label_counts_only_in_a_multi_label_task():
    assert metrics.macro_f1(one_hot([0, 1]), one_hot([0, 1])) == 1
    both = np.array([[True, True, False, False]])
    assert metrics.macro_f1(both, both) == 0.5


def test_intervals_match_a_plain_bootstrap_over_rows():
    random = np.random.default_rng(1)
    true = random.integers(4, size=200)
    truth, first, second = (one_hot(noisy(true, share, random)) for share in (0, 0.3, 0.4))
    draws = random.integers(200, size=(1500, 200))
    plain = np.array([[metrics.macro_f1(truth[d], model[d]) for model in (first, second)] for d in draws])
    gaps = plain[:, 0] - plain[:, 1]

    interval, _ = metrics.f1_intervals(truth, first)
    assert [interval.low, interval.high] == pytest.approx(np.percentile(plain[:, 0], [2.5, 97.5]), abs=0.01)
    paired = metrics.paired_difference(truth, first, second)
    assert [paired.low, paired.high] == pytest.approx(np.percentile(gaps, [2.5, 97.5]), abs=0.015)
    assert paired.share_above_zero == pytest.approx((gaps > 0).mean(), abs=0.04)
    assert paired.difference == pytest.approx(
        metrics.macro_f1(truth, first) - metrics.macro_f1(truth, second)
    )


def test_a_model_paired_with_itself_differs_in_no_resample():
    truth, predicted = one_hot([0, 1, 2, 3] * 5), one_hot([0, 1, 1, 0] * 5)
    assert metrics.paired_difference(truth, predicted, predicted) == metrics.PairedDifference(0, 0, 0, 0)


def test_a_rate_of_zero_keeps_an_interval():
    # Wilson's upper end at 0 of n is z² / (n + z²).
    assert metrics.wilson_interval(0, 12) == pytest.approx((0, 1.96**2 / (12 + 1.96**2)), abs=1e-4)
