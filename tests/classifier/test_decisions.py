import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from scipy.stats import norm

from classifier.categories import CATEGORY_OUTPUTS
from classifier.decisions.abuse import abuse_score
from classifier.decisions.fitting import fit_policy
from classifier.decisions.outcome import measure_outcome
from classifier.decisions.policy import Policy
from classifier.decisions.settings import DecisionSettings
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled, LabelSpace

BINARY = LabelSpace(("bad", "clean"), clean="clean")
THREE = LabelSpace(("hate", "none", "offensive"), clean="none")
MULTI = LabelSpace(("age", "clean", "race"), multi_label=True, clean="clean")


def labelled(targets, space):
    return Labelled([""] * len(targets), targets, space, np.arange(len(targets)))


def two_columns(margins):
    return np.stack([margins, np.zeros_like(margins)], axis=1)


def binary_rows(abusive_margins, clean_margins, space=BINARY):
    margins = np.concatenate([abusive_margins, clean_margins])
    abusive = np.arange(len(margins)) < len(abusive_margins)
    return two_columns(margins), labelled(np.stack([abusive, ~abusive], axis=1), space)


def fit_binary(abusive_margins, clean_margins, space=BINARY, traffic=None, **targets):
    rows = binary_rows(abusive_margins, clean_margins, space)
    traffic = None if traffic is None else two_columns(traffic)
    return fit_policy(*rows, DecisionSettings(**targets), traffic=traffic)


def margin_of(threshold, policy):
    return logit(threshold) * policy.temperature


def true_macro_f1(cut, rate):
    """For margins of N(2, 2²) and N(-2, 2²), which is a calibrated model with an AUC of 0.92."""
    caught, wronged = rate * norm.sf(cut, 2, 2), (1 - rate) * norm.sf(cut, -2, 2)
    missed, passed = rate - caught, 1 - rate - wronged
    return caught / (2 * caught + wronged + missed) + passed / (2 * passed + wronged + missed)


def drawn(random, abusive, clean):
    return random.normal(2, 2, abusive), random.normal(-2, 2, clean)


def test_rows_that_were_picked_for_their_scores_sharpen_the_threshold_and_promise_nothing():
    losses = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        traffic, (abusive, clean) = np.r_[drawn(random, 500, 4500)], drawn(random, 20, 20)
        near = random.normal(1.5, 0.5, 200)
        is_abuse = random.random(200) < expit(near + logit(0.1))
        logits, rows = binary_rows(np.r_[abusive, near[is_abuse]], np.r_[near[~is_abuse], clean])
        known = replace(rows, suggested=frozenset(range(20, 220)))
        policies = [
            fit_policy(*given, DecisionSettings(), traffic=two_columns(traffic))
            for given in ((logits, known), binary_rows(abusive, clean), (logits, rows))
        ]
        cuts = [margin_of(policy.review_threshold, policy) for policy in policies]
        best = true_macro_f1(np.linspace(-3, 6, 200), 0.1).max()
        losses.append([best - true_macro_f1(cut, 0.1) for cut in cuts])
        assert policies[0].expected.held_recall == (abusive >= cuts[0]).mean()
    known, without, taken_as_fair = np.mean(losses, axis=0)
    assert known < min(without, taken_as_fair) / 2


def test_the_neutral_policy_changes_nothing():
    logits = np.array([[0.3, -1.0, 2.0], [800.0, -800.0, 0.0]])
    np.testing.assert_allclose(Policy().calibrate(logits, THREE), softmax(logits, axis=1))
    np.testing.assert_allclose(Policy().calibrate(logits, MULTI), expit(logits))
    assert Policy().choose(expit(logits), MULTI)[0].tolist() == [True, False, True]
    assert Policy().action_levels(np.eye(3), THREE).tolist() == [1, 0, 1]


