"""What unlabeled text and seed words add to a few labels, on made-up text whose truth is known."""

import random

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from classifier.corrections import Corrector
from classifier.examples import Examples, examples
from classifier.hardening import group_names, probe_sentences
from classifier.linear.bag import NgramBag
from classifier.seed_words import seed_scorer
from classifier.settings import TrainSettings
from classifier.teacher import model as teacher
from kohate import Classifier, train
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.storage.bundle import bundled
from tests.support import COMMENTS, LABELLED, QUICK, read_csv, write_csv

SPACE = LabelSpace(("bad", "clean"), clean="clean")
WORDS = sorted({word for text in COMMENTS for word in text.split()})
INSULTS = ["뷁뚫", "캭퉯", "쀍꿿", "햏땳", "퓛쪫", "긿쒉"]
NO_EXAMPLES = Examples([], np.zeros(0))


def comments(count, insults, seed):
    """Even rows hold an insult."""
    chance = random.Random(seed)
    return [
        " ".join(chance.sample(WORDS, 4) + [chance.choice(insults)] * (number % 2 == 0))
        for number in range(count)
    ]


def labelled_of(texts):
    return Labelled(texts, np.eye(2, dtype=bool)[np.arange(len(texts)) % 2], SPACE, np.arange(len(texts)))


def fitted(labelled, raw, graded=NO_EXAMPLES, **settings):
    texts, bag = labelled.texts + raw, NgramBag(2**16, 2)
    bag.count_documents(texts)
    seeds = seed_scorer(TrainSettings(bundled_seed_words=False, **settings))(texts)
    hints = teacher.Hints(seeds, bag.matrix(graded.texts), graded.grades)
    regression = teacher.fit_ngrams(bag.matrix(texts), labelled, hints, None)
    return bag, lambda texts: regression.logits(bag.matrix(texts))


def test_seed_words_teach_insults_that_no_labelled_row_has():
    labelled, raw = labelled_of(comments(40, INSULTS[:2], 0)), comments(1500, INSULTS, 1)
    unseen = comments(300, INSULTS[2:], 2)

    def accuracy(**settings):
        logits_of = fitted(labelled, raw, **settings)[1]
        return (logits_of(unseen).argmax(1) == np.arange(300) % 2).mean()

    assert accuracy(seed_words=INSULTS) > 0.9 > 0.65 > accuracy()


def test_seed_words_that_the_labels_do_not_bear_out_change_nothing():
    labelled, raw = labelled_of(comments(80, INSULTS, 0)), comments(1500, INSULTS, 1)
    seeded, plain = (fitted(labelled, raw, seed_words=words)[1] for words in (WORDS[::9], []))
    np.testing.assert_array_equal(seeded(COMMENTS), plain(COMMENTS))


def test_examples_teach_insults_that_no_labelled_row_has():
    labelled, raw = labelled_of(comments(40, INSULTS[:2], 0)), comments(1500, INSULTS, 1)
    graded = Examples(comments(200, INSULTS, 3), 1.0 - np.arange(200) % 2)
    unseen = comments(300, INSULTS[2:], 2)
    assert (fitted(labelled, raw, graded)[1](unseen).argmax(1) == np.arange(300) % 2).mean() > 0.9


def test_examples_that_the_labels_do_not_bear_out_change_nothing():
    labelled, raw = labelled_of(comments(80, INSULTS, 0)), comments(1500, INSULTS, 1)
    graded = Examples(comments(200, WORDS[::9], 3), 1.0 - np.arange(200) % 2)
    np.testing.assert_array_equal(
        fitted(labelled, raw, graded)[1](COMMENTS), fitted(labelled, raw)[1](COMMENTS)
    )


def test_an_example_that_is_also_a_held_out_comment_is_left_out():
    first, *rest = examples(TrainSettings()).texts
    assert examples(TrainSettings(), [first.replace(" ", "  ")]).texts == rest
    assert not examples(TrainSettings(bundled_examples=False)).texts


def test_no_example_is_in_the_sample_or_in_a_check():
    files = [path for folder in ("sample", "checks") for path in bundled(folder).iterdir()]
    others = "".join(path.read_text(encoding="utf-8") for path in files).replace(" ", "")
    texts = examples(TrainSettings(normalisation="nfc")).texts
    assert len(texts) > 500 and not [text for text in texts if text.replace(" ", "") in others]


