"""The teacher and its priors, on made-up text whose truth is known."""

import random
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import kohate
from classifier.linear.regression import out_of_fold_logits
from classifier.teacher.fitting import fit_teacher
from classifier.teacher.priors import ModelPrior, SeedWords
from kohate import Classifier, KohateError
from kohate.config import resolve
from kohate.data.inputs import Files
from kohate.data.splits import split
from kohate.pipeline.materials import Materials
from kohate.pipeline.teacher import teach
from kohate_core.labels import Labelled, LabelSpace
from tests.support import COMMENTS, LABELLED, QUICK, write_csv

SPACE = LabelSpace(("bad", "clean"), clean="clean")
WORDS = sorted({word for text in COMMENTS for word in text.split()})
INSULTS = ("뷁뚫", "캭퉯", "쀍꿿", "햏땳", "퓛쪫", "긿쒉")


def comments(count, insults, seed):
    """Even rows hold an insult."""
    chance = random.Random(seed)
    return [
        " ".join(chance.sample(WORDS, 4) + [chance.choice(insults)] * (number % 2 == 0))
        for number in range(count)
    ]


def labelled_of(texts, space=SPACE):
    return Labelled(texts, np.eye(2, dtype=bool)[np.arange(len(texts)) % 2], space, np.arange(len(texts)))


def file_of(path, texts):
    return write_csv(path, [(text, SPACE.names[number % 2]) for number, text in enumerate(texts)])


def accuracy(logits):
    return (logits.argmax(1) == np.arange(len(logits)) % 2).mean()


@pytest.mark.parametrize("raw_rows", [0, 200])
def test_seed_words_teach_insults_that_no_labelled_row_has_from_ten_labels_a_class(raw_rows):
    labelled, raw = labelled_of(comments(20, INSULTS[:2], 0)), comments(raw_rows, INSULTS, 1)
    seeded, plain = (fit_teacher(labelled, raw, priors).teacher for priors in ([SeedWords(INSULTS)], []))
    unseen = comments(300, INSULTS[2:], 2)
    assert accuracy(seeded.logits(unseen)) > 0.95 > 0.65 > accuracy(plain.logits(unseen))


def test_a_prior_with_no_bearing_changes_nothing_and_is_named():
    labelled, raw = labelled_of(comments(80, INSULTS, 0), LabelSpace(("a", "b"))), comments(200, INSULTS, 1)
    seeded, plain = (fit_teacher(labelled, raw, priors) for priors in ([SeedWords(tuple(WORDS[::9]))], []))
    np.testing.assert_array_equal(seeded.teacher.logits(COMMENTS), plain.teacher.logits(COMMENTS))
    assert seeded.unused == ["seed words"]


@pytest.mark.parametrize("multi_label", [False, True])
def test_each_of_several_labels_finds_its_own_prior(multi_label):
    def rows(count, known, seed):
        chance = random.Random(seed)
        kinds = np.arange(count) % 3
        lists = [INSULTS[:3][known], INSULTS[3:][known], ("",)]
        texts = [" ".join([*chance.sample(WORDS, 4), chance.choice(lists[kind])]) for kind in kinds]
        return Labelled(texts, np.eye(3, dtype=bool)[kinds], space, np.arange(count))

    space = LabelSpace(("first", "second", "clean"), multi_label, "clean")
    labelled, unseen = rows(30, slice(1), 0), rows(150, slice(1, 3), 1)
    teacher = fit_teacher(labelled, [], [SeedWords(INSULTS[:3]), SeedWords(INSULTS[3:])]).teacher
    assert (teacher.logits(unseen.texts).argmax(1) == unseen.targets.argmax(1)).mean() > 0.95


def test_a_word_that_keeps_company_with_known_abuse_in_the_raw_comments_counts_as_abuse():
    """No labelled row has the slang, the group's name or the look-alike, and the prior knows none of them."""
    labelled, seeds = labelled_of(comments(20, INSULTS[:1], 0)), [SeedWords(INSULTS[:1])]
    words = (INSULTS[1], "무슬림", "시발점")
    raw = comments(400, [f"{INSULTS[0]} {word}" for word in words], 1)

    def rises(raw):
        teacher = fit_teacher(labelled, raw, seeds).teacher
        plain, *others = teacher.logits([f"오늘 {word} 봤다" for word in (INSULTS[2], *words)]) @ [1, -1]
        return np.array(others) - plain

    slang, group, lookalike = rises(raw)
    assert slang > 1 and max(group, lookalike) < 0.2
    assert rises(comments(400, INSULTS[:1], 1)).max() < 0.2