def test_abuse_score_adds_exclusive_classes_and_takes_the_largest_overlapping_one():
    probabilities = np.array([[0.25, 0.4, 0.35]])
    assert abuse_score(probabilities, THREE) == pytest.approx([0.6])
    assert abuse_score(probabilities, MULTI) == pytest.approx([0.35])
    with pytest.raises(KohateError, match=r"data\.clean_label"):
        abuse_score(probabilities, LabelSpace(("a", "b", "c")))


def test_actions_start_at_their_thresholds():
    policy = Policy(review_threshold=0.25, block_threshold=0.75)
    probabilities = np.array([[p, 1 - p] for p in (0.1, 0.25, 0.7, 0.75)])
    assert policy.action_levels(probabilities, BINARY).tolist() == [0, 1, 1, 2]
    assert not policy.action_levels(probabilities, LabelSpace(("a", "b"))).any()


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


def test_one_wrong_label_among_twenty_does_not_ruin_the_threshold():
    losses = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        traffic, (abusive, clean) = np.r_[drawn(random, 1500, 1500)], drawn(random, 10, 9)
        policy = fit_binary(abusive, np.r_[clean, 14], traffic=traffic)
        losses.append(true_macro_f1(0, 0.5) - true_macro_f1(margin_of(policy.review_threshold, policy), 0.5))
    assert np.mean(losses) < 0.025 and max(losses) < 0.15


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
    small = fit_binary(np.full(28, 3.0), np.full(50, -3.0), abuse_rate=0.02, review_recall=0.9)
    assert "at least 29 abusive rows" in small.notes[0]
    assert "at least 5,577 clean rows" in small.notes[1]
    assert small.review_threshold <= 0.5
    enough = fit_binary(np.full(29, 3.0), np.full(5577, -3.0), abuse_rate=0.02, review_recall=0.9)
    assert enough.notes == []
    assert enough.expected.block_per_10k == pytest.approx(200)


def test_nothing_is_blocked_without_the_abuse_rate_or_with_a_poor_model():
    perfect = fit_binary(np.full(500, 3.0), np.full(500, -3.0))
    assert perfect.block_threshold is None
    assert "Nothing is blocked" in perfect.notes[-1] and "decisions.abuse_rate" in perfect.notes[-1]
    poor = fit_binary(*np.random.default_rng(0).normal(size=(2, 2000)), abuse_rate=0.3)
    assert poor.block_threshold is None
    assert "no threshold is shown" in poor.notes[0]


def test_fitted_thresholds_meet_their_targets_on_the_true_distribution():
    random = np.random.default_rng(0)
    precise, complete = [], []
    for _ in range(60):
        margins = random.normal(1.5, size=300), random.normal(-1.5, size=900)
        policy = fit_binary(*margins, abuse_rate=0.1, block_precision=0.85, review_recall=0.9)
        block, review = (margin_of(p, policy) for p in (policy.block_threshold, policy.review_threshold))
        caught, wronged = 0.1 * norm.sf(block, 1.5), 0.9 * norm.sf(block, -1.5)
        precise.append(caught / (caught + wronged) >= 0.85)
        complete.append(0.9 <= norm.sf(review, 1.5) < 0.98)
    assert np.mean(precise) >= 0.9
    assert np.mean(complete) >= 0.9


def test_a_task_with_no_harmless_label_keeps_the_likeliest_class():
    space = LabelSpace(("a", "b"))
    policy = fit_binary(np.ones(9), -np.ones(9), space, traffic=np.full(500, -1.0))
    assert policy.review_threshold is None and "data.clean_label" in policy.notes[0]
    assert policy.choose(np.array([[0.51, 0.49], [0.49, 0.51]]), space).argmax(1).tolist() == [0, 1]


@pytest.mark.parametrize("clean_rows", [0, 9])
def test_without_both_kinds_of_row_the_threshold_is_even_odds_and_a_note_says_why(clean_rows):
    policy = fit_binary(np.ones(0), -np.ones(clean_rows))
    assert (policy.temperature, policy.review_threshold) == pytest.approx((1, 0.5), abs=0.03)
    assert "not calibrated" in policy.notes[0]


