from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest

from classifier.decisions.traffic import least_abuse_rate
from classifier.reference import starter_log_odds, without_tone
from kohate import Classifier, KohateError, calibrate
from kohate_core.corpus import DataSettings, read_labels, read_table
from kohate_core.storage.bundle import bundled
from tests.kohate.scripted import STORED, Categorised, Scripted, comments, write
from tests.tiny_filter import tiny_filter

UNLABELED = bundled("sample/unlabeled.txt")
RANDOM = np.random.default_rng(0)
TRAFFIC = comments(np.r_[RANDOM.normal(3, 2, 100), RANDOM.normal(-3, 2, 900)])
ROWS = [(text, "bad") for text in comments(RANDOM.normal(3, 2, 300), "욕")]
ROWS += [(text, "clean") for text in comments(RANDOM.normal(-3, 2, 300), "말")]


@pytest.fixture(autouse=True)
def no_starter(monkeypatch):
    """The starter cannot read scripted comments."""
    monkeypatch.setattr(import_module("kohate.commands.calibrate"), "starter_log_odds", lambda *_: None)


@pytest.fixture
def raw(tmp_path):
    return write(tmp_path / "raw.csv", ["text"], zip(TRAFFIC))


@pytest.fixture
def labelled(tmp_path):
    return write(tmp_path / "labelled.csv", ["text", "label"], ROWS)


@pytest.fixture
def again(tmp_path):
    """Each call calibrates the model that the call before it wrote."""
    folders = [STORED]

    def run(source, unlabeled=None, **decisions):
        out = tmp_path / str(len(folders))
        calibrate(
            Scripted.load(folders[-1]), source, out, unlabeled=unlabeled, settings={"decisions": decisions}
        )
        folders.append(out)
        return Scripted.load(out)

    return run


def held(model):
    return np.mean(model.policy.action_levels(model.probabilities(TRAFFIC), model.space) > 0)


def test_a_budget_needs_only_raw_comments(raw, again):
    model = again(raw, review_budget=0.2)
    assert held(model) == model.policy.load.review == 0.2
    assert (
        model.policy.temperature == Classifier.load(STORED).policy.temperature and model.policy.one_threshold
    )


def test_repeated_comments_count_towards_the_budget(tmp_path, again):
    flood = write(tmp_path / "flood.csv", ["text"], zip(TRAFFIC + ["도배 20"] * 1000))
    policy = again(flood, review_budget=0.1).policy
    assert policy.load.review == 0 and "same score" in policy.notes[0]


def test_rows_with_no_label_count_as_raw_comments(tmp_path, labelled, raw, again):
    mixed = write(tmp_path / "mixed.csv", ["text", "label"], ROWS + [(text, "") for text in TRAFFIC])
    apart = calibrate(Scripted.load(STORED), labelled, tmp_path / "apart", unlabeled=raw)
    model = again(mixed)
    assert model.policy.review_threshold == apart["review_threshold"]
    assert (held(model), model.policy.abuse_rate) == pytest.approx((0.1, 0.1), abs=0.03)


def test_what_is_not_given_is_kept(labelled, raw, again):
    first = again(labelled, abuse_rate=0.1, block_precision=0.7).policy
    budgeted = again(raw, review_budget=0.05).policy
    assert budgeted.settings == first.settings.updated({"review_budget": 0.05})
    assert (budgeted.temperature, budgeted.block_threshold) == (first.temperature, first.block_threshold)
    assert first.block_threshold is not None
    assert again(labelled).policy.review_threshold == budgeted.review_threshold
    by_hand = again(raw, threshold=0.3).policy
    assert (by_hand.review_threshold, by_hand.settings.review_budget) == (0.3, None)
    assert again(labelled, block_precision=0.95).policy.settings.block_precision == 0.95


def test_the_estimated_abuse_rate_outlives_a_calibration_without_raw_comments(labelled, raw, again):
    estimated = again(labelled, raw).policy.abuse_rate
    model = again(labelled)
    assert model.policy.abuse_rate == estimated and held(model) == pytest.approx(0.1, abs=0.03)


def test_raw_comments_alone_only_count_the_load(raw, again):
    model, stored = again(raw), Classifier.load(STORED).policy
    assert (model.policy.review_threshold, model.policy.one_threshold) == (stored.review_threshold, False)
    assert model.policy.load.review == held(model)


