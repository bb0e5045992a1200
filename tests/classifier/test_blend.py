"""The band outside which a model's network is not run."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from classifier.decisions.policy import Policy
from classifier.teacher.blend import LOST_SHARE, Blend
from kohate_core.labels import LabelSpace

SPACE = LabelSpace(("bad", "clean"), clean="clean")
POLICY = Policy(review_threshold=0.6)
TEXTS = list(map(str, range(4000)))
TEACHERS = np.random.default_rng(0).normal(-1, 2, len(TEXTS))
NETWORKS = TEACHERS + np.random.default_rng(1).normal(0, 1, len(TEXTS))


class Table:
    """Gives the text `"7"` the seventh log odds."""

    window = 300

    def __init__(self, log_odds):
        self.log_odds, self.read = log_odds, []

    def logits(self, texts):
        self.read += texts
        return np.outer(self.log_odds[list(map(int, texts))], [0.5, -0.5]).astype(np.float32)


def blend(band=None):
    return Blend(Table(NETWORKS), Table(TEACHERS), 0.25, SPACE, band)


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.integers(0, 99), min_size=1), st.floats(0, 0.5), st.floats(0.5, 1))
def test_the_network_reads_the_texts_in_the_band_whatever_else_is_in_the_batch(rows, lowest, highest):
    model = blend((lowest, highest))
    found = model.logits([TEXTS[row] for row in rows]) @ [1, -1]
    inside = (expit(TEACHERS) >= lowest) & (expit(TEACHERS) <= highest)
    expected = np.where(inside, 0.25 * TEACHERS + 0.75 * NETWORKS, TEACHERS)
    np.testing.assert_allclose(found, expected[rows], atol=1e-5)
    assert model.network.read == [TEXTS[row] for row in rows if inside[row]]


def test_a_fitted_band_keeps_the_held_comments_and_skips_many_others():
    whole = blend()
    banded = replace(blend(), band=whole.band_for(TEXTS, POLICY))
    before, after = (POLICY.answers(model.logits(TEXTS), SPACE).levels > 0 for model in (whole, banded))
    assert 0 < (before != after).sum() <= np.ceil(LOST_SHARE * before.sum())
    assert len(banded.network.read) < 0.6 * len(TEXTS)


def test_too_few_held_comments_give_no_band():
    assert blend().band_for(TEXTS[:400], POLICY) is None
