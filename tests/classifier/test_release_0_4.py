"""What release 0.4.0 wrote must open with the same results. Never regenerate these folders.

They were made from the bundled sample, with 512 n-gram buckets and a tiny model of the starter's kind in the
starter's place. `finished` is an `offline` run, and `retrained` is a teacher that started from it. The
exporter's notes on its source files were removed from the graphs.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from kohate import Classifier, Vectors

RELEASE = Path(__file__).parent.parent / "fixtures/release-0.4.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_bytes())


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"vectors"}))
def test_a_model_keeps_its_scores_and_actions(name):
    model, expected = Classifier.load(RELEASE / name), EXPECTED[name]
    texts = list(expected["scores"])
    logits = model.scorer.logits([model.normalise(text) for text in texts])
    np.testing.assert_allclose(logits, expected["logits"], atol=1e-3)
    # Only plain Hangul is read in one way alone, so only there do the logits settle the answer.
    plain = 5
    scores = list(expected["scores"].values())
    np.testing.assert_allclose(model.probabilities(texts[:plain]), scores[:plain], atol=1e-4)
    assert [answer.action for answer in model.predict(texts[:plain])] == expected["actions"][:plain]


def test_the_calibrated_starter_keeps_its_logits_on_torch_too():
    model, expected = (
        Classifier.load(RELEASE / "calibrated-starter", precision="bf16"),
        EXPECTED["calibrated-starter"],
    )
    logits = model.scorer.logits([model.normalise(text) for text in expected["scores"]])
    np.testing.assert_allclose(logits, expected["logits"], atol=0.1)


def test_vectors_keep_their_values():
    vectors = EXPECTED["vectors"]
    found = Vectors.load(RELEASE / "finished/vectors").lookup(list(vectors))
    np.testing.assert_allclose(found, list(vectors.values()), atol=1e-5)