def test_a_few_labels_leave_the_line_between_the_classes_near_the_priors():
    starter = Classifier.load("starter")
    prior = ModelPrior("starter", starter.folder, starter.manifest, starter.scorer, "undisguise-2")
    ranked = sorted(COMMENTS, key=dict(zip(COMMENTS, prior.scores(COMMENTS)[:, 0], strict=True)).get)
    held = int((prior.scores(COMMENTS)[:, 0] > 0).sum())
    # The worst abuse beside harmless rows that are nearly abuse would, by itself, put the line far too high.
    rows = [text for pair in zip(ranked[-5:], ranked[-held - 5 : -held], strict=True) for text in pair]

    def flagged(space):
        return (
            fit_teacher(labelled_of(rows, space), [], [prior]).teacher.logits(COMMENTS).argmax(1) == 0
        ).sum()

    assert abs(flagged(SPACE) - held) < abs(flagged(replace(SPACE, clean=None)) - held) / 1.5


def test_labels_whose_abuse_is_all_swearing_do_not_excuse_hate_with_none():
    """The prior scores the two alike, and has a side output for swearing."""

    class Filter:
        window = 300

        def logits(self, texts):
            swears, hates = (np.array([insult in text for text in texts]) for insult in INSULTS[:2])
            noise = np.array([random.Random(text).gauss(0, 2) for text in texts])
            return np.c_[6.0 * (swears | hates) - 3 + noise, np.zeros(len(texts)), swears]

    prior = ModelPrior("filter", None, Classifier.load("starter").manifest, Filter(), "undisguise-2")
    labelled, raw = labelled_of(comments(300, INSULTS[:1], 0)), comments(300, INSULTS[:1], 1)
    hateful = comments(400, INSULTS[1:2], 2)[::2]
    plain, guarded = (
        fit_teacher(labelled, raw, [prior], hostile=given).teacher.logits(hateful[100:]) @ [1, -1]
        for given in ([], hateful[:100])
    )
    assert (guarded > 0).mean() > 0.7 and (plain > 0).mean() < 0.5


def test_the_guesses_for_the_pool_are_the_saved_teachers_own():
    raw = comments(100, INSULTS, 1)
    fitted = fit_teacher(labelled_of(comments(40, INSULTS, 0)), raw, [SeedWords(INSULTS[:3])])
    np.testing.assert_allclose(fitted.pool_logits, fitted.teacher.logits(raw), atol=1e-4)


def test_out_of_fold_scores_do_not_know_their_own_labels():
    labelled = labelled_of(random.Random(0).sample(COMMENTS, 200))
    fitted = fit_teacher(labelled, [], [])
    assert accuracy(fitted.teacher.logits(labelled.texts)) > 0.9 > 0.62 > accuracy(fitted.out_of_fold)


def test_out_of_fold_logits_are_scikit_learns():
    labelled = labelled_of([""] * 50)
    features = np.random.default_rng(0).normal(size=(50, 3)) + labelled.targets[:, :1]
    held = np.arange(50) // 2 % 5 == 0
    plain = LogisticRegression().fit(features[~held], labelled.targets[~held, 1])
    found = out_of_fold_logits(features, labelled, 1.0)[held] @ [-1, 1]
    np.testing.assert_allclose(found, plain.decision_function(features[held]), atol=2e-3)


def test_seed_words_are_text_and_not_patterns():
    assert SeedWords(("a.c", "(")).scores(["abc def", "A.C", "( ( ( ("])[:, 0].tolist() == [0, 1, 2]


def test_seed_words_reach_a_small_run_and_are_refused_where_nothing_would_read_them(tmp_path):
    train, settings = file_of(tmp_path / "a.csv", comments(30, INSULTS[:2], 0)), {"train.seed_words": INSULTS}
    kohate.train(train, tmp_path / "model", classifier="teacher", start_from="none", settings=settings)
    assert accuracy(Classifier.load(tmp_path / "model").logits(comments(100, INSULTS[2:], 1))) > 0.95
    with pytest.raises(KohateError, match="Seed words"):
        kohate.train(train, tmp_path / "other", classifier="linear", settings=settings)


