"""What unlabeled text and seed words add to a few labels, on made-up text whose truth is known."""

import random

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from classifier import teacher
from classifier.group_names import name_correction
from classifier.hardening import group_names
from classifier.ngram_bag import NgramBag
from classifier.seed_words import seed_scorer
from classifier.settings import TrainSettings
from kohate_core.labels import Labelled, LabelSpace
from tests.support import COMMENTS

SPACE = LabelSpace(("bad", "clean"), clean="clean")
WORDS = sorted({word for text in COMMENTS for word in text.split()})
INSULTS = ["뷁뚫", "캭퉯", "쀍꿿", "햏땳", "퓛쪫", "긿쒉"]


def comments(count, insults, seed):
    """Even rows hold an insult."""
    chance = random.Random(seed)
    return [
        " ".join(chance.sample(WORDS, 4) + [chance.choice(insults)] * (number % 2 == 0))
        for number in range(count)
    ]


def labelled_of(texts):
    return Labelled(texts, np.eye(2, dtype=bool)[np.arange(len(texts)) % 2], SPACE, np.arange(len(texts)))


def fitted(labelled, raw, **settings):
    texts, bag = labelled.texts + raw, NgramBag(2**16, 2)
    bag.count_documents(texts)
    seeds = seed_scorer(TrainSettings(bundled_seed_words=False, **settings))(texts)
    regression = teacher.fit_ngrams(bag.matrix(texts), labelled, seeds, None)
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


def test_own_seed_words_are_text_and_not_patterns():
    score = seed_scorer(TrainSettings(seed_words=["a.c", "(", " ", "ㅁㅓㅇ충"], bundled_seed_words=False))
    assert score(["abc def", "A.C", "( ( ( (", "멍충이"]).tolist() == [0, 1, 2, 1]


def test_folded_directions_give_the_logits_of_a_regression_on_them(monkeypatch):
    monkeypatch.setattr(teacher, "MOST_ROWS_TO_FOLD", 0)
    generator = np.random.default_rng(0)
    features, matrix = generator.normal(1, 1, (1200, 6)), generator.normal(size=(6, 2))
    folded = teacher._regress(features, 0.25, [teacher.Directions(matrix, 2)], labelled_of([""] * 60))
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
    change = name_correction(logits_of, bag, labelled, raw)
    probes = [f"제 이웃은 {group}입니다", "제 이웃은 회사원입니다", f"{group} {' '.join(INSULTS[:3])}"]
    before = logits_of(probes) @ [1, -1]
    named, control, abusive = before + change.logits(bag.matrix(probes)) @ [1, -1]
    assert named - control < 0.5 * (before[0] - before[1]) and before[0] > before[1]
    assert abs(control - before[1]) < 0.1 and abusive > 0