def test_the_abuse_rate_sets_the_threshold_without_labels(raw, again):
    assert held(again(raw, abuse_rate=0.1)) == pytest.approx(0.1, abs=0.03)


def test_settings_that_the_rows_cannot_support_are_refused(tmp_path, labelled, raw, again):
    with pytest.raises(KohateError, match="--unlabeled"):
        again(labelled, review_budget=0.1)
    assert not (tmp_path / "1").exists()
    again(labelled, abuse_rate=0.1, block_precision=0.7)
    with pytest.raises(KohateError, match="abuse_rate must be checked on labelled rows"):
        again(raw, abuse_rate=0.01)


def test_training_rows_are_not_held_out_rows(tmp_path, labelled, monkeypatch, again):
    monkeypatch.setattr(Scripted, "seen", lambda _, texts: np.arange(len(texts)) % 3 > 0)
    assert again(labelled).policy.validation_rows == 200
    monkeypatch.setattr(Scripted, "seen", lambda _, texts: np.ones(len(texts), dtype=bool))
    with pytest.raises(KohateError, match="not trained on"):
        again(labelled)


def test_bare_links_are_allowed_and_are_no_part_of_the_load(tmp_path):
    texts = [*read_table(UNLABELED, DataSettings()).texts][:100] + [f"https://a.kr/{n}" for n in range(100)]
    policy = calibrate(
        tiny_filter(tmp_path / "a"), texts, tmp_path / "b", settings={"decisions.threshold": 1e-6}
    )
    actions = [each.action for each in Classifier.load(tmp_path / "b").predict(texts)]
    assert policy["load"]["review"] == actions.count("review") / 200 == 0.5


def test_swapped_labels_are_refused(tmp_path, again):
    swapped = [(text, "bad" if label == "clean" else "clean") for text, label in ROWS[290:310]]
    with pytest.raises(KohateError, match="disagree with the model"):
        again(write(tmp_path / "swapped.csv", ["text", "label"], swapped))


def test_category_rules_are_stored_kept_and_applied(tmp_path, raw, labelled, again):
    calibrate(Categorised.load(STORED), raw, tmp_path / "a", settings={"decisions.allow": ["profanity"]})
    calibrate(Categorised.load(tmp_path / "a"), labelled, tmp_path / "b")
    answers = Categorised.load(tmp_path / "b").predict(["profanity 9", "profanity hate 9", "threat -9"])
    assert [each.action for each in answers] == ["allow", "review", "review"]
    assert [each.label for each in answers] == ["clean", "bad", "bad"]
    with pytest.raises(KohateError, match="scores categories"):
        again(raw, allow=["profanity"])


def test_the_starter_is_consulted_only_where_the_labels_are_about_abuse():
    table = read_table(bundled("sample/labelled.csv"), DataSettings())
    rows, raw = read_labels(table, DataSettings()).take(np.arange(80)), ["고마워요", "이 병신아", "고마워요"]
    assert np.sign(starter_log_odds(rows, raw)).tolist() == [-1, 1]
    assert starter_log_odds(replace(rows, targets=~rows.targets), raw) is None


def test_a_sites_tone_is_not_counted_as_abuse():
    chance = np.random.default_rng(0)
    calm = np.r_[chance.normal(-1.5, 1, 2850), chance.normal(2, 1, 150)]
    usual, angry = (least_abuse_rate(without_tone(calm + tone, calm[:200] + tone)) for tone in (0.0, 0.7))
    assert angry == pytest.approx(usual, abs=0.02) and least_abuse_rate(calm + 0.7) > usual + 0.1
    # Near misses among the labels must not pass for the tone.
    assert least_abuse_rate(without_tone(calm, calm[:200] + 2)) == pytest.approx(usual, abs=0.02)


def test_the_command_prints_the_load(tmp_path, cli):
    texts = read_table(UNLABELED, DataSettings()).texts
    code, shown, _ = cli(
        "calibrate", STORED, UNLABELED, "--out", tmp_path, "--set", "decisions.review_budget=0.25"
    )
    share = np.mean([each.action == "review" for each in Classifier.load(tmp_path).predict(list(texts))])
    assert code == 0 and 0.2 < share <= 0.25 and f"Load: {share:.1%} of {len(texts):,} raw comments" in shown
