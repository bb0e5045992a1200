import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import norm

from classifier.decisions import DecisionSettings, Policy, abuse_score, fit_policy
from classifier.decisions.outcome import measure_outcome
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace

BINARY = LabelSpace(("bad", "clean"), clean="clean")
THREE = LabelSpace(("hate", "none", "offensive"), clean="none")
MULTI = LabelSpace(("age", "clean", "race"), multi_label=True, clean="clean")


def labelled(targets, space):
    return Labelled([""] * len(targets), targets, space, np.arange(len(targets)))


def fit_binary(abusive_margins, clean_margins, space=BINARY, **targets):
    margins = np.concatenate([abusive_margins, clean_margins])
    abusive = np.arange(len(margins)) < len(abusive_margins)
    logits = np.stack([margins, np.zeros_like(margins)], axis=1)
    validation = labelled(np.stack([abusive, ~abusive], axis=1), space)
    return fit_policy(logits, validation, DecisionSettings(**targets))


def test_the_neutral_policy_changes_nothing():
    logits = np.array([[0.3, -1.0, 2.0], [800.0, -800.0, 0.0]])
    np.testing.assert_allclose(Policy().calibrate(logits, THREE), softmax(logits, axis=1))
    np.testing.assert_allclose(Policy().calibrate(logits, MULTI), expit(logits))
    assert Policy().choose(expit(logits), MULTI)[0].tolist() == [True, False, True]
    assert Policy().actions(softmax(logits, axis=1), THREE) is None


def test_abuse_score_adds_exclusive_classes_and_takes_the_largest_overlapping_one():
    probabilities = np.array([[0.25, 0.4, 0.35]])
    assert abuse_score(probabilities, THREE) == pytest.approx([0.6])
    assert abuse_score(probabilities, MULTI) == pytest.approx([0.35])
    with pytest.raises(KohateError, match=r"data\.clean_label"):
        abuse_score(probabilities, LabelSpace(("a", "b", "c")))


def test_actions_start_at_their_thresholds():
    policy = Policy(review_threshold=0.25, block_threshold=0.75)
    probabilities = np.array([[p, 1 - p] for p in (0.1, 0.25, 0.7, 0.75)])
    assert policy.actions(probabilities, BINARY) == ["allow", "review", "review", "block"]
    assert policy.actions(probabilities, LabelSpace(("a", "b"))) is None


@pytest.mark.parametrize("space", [THREE, MULTI])
def test_a_known_temperature_is_recovered(space):
    random = np.random.default_rng(0)
    logits = random.normal(size=(5000, 3)) * 2
    if space.multi_label:
        targets = random.random(logits.shape) < expit(logits)
    else:
        targets = random.multinomial(1, softmax(logits, axis=1)).astype(bool)
    policy = fit_policy(3 * logits, labelled(targets, space), DecisionSettings())
    assert policy.temperature == pytest.approx(3, rel=0.07)


def test_fifteen_separable_rows_do_not_make_the_model_certain():
    policy = fit_binary(np.full(7, 1.0), np.full(8, -1.0))
    assert expit(1) < policy.calibrate(np.array([[1.0, 0.0]]), BINARY)[0, 0] < 16 / 17


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 999), st.integers(1, 15), st.sampled_from([0.01, 1, 200]))
def test_any_small_fit_keeps_the_argmax_blocks_nothing_and_survives_json(seed, rows, scale):
    random = np.random.default_rng(seed)
    logits = random.normal(size=(rows, 3)) * scale
    targets = np.eye(3, dtype=bool)[random.integers(3, size=rows)]
    policy = fit_policy(logits, labelled(targets, THREE), DecisionSettings(abuse_rate=0.05))
    assert (policy.calibrate(logits, THREE).argmax(axis=1) == logits.argmax(axis=1)).all()
    assert policy.block_threshold is None
    assert policy.notes
    assert Policy.model_validate_json(policy.model_dump_json()) == policy


