"""Folders that earlier releases wrote must open with the same results. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from kohate import Classifier, KohateError, Vectors, train
from tests.support import LABELLED, UNLABELED

FIXTURES = Path(__file__).parent.parent / "fixtures"
MODELS = sorted(path.parent for path in FIXTURES.glob("format-*/*/kohate.json"))


def expected(folder):
    return json.loads((folder.parent / "expected.json").read_text(encoding="utf-8"))[folder.name]


def test_each_kind_has_a_fixture():
    assert {Classifier.load(folder).kind for folder in MODELS} == {"linear", "textcnn", "plm"}


@pytest.mark.parametrize("folder", MODELS, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
def test_a_stored_model_gives_its_stored_scores(folder):
    scores = expected(folder)
    np.testing.assert_allclose(
        Classifier.load(folder).probabilities(scores), list(scores.values()), atol=1e-4
    )


def test_stored_vectors_give_their_stored_values():
    folder = FIXTURES / "format-1/vectors"
    vectors = expected(folder)
    np.testing.assert_allclose(Vectors.load(folder).lookup(list(vectors)), list(vectors.values()), atol=1e-5)


def test_a_stored_checkpoint_is_resumed_under_the_settings_that_it_ran_with(tmp_path, caplog):
    out = shutil.copytree(FIXTURES / "format-1/unfinished", tmp_path / "model")
    settings = json.loads((FIXTURES / "format-1/unfinished.json").read_text())
    with pytest.raises(KohateError, match=r"other data or settings.*train\.bundled_seed_words"):
        train(LABELLED, out, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    settings |= {"train.bundled_seed_words": False, "train.neutral_names": False, "mixtext.teacher_rows": 0}
    settings |= {"train.bundled_examples": False, "mixtext.teacher_share": 0.5}
    with caplog.at_level("INFO", "kohate"):
        train(LABELLED, out, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    assert "Going on from step 3." in caplog.text and Classifier.load(out).predict("좋아요")