@pytest.mark.parametrize("kind", ["teacher", "textcnn"])
def test_a_model_keeps_what_the_one_it_started_from_knew_and_does_not_need_its_folder(tmp_path, kind):
    old, new = comments(200, INSULTS[:3], 0), comments(40, INSULTS[2:], 1)
    kohate.train(file_of(tmp_path / "old.csv", old), tmp_path / "old", classifier="linear")
    train = file_of(tmp_path / "new.csv", new)
    settings = QUICK | {"textcnn.variant": "rand", "train.start_from": str(tmp_path / "old")}
    kohate.train(train, tmp_path / "new", classifier=kind, settings=settings)
    shutil.rmtree(tmp_path / "old")
    model = Classifier.load(tmp_path / "new")
    assert accuracy(model.logits(comments(200, INSULTS[:2], 2))) > 0.8
    assert model.record["priors"] == ["old"] and model.seen(old).mean() > 0.8


def test_rows_that_the_prior_has_learnt_do_not_vouch_for_it(tmp_path):
    """The old model has only learnt random labels by heart, and looks perfect on those rows."""
    noise = random.Random(0).sample(COMMENTS, 200)
    settings = {"train.validation_share": 0, "train.identity_share": 0}
    kohate.train(
        file_of(tmp_path / "old.csv", noise), tmp_path / "old", classifier="linear", settings=settings
    )
    train = file_of(tmp_path / "all.csv", noise + comments(60, INSULTS[:2], 1))
    kohate.train(
        train, tmp_path / "new", classifier="teacher", start_from=tmp_path / "old", settings=settings
    )
    assert accuracy(Classifier.load(tmp_path / "new").logits(comments(200, INSULTS[:2], 2))) > 0.9


@pytest.mark.parametrize("kind", ["textcnn", "bert"])
def test_a_network_that_learnt_a_few_labels_by_heart_does_not_drown_its_teacher(tmp_path, tiny, kind):
    """With no raw comments, nothing teaches the network what the seed words tell the teacher."""
    settings = QUICK | {"train.seed_words": INSULTS, "textcnn.variant": "rand", "plm.train_embeddings": True}
    settings |= {"textcnn.fit.max_steps": 80, "textcnn.fit.learning_rate": 0.05, "textcnn.max_norm": 30}
    settings |= {"plm.fit.max_steps": 80, "plm.fit.learning_rate": 0.01, "plm.head_rate": 10}
    settings |= {"train.identity_share": 0}
    choice = {"classifier": kind} if kind == "textcnn" else {"model": tiny(kind)}
    # A third of the labels say nothing, as real ones often do, and the network learns those too.
    train = file_of(tmp_path / "train.csv", comments(40, INSULTS[:3], 0) + COMMENTS[:20])
    kohate.train(train, tmp_path / "model", settings=settings, **choice)
    model, new = Classifier.load(tmp_path / "model"), comments(200, INSULTS[3:], 1)

    def likeness_to_teacher(scorer):
        return np.corrcoef(scorer.logits(new) @ [1, -1], model.scorer.teacher.logits(new) @ [1, -1])[0, 1]

    at_the_usual_share = likeness_to_teacher(replace(model.scorer, teacher_share=0.6))
    assert 1 - likeness_to_teacher(model.scorer) < (1 - at_the_usual_share) / 2
    assert accuracy(model.scorer.logits(new)) > 0.9


def test_contrast_sentences_join_the_pool_only_beside_a_prior_and_never_if_held_out(tmp_path):
    def lesson(test=None, **settings):
        config = resolve({"recipe": "offline", "settings": settings})
        splits = split(Files.read(config.data, LABELLED, [COMMENTS], None, test), config)
        return teach(splits, Materials(), config, tmp_path / str(len(list(tmp_path.iterdir())))), splits

    taught, splits = lesson()
    assert len(taught.contrast) == pytest.approx(len(splits.pool) / 3, abs=4)
    flagged = taught.on_pool[len(splits.pool) :].argmax(1) == 0
    hostile = np.arange(len(flagged)) * 4 // len(flagged) % 2 == 0
    assert flagged[hostile].mean() > 0.8 and flagged[~hostile].mean() < 0.3
    test = write_csv(tmp_path / "test.csv", [(taught.contrast[0].replace(" ", ""), "bad")])
    assert lesson(test)[0].contrast == taught.contrast[1:]
    assert not lesson(**{"train.start_from": "none"})[0].contrast
    assert not lesson(**{"train.identity_share": 0})[0].contrast