def test_outcome_is_reweighted_to_the_real_rate():
    abusive = np.arange(200) < 100
    held = np.concatenate([np.arange(100) < 80, np.arange(100) < 5])
    blocked = np.concatenate([np.arange(100) < 50, np.arange(100) < 1])
    outcome = measure_outcome(held, blocked, abusive, 0.02)
    # Of 10,000 comments 200 are abusive: 160 of them are held, and 490 of the 9,800 others.
    assert outcome.held_precision == pytest.approx(160 / 650)
    assert outcome.block_precision == pytest.approx(100 / 198)
    assert outcome.review_per_10k == pytest.approx(650 - 198)
    assert (outcome.missed_per_10k, outcome.wrongly_blocked_per_10k) == pytest.approx((40, 98))


def test_the_row_counts_in_the_notes_are_the_ones_that_suffice():
    # 0.9^29 < 0.05 < 0.9^28. Blocking tolerates 1 false positive in 1,862, and ln(20) * 1861.5 = 5,577.
    small = fit_binary(np.full(28, 3.0), np.full(50, -3.0), abuse_rate=0.02)
    assert "at least 29 abusive rows" in small.notes[0]
    assert "at least 5,577 clean rows" in small.notes[1]
    assert small.review_threshold <= 0.5
    enough = fit_binary(np.full(29, 3.0), np.full(5577, -3.0), abuse_rate=0.02)
    assert enough.notes == []
    assert enough.expected.block_per_10k == pytest.approx(200)


def test_nothing_is_blocked_without_the_abuse_rate_or_with_a_poor_model():
    perfect = fit_binary(np.full(500, 3.0), np.full(500, -3.0))
    assert perfect.block_threshold is None
    assert "decisions.abuse_rate" in perfect.notes[0]
    poor = fit_binary(*np.random.default_rng(0).normal(size=(2, 2000)), abuse_rate=0.3)
    assert poor.block_threshold is None
    assert "no threshold is shown" in poor.notes[0]


def test_fitted_thresholds_meet_their_targets_on_the_true_distribution():
    random = np.random.default_rng(0)
    precise, complete = [], []
    for _ in range(60):
        margins = random.normal(1.5, size=300), random.normal(-1.5, size=900)
        policy = fit_binary(*margins, abuse_rate=0.1, block_precision=0.85)
        block, review = (
            np.log(p / (1 - p)) * policy.temperature
            for p in (policy.block_threshold, policy.review_threshold)
        )
        caught, wronged = 0.1 * norm.sf(block, 1.5), 0.9 * norm.sf(block, -1.5)
        precise.append(caught / (caught + wronged) >= 0.85)
        complete.append(0.9 <= norm.sf(review, 1.5) < 0.98)
    assert np.mean(precise) >= 0.9
    assert np.mean(complete) >= 0.9


def test_missing_evidence_gives_no_actions_and_says_why():
    unnamed = fit_binary(np.ones(9), -np.ones(9), LabelSpace(("a", "b")))
    one_sided = fit_binary(np.ones(0), -np.ones(9))
    empty = fit_binary(np.ones(0), np.ones(0))
    for policy, cause in [(unnamed, "data.clean_label"), (one_sided, "no abusive"), (empty, "no validation")]:
        assert policy.review_threshold is None
        assert cause in policy.notes[0]


def test_label_thresholds_leave_one_half_only_as_evidence_grows():
    def recall_of_a_timid_label(rows):
        targets = np.tile([[True, False, False], [False, True, False]], (rows // 2, 1))
        logits = np.where(targets, [-0.5, 4, 4], -4.0)
        policy = fit_policy(logits, labelled(targets, MULTI), DecisionSettings())
        assert policy.label_thresholds["race"] == 0.5
        return policy.choose(policy.calibrate(logits, MULTI), MULTI)[::2, 0].mean()

    assert recall_of_a_timid_label(4) == 0
    assert recall_of_a_timid_label(600) == 1


def test_the_settings_import_nothing_heavy():
    code = "import sys, classifier.decisions.settings; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