def test_label_thresholds_leave_one_half_only_as_evidence_grows():
    def threshold_of_a_timid_label(rows):
        targets = np.tile([[True, False, False], [False, True, False]], (rows // 2, 1))
        logits = np.where(targets, [-0.5, 4, 4], -4.0)
        policy = fit_policy(logits, labelled(targets, MULTI), DecisionSettings())
        assert policy.label_thresholds["race"] == 0.5
        return policy.label_thresholds["age"] - policy.calibrate(logits, MULTI)[0, 0]

    assert threshold_of_a_timid_label(4) > 0 > threshold_of_a_timid_label(600)


@pytest.mark.parametrize("rate", [0.05, 0.15, 0.45, 0.75])
def test_the_default_threshold_is_near_the_best_for_the_traffic(rate):
    random = np.random.default_rng(0)
    best = true_macro_f1(np.linspace(-6, 6, 500), rate).max()
    for _ in range(4):
        traffic = np.concatenate(drawn(random, round(4000 * rate), round(4000 * (1 - rate))))
        policy = fit_policy(
            *binary_rows(*drawn(random, 1, 1)),
            DecisionSettings(),
            out_of_fold=binary_rows(*drawn(random, 200, 200)),
            traffic=two_columns(traffic),
        )
        cut = margin_of(policy.review_threshold, policy)
        assert true_macro_f1(cut, rate) > best - 0.02
        assert policy.load.review == pytest.approx((traffic >= cut).mean())
        assert (policy.abuse_rate, policy.load.review) == pytest.approx((rate, rate), abs=0.07)


def test_without_raw_comments_the_traffic_is_like_the_labelled_rows_or_has_the_given_rate():
    margins = drawn(np.random.default_rng(0), 50, 50)
    for rate, policy in [(0.5, fit_binary(*margins)), (0.05, fit_binary(*margins, abuse_rate=0.05))]:
        best = true_macro_f1(np.linspace(-6, 6, 500), rate).max()
        assert true_macro_f1(margin_of(policy.review_threshold, policy), rate) > best - 0.01
        assert ("suits traffic with 50% abuse" in policy.notes[0]) == (rate == 0.5)


def test_traffic_with_no_abuse_is_left_alone():
    random = np.random.default_rng(0)
    policy = fit_binary(
        random.normal(4, size=50), random.normal(-4, size=50), traffic=random.normal(-4, size=2000)
    )
    assert policy.load.review == 0 and 0.1 < policy.review_threshold < 0.95


def test_labels_that_were_reported_do_not_let_most_abuse_through():
    for seed in range(3):
        random = np.random.default_rng(seed)
        traffic, (abusive, clean) = np.r_[drawn(random, 600, 3400)], drawn(random, 1000, 1000)
        # The most blatant abuse, and the harmless comments that look worst.
        rows = binary_rows(np.sort(abusive)[-200:], random.permutation(np.sort(clean)[-500:])[:200])
        starter = traffic + random.normal(0, 0.5, len(traffic))
        best, losses = true_macro_f1(np.linspace(-6, 6, 500), 0.15).max(), []
        for odds in (None, starter):
            policy = fit_policy(*rows, DecisionSettings(), traffic=two_columns(traffic), starter=odds)
            losses.append(best - true_macro_f1(margin_of(policy.review_threshold, policy), 0.15))
        assert losses[1] < 0.03 < losses[0]


@pytest.mark.parametrize("margin", [-5.0, 5.0])
def test_a_flood_of_one_comment_does_not_move_the_default_threshold(margin):
    random = np.random.default_rng(0)
    traffic, rows = np.r_[*drawn(random, 300, 1700), margin], drawn(random, 50, 50)
    calm, flooded = (fit_binary(*rows, traffic=np.r_[traffic, np.full(n, margin)]) for n in (0, 6000))
    assert flooded.review_threshold == calm.review_threshold
    assert (flooded.load.review > 0.7) == (margin > 0) and flooded.load.rows == 8001


def test_with_no_labels_it_holds_as_much_as_the_starter():
    traffic, none = np.linspace(-3, -1, 1000), binary_rows(np.ones(0), np.ones(0))
    starter = np.r_[np.ones(7), -np.ones(93)]
    policy = fit_policy(*none, DecisionSettings(), traffic=two_columns(traffic), starter=starter)
    assert policy.load.review == 0.07 and policy.abuse_rate is None


def with_categories(margins, *kinds):
    """Outputs for these margins. `kinds` holds each row's logits by category."""
    scores = [[row.get(name, -9.0) for name in CATEGORY_OUTPUTS] for row in kinds]
    return np.hstack([two_columns(np.array(margins, dtype=float)), scores])


def fit_to_traffic(traffic, **asked):
    return fit_policy(traffic[:0], Labelled.empty(BINARY), DecisionSettings(**asked), traffic=traffic)


@pytest.mark.parametrize(
    ("asked", "levels"),
    [
        ({}, [1, 1, 1, 1, 0, 0]),
        ({"allow": ["profanity"]}, [0, 1, 1, 1, 0, 0]),
        ({"always_hold": []}, [1, 1, 1, 0, 0, 0]),
        ({"always_hold": ["threat", "hate"]}, [1, 1, 1, 0, 1, 1]),
        ({"allow": ["sexual"]}, [1, 1, 1, 0, 0, 0]),
    ],
)
def test_categories_allow_and_hold_whatever_the_abuse_score(asked, levels):
    kinds = [{"profanity": 4}, {"profanity": 4, "hate": 1}, {}, {"sexual": 3}, {"threat": 0.2}, {"hate": 3}]
    outputs = with_categories([5, 5, 5, -5, -5, -5], *kinds)
    policy = Policy.model_validate_json(fit_to_traffic(outputs, threshold=0.5, **asked).model_dump_json())
    answers = policy.answers(outputs, BINARY)
    assert answers.levels.tolist() == answers.chosen[:, 0].tolist() == levels
    assert policy.load.review == np.mean(levels)


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(0, 999), st.integers(1, 99))
def test_the_budget_counts_what_categories_hold_and_holds_those_first(seed, room):
    margins, threats, swearing = np.random.default_rng(seed).normal(0, 2, (3, 200))
    kinds = [{"threat": a - 1, "profanity": b - 3} for a, b in zip(threats, swearing, strict=True)]
    outputs = with_categories(margins, *kinds)
    policy = fit_to_traffic(outputs, review_budget=room / 200, allow=["profanity"])
    held, sure = policy.answers(outputs, BINARY).levels > 0, expit(threats - 1) >= 0.8
    assert room - 1 <= held.sum() <= room
    assert held[sure].all() or sure.sum() > room


def test_category_rules_need_known_names_and_a_model_that_scores_them():
    with pytest.raises(KohateError, match="scores categories"):
        fit_binary(np.ones(5), -np.ones(5), always_hold=["threat"])
    with pytest.raises(KohateError, match="'swearing' is not a category"):
        DecisionSettings().updated({"allow": "swearing"})
    with pytest.raises(KohateError, match="in both"):
        DecisionSettings().updated({"allow": ["hate"], "always_hold": ["hate"]})


def test_out_of_fold_rows_never_support_blocking():
    many, asked = binary_rows(np.full(500, 3.0), np.full(500, -3.0)), DecisionSettings(abuse_rate=0.4)
    assert fit_policy(*many, asked).block_threshold is not None
    assert (
        fit_policy(*binary_rows(np.full(2, 3.0), np.full(2, -3.0)), asked, out_of_fold=many).block_threshold
        is None
    )


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.integers(0, 999), st.sampled_from([BINARY, THREE, MULTI]), st.floats(0.01, 0.99))
def test_a_comment_is_labelled_harmless_exactly_when_it_is_allowed(seed, space, threshold):
    policy = Policy(review_threshold=threshold, label_thresholds={"age": 0.8} if space.multi_label else {})
    probabilities = policy.calibrate(
        np.random.default_rng(seed).normal(size=(50, len(space.names))) * 2, space
    )
    chosen = policy.choose(probabilities, space)
    allowed = policy.action_levels(probabilities, space) == 0
    assert (chosen[:, space.names.index(space.clean)] == allowed).all()
    assert (chosen[:, ~space.clean_columns].any(1) == ~allowed).all()
    assert space.multi_label or (chosen.sum(1) == 1).all()