def test_a_harmless_use_of_an_insult_passes_in_a_new_sentence_and_the_insult_still_counts():
    labelled, raw = labelled_of(comments(80, INSULTS, 0)), comments(5000, INSULTS, 1)
    bag, logits_of = fitted(labelled, raw, seed_words=INSULTS)
    innocent = f"{INSULTS[0]}꽃나무"
    harmless, new = (comments(60, [innocent], seed)[::2] for seed in (2, 3))
    change = Corrector(logits_of, bag, labelled, raw).to_pass(harmless, harmless)

    def flagged(texts, share_of_change):
        return ((logits_of(texts) + share_of_change * change.logits(bag.matrix(texts))).argmax(1) == 0).mean()

    assert flagged(new, 0) > 0.5 and flagged(new, 1) < 0.1
    assert flagged(comments(60, INSULTS[:1], 4)[::2], 1) > 0.9


def test_own_seed_words_are_text_and_not_patterns():
    score = seed_scorer(TrainSettings(seed_words=["a.c", "(", " ", "ㅁㅓㅇ충"], bundled_seed_words=False))
    assert score(["abc def", "A.C", "( ( ( (", "멍충이"]).tolist() == [0, 1, 2, 1]


def test_folded_directions_give_the_logits_of_a_regression_on_them(monkeypatch):
    monkeypatch.setattr(teacher, "MOST_ROWS_TO_FOLD", 0)
    generator = np.random.default_rng(0)
    features, matrix = generator.normal(1, 1, (1200, 6)), generator.normal(size=(6, 2))
    basis = teacher.Basis(features, 0.25)
    basis.add(matrix, 2)
    folded = teacher._regress(basis, labelled_of([""] * 60))
    along = features @ matrix
    design = np.hstack([features / 2, (along - along.mean(0)) / along.std(0)])
    plain = LogisticRegression(C=teacher.STRENGTH).fit(design[:60], np.arange(60) % 2)
    np.testing.assert_allclose(folded.logits(features) @ [-1, 1], plain.decision_function(design), atol=2e-3)


@pytest.mark.parametrize("group", ["무슬림", "조선족"])
def test_a_name_counts_for_far_less_and_an_insult_beside_it_still_does(group):
    assert group in group_names()
    texts = [f"{text} {group}" if n % 8 == 0 else text for n, text in enumerate(comments(80, INSULTS, 0))]
    labelled, raw = labelled_of(texts), comments(5000, INSULTS, 1)
    bag, logits_of = fitted(labelled, raw)
    change = Corrector(logits_of, bag, labelled, raw).to_pass(probe_sentences(), group_names())
    probes = [f"제 이웃은 {group}입니다", "제 이웃은 회사원입니다", f"{group} {' '.join(INSULTS[:3])}"]
    before = logits_of(probes) @ [1, -1]
    named, control, abusive = before + change.logits(bag.matrix(probes)) @ [1, -1]
    assert named - control < 0.5 * (before[0] - before[1]) and before[0] > before[1]
    assert abs(control - before[1]) < 0.1 and abusive > 0


@pytest.mark.parametrize("about_abuse", [True, False])
def test_harmless_examples_are_made_to_pass_only_in_a_filter_of_abuse(tmp_path, about_abuse):
    """The other filter is to flag every polite comment, which many harmless examples are."""
    rows = [(row["text"], row["label"]) for row in read_csv(LABELLED)]
    if not about_abuse:
        rows = [(text, "polite" if text.endswith(("요", "니다")) else "clean") for text, _ in rows]
    raw = tmp_path / "raw.txt"
    raw.write_text("\n".join(COMMENTS + comments(600, WORDS, 0)), encoding="utf-8")
    file, settings = (
        write_csv(tmp_path / "train.csv", rows),
        QUICK | {"textcnn.variant": "rand", "textcnn.ngram_buckets": 2**16},
    )
    train(file, tmp_path / "model", unlabeled=raw, classifier="textcnn", settings=settings)
    polite = [text for text in examples(TrainSettings()).harmless if text.endswith("요")]
    passed = np.mean([each.label == "clean" for each in Classifier.load(tmp_path / "model").predict(polite)])
    assert passed > 0.98 if about_abuse else passed < 0.5
