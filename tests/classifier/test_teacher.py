"""The linear teacher, on comments whose insults are made up, so that no model knows them beforehand."""

import random

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import kohate
from classifier.teacher.fitting import blank_teacher, fit_to_labels, fit_to_targets
from classifier.teacher.priors import SeedWords
from classifier.teacher.regression import BIAS_SCALE, fit_offset_regression
from kohate import Classifier, KohateError
from kohate_core.labels import Labelled, LabelSpace
from tests.support import COMMENTS, LABELLED, QUICK, write_csv

SPACE = LabelSpace(("bad", "clean"), clean="clean")
INSULTS = ("뿌꾸빵", "쩨록퉁", "흐랴뽕", "캬뮤릉", "뗴쭈깡", "퓨텨롱")


def comments(count, insults, seed):
    """Every other one has an insult."""
    chance = random.Random(seed)
    return [chance.choice(COMMENTS) + f" {chance.choice(insults)}" * (n % 2 == 0) for n in range(count)]


def labelled_of(texts):
    return Labelled(texts, np.eye(2, dtype=bool)[np.arange(len(texts)) % 2], SPACE, np.arange(len(texts)))


def file_of(path, texts):
    return write_csv(path, [(text, SPACE.names[n % 2]) for n, text in enumerate(texts)])


def accuracy(logits):
    return np.mean(logits[:, :2].argmax(1) == np.arange(len(logits)) % 2)


def taught(texts, **options):
    return fit_to_labels(blank_teacher(texts + COMMENTS, 2), labelled_of(texts), COMMENTS, **options)


@pytest.mark.parametrize("classes", [1, 3])
def test_the_regression_is_scikit_learns(classes):
    chance = np.random.default_rng(0)
    features = chance.normal(size=(200, 5)).astype(np.float32)
    truth = (features[:, :3] + chance.normal(size=(200, 3)))[:, : max(2, classes)].argmax(1)
    targets = np.eye(3)[truth] if classes > 1 else truth[:, None].astype(float)
    found = fit_offset_regression(
        sparse.csr_array(features), targets, 0 * targets, 1 + 0 * targets, classes > 1
    )
    with_bias = np.column_stack([features, np.full(200, BIAS_SCALE)])
    expected = (
        LogisticRegression(fit_intercept=False, tol=1e-8).fit(with_bias, truth).decision_function(with_bias)
    )
    np.testing.assert_allclose(found.logits(features).squeeze(), expected, atol=0.02)


def test_seed_words_teach_insults_that_no_labelled_row_has_from_ten_labels_a_class():
    known, unseen = comments(20, INSULTS[:2], 0), comments(200, INSULTS[2:], 1)
    assert accuracy(taught(known, seed_words=INSULTS)[0].logits(unseen)) > 0.9
    assert accuracy(taught(known)[0].logits(unseen)) < 0.7


def test_labels_add_to_what_the_teacher_knew_and_leave_its_categories_alone():
    old, new = comments(400, INSULTS[:3], 0), comments(100, INSULTS[3:], 1)
    targets = np.eye(2, dtype=np.float32)[np.arange(400) % 2][:, [0, 1, 0]]
    before = fit_to_targets(blank_teacher(old, 3), old, targets, exclusive=2)
    after, _ = fit_to_labels(before, labelled_of(new), COMMENTS)
    texts = comments(200, INSULTS, 2)
    assert accuracy(after.logits(texts)) > 0.9 > accuracy(before.logits(texts))
    np.testing.assert_allclose(after.logits(texts)[:, 2], before.logits(texts)[:, 2], atol=1e-5)


def test_an_unknown_target_teaches_nothing():
    texts, targets = comments(100, INSULTS, 0), np.eye(2, dtype=np.float32)[np.arange(100) % 2]
    targets[50:] = np.nan
    blank = blank_teacher(texts, 2)
    both = (fit_to_targets(blank, texts[:n], targets[:n], exclusive=0).logits(texts) for n in (50, 100))
    np.testing.assert_allclose(*both, atol=1e-5)


def test_out_of_fold_scores_do_not_know_their_own_labels():
    teacher, out_of_fold = taught(COMMENTS[:200])
    assert accuracy(teacher.logits(COMMENTS[:200])) > 0.9 and accuracy(out_of_fold) < 0.6


def test_seed_words_are_text_and_not_patterns():
    assert SeedWords(("a.c", "(")).scores(["abc", "A.C ("])[:, 0].tolist() == pytest.approx([0, 2**0.5])


def test_seed_words_reach_a_small_run_and_are_refused_where_nothing_would_read_them(tmp_path):
    train = file_of(tmp_path / "train.csv", comments(40, INSULTS[:2], 0))
    settings = QUICK | {"train.seed_words": INSULTS}
    kohate.train(train, tmp_path / "model", classifier="teacher", settings=settings)
    assert accuracy(Classifier.load(tmp_path / "model").logits(comments(200, INSULTS[2:], 1))) > 0.9
    with pytest.raises(KohateError, match="Seed words"):
        kohate.train(train, tmp_path / "other", classifier="linear", settings=settings)


@pytest.mark.parametrize("kind", ["teacher", "linear"])
def test_generations_keep_what_was_known_and_do_not_grow(tmp_path, kind):
    """Case M5."""
    raw, sizes = [comments(600, INSULTS, 9)], []
    kohate.train(
        file_of(tmp_path / "0.csv", comments(200, INSULTS[:3], 0)),
        tmp_path / "0",
        classifier=kind,
        settings=QUICK,
    )
    for month in (1, 2, 3):
        train = file_of(tmp_path / f"{month}.csv", comments(120, INSULTS[2:], month))
        out, start = tmp_path / str(month), tmp_path / str(month - 1)
        kohate.train(train, out, unlabeled=raw, classifier="teacher", start_from=start)
        sizes.append([path.stat().st_size for path in out.glob("**/weights.safetensors")])
    model = Classifier.load(out)
    assert sizes[0] == sizes[1] == sizes[2] and len(sizes[0]) == 1
    assert accuracy(model.logits(comments(200, INSULTS[:2], 5))) > 0.85
    assert model.seen(comments(200, INSULTS[:3], 0)).mean() > 0.8


def test_a_model_that_does_not_predict_the_labels_is_left_out_and_named(tmp_path, trained, caplog):
    swapped = [(text, ("clean", "bad")[n % 2]) for n, text in enumerate(comments(100, ["멍청한 놈"], 0))]
    train = write_csv(tmp_path / "train.csv", swapped)
    kohate.train(train, tmp_path / "model", classifier="teacher", settings={"data.clean_label": "clean"})
    assert "did not start from starter" in caplog.text
    assert not Classifier.load(tmp_path / "model").manifest.has_categories


def test_rows_that_the_starting_model_has_learnt_do_not_vouch_for_it(tmp_path, trained, caplog):
    kohate.train(LABELLED, tmp_path, classifier="teacher", start_from=trained("linear"))
    assert "scores measured on them are too good" in caplog.text
    assert Classifier.load(tmp_path).policy.out_of_fold_rows < 40