def test_a_held_comment_gets_the_labels_that_reach_their_thresholds_or_else_the_nearest():
    policy = Policy(review_threshold=0.3, label_thresholds={"age": 0.8, "race": 0.4})
    chosen = policy.choose(np.array([[0.9, 0.9, 0.5], [0.6, 0.9, 0.35], [0.2, 0.1, 0.2]]), MULTI)
    assert list(map(MULTI.name, chosen)) == [["age", "race"], ["race"], ["clean"]]


def test_a_multi_label_model_with_no_actions_gives_the_clean_label_only_when_it_gives_no_other():
    chosen = Policy().choose(np.array([[0.9, 0.9, 0.1], [0.1, 0.1, 0.1]]), MULTI)
    assert list(map(MULTI.name, chosen)) == [["age"], ["clean"]]


def test_a_policy_from_0_3_0_keeps_its_labels_and_its_actions_when_saved_again():
    stored = json.loads((Path(__file__).parents[1] / "fixtures/format-2/plm/kohate.json").read_text("utf-8"))
    policy = Policy.model_validate_json(Policy.model_validate(stored["policy"]).model_dump_json())
    probabilities = np.array([[0.1, 0.9], [0.3, 0.7], [0.6, 0.4]])
    assert policy.action_levels(probabilities, BINARY).tolist() == [0, 1, 1]
    assert list(map(BINARY.name, policy.choose(probabilities, BINARY))) == ["clean", "clean", "bad"]


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([-900, -2, -1, 0, 1, 2, 900]), min_size=1, max_size=60), st.floats(0.01, 0.99)
)
def test_a_budget_is_filled_as_far_as_ties_allow_and_never_overrun(margins, budget):
    margins = np.array(margins, dtype=float)
    policy = fit_binary(np.ones(0), np.ones(0), traffic=margins, review_budget=budget)
    shares = [(margins > cut).mean() for cut in margins]
    # Scores move a little with the batch that they are in.
    held = policy.action_levels(policy.calibrate(two_columns(margins + 1e-5), BINARY), BINARY).mean()
    assert held == policy.load.review == max(share for share in shares if share <= budget + 1e-9)


def test_blocked_comments_do_not_use_up_the_budget():
    traffic = np.r_[np.full(300, 9.0), np.linspace(-5, 0, 700)]
    policy = fit_binary(
        np.full(500, 8.0), np.full(500, -3.0), traffic=traffic, abuse_rate=0.3, review_budget=0.1
    )
    assert (policy.load.block, policy.load.review) == (0.3, 0.1)


@pytest.mark.parametrize(
    ("asked", "space", "cause"),
    [
        ({"review_budget": 0.1}, BINARY, "--unlabeled"),
        ({"review_recall": 0.9}, BINARY, "abusive labelled rows"),
        ({"block_precision": 0.8}, BINARY, "abuse_rate"),
        ({"threshold": 0.7}, LabelSpace(("a", "b")), "clean_label"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(asked, space, cause):
    with pytest.raises(KohateError, match=cause):
        fit_binary(np.ones(0), -np.ones(5), space, **asked)


def test_two_rules_for_the_review_threshold_are_refused():
    with pytest.raises(KohateError, match="threshold and review_budget"):
        DecisionSettings().updated({"threshold": 0.5, "review_budget": 0.1})


def test_the_settings_import_nothing_heavy():
    code = "import sys, classifier.decisions.settings; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
