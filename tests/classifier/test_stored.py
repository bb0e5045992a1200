"""Folders that earlier releases wrote must open with the same results. Never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pytest

from kohate import Classifier, Vectors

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
