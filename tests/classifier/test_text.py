"""N-grams, and the text that hardens a model."""

import random
import re
import unicodedata

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from classifier.contrast import contrast_lines, filled, group_names
from classifier.hardening import disguised, with_identity_sentences
from classifier.linear.tfidf import Tfidf
from kohate.evaluation import suites
from kohate_core.hangul import duplicate_key
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.storage.bundle import bundled
from tests.support import COMMENTS

CONTRAST = ("abusive", "harmless", "insults", "lookalikes", "harmless_frames", "hostile_frames")


def test_tfidf_has_scikit_learns_geometry():
    expected = 0
    for form, orders in (("NFC", (1, 3)), ("NFD", (2, 6))):
        spelt = [f" {unicodedata.normalize(form, ' '.join(text.split()))} " for text in COMMENTS[:60]]
        reference = TfidfVectorizer(analyzer="char", ngram_range=orders, sublinear_tf=True).fit(spelt[:40])
        expected += (reference.transform(spelt) @ reference.transform(spelt).T).toarray()
    texts = [" ".join(text.split()) for text in COMMENTS[:60]]
    found = Tfidf.fit(texts[:40]).transform(texts)
    np.testing.assert_allclose((found @ found.T).toarray(), expected, atol=0.02)


def test_identity_sentences_are_clean_grammatical_and_not_those_of_the_check():
    space = LabelSpace(("bad", "clean"), clean="clean")
    own = Labelled(COMMENTS, np.eye(2, dtype=bool)[np.arange(500) % 2], space, np.arange(500))
    hardened = with_identity_sentences(own.take(np.arange(5000) % 500), seed=0)
    added = hardened.texts[5000:]
    assert (
        len(added) == 500
        and hardened.targets[5000:, 1].all()
        and hardened.shares()[0] == pytest.approx(2500 / 5250, abs=0.01)
    )
    assert not any(wrong in text for text in added for wrong in ("{", "무슬림가 ", "여자이 ", "난민를 "))
    checks = "".join(file.read_text(encoding="utf-8") for file in bundled("checks").iterdir())
    assert not any(text in checks for text in added if len(text) > 10)
    frames = {duplicate_key(filled(frame, "회사원")) for frame in contrast_lines("harmless_frames")}
    assert frames.isdisjoint(map(duplicate_key, suites.identity_sentences("회사원")))


@pytest.mark.parametrize(
    ("frame", "group", "sentence"),
    [
        ("{이/가} 왔다", "노인", "노인이 왔다"),
        ("{이/가} 왔다", "여자", "여자가 왔다"),
        ("{으로/로}서", "고졸", "고졸로서"),
        ("{으로/로}서", "노인", "노인으로서"),
        ("{}들은", "요즘 애들", "요즘 애들은"),
    ],
)
def test_a_frame_takes_the_particle_that_suits_its_group(frame, group, sentence):
    assert filled(frame, group) == sentence


def test_no_contrast_sentence_is_in_a_check_or_names_a_group_that_the_checks_keep_apart():
    def lines(*folders):
        files = [path for folder in folders for path in bundled(folder).iterdir() if path.suffix != ".md"]
        rows = [
            line
            for path in files
            if "groups" not in path.name
            for line in path.read_text("utf-8").splitlines()
        ]
        return {re.sub(r"[\s.,!?~]", "", text) for row in rows for text in (row, row.rpartition(",")[0])} - {
            ""
        }

    taught = {re.sub(r"[\s.,!?~]", "", line) for name in CONTRAST for line in contrast_lines(name)}
    assert len(taught) > 6000 and not taught & lines("checks", "sample")
    everything = "".join([*taught, *group_names()])
    assert not [
        name
        for name in ("몽골", "힌두", "강원도", "한부모", "양성애자", "우즈베키스탄")
        if name in everything
    ]


def test_disguised_views_keep_everything_but_the_hangul():
    views = [disguised("BTS 오늘 경기 최고!", random.Random(seed)) for seed in range(20)]
    assert len(set(views)) > 5 and all(view.startswith("BTS ") and view.endswith("!") for view in views)
