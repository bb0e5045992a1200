"""What the `offline` recipe promises, on the bundled sample and the real starter."""

import subprocess
import sys

import numpy as np
import pytest

import kohate
from classifier.categories import CATEGORIES
from kohate import Classifier, KohateError
from kohate.pipeline.saving import matched_by_rank
from tests.support import COMMENTS, LABELLED, TEST, UNLABELED, environment, read_csv, write_csv

SHORT = {"mlm.fit.max_steps": 4, "mlm.fit.batch_size": 32, "augment.views": 1, "report.checks": False}
THREAT = "너네 집 어딘지 알아 찾아가서 죽여버린다"


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    out = tmp_path_factory.mktemp("adapted")
    return out, kohate.run(out=out, unlabeled=UNLABELED, recipe="demo", settings=SHORT)


def test_with_no_labels_the_starter_is_adapted_and_the_report_is_on_traffic(adapted):
    out, metrics = adapted
    assert not metrics["labelled"] and metrics["n"] == len(COMMENTS) and "starter" in metrics["others"]
    ours, theirs = (Classifier.load(name).logits(COMMENTS) @ [1, -1] for name in (out, "starter"))
    assert 0.9 < np.corrcoef(ours, theirs)[0, 1] < 0.9999


def test_what_it_trains_runs_without_torch(adapted):
    code = f"import sys, kohate; kohate.Classifier.load({str(adapted[0])!r}).predict('a'); "
    assert not subprocess.run(
        [sys.executable, "-c", code + "exit('torch' in sys.modules)"], env=environment()
    ).returncode


@pytest.mark.parametrize(
    "inputs", [{}, {"unlabeled": UNLABELED, "start_from": "none"}, {"unlabeled": [["ㅋ"]]}]
)
def test_with_no_labels_it_needs_raw_comments_and_a_model(tmp_path, inputs):
    with pytest.raises(KohateError, match="raw comments"):
        kohate.run(out=tmp_path / "out", recipe="offline", **inputs)
    assert not (tmp_path / "out").exists()


def test_corrections_stick_and_categories_survive(tmp_path):
    """Cases M2 to M4. The corrections are harmless comments that this site calls abuse, and the reverse."""
    rows, tests = [tuple(row.values()) for row in read_csv(LABELLED)], read_csv(TEST)
    other = {"bad": "clean", "clean": "bad"}
    starter = Classifier.load("starter").logits([row["text"] for row in tests]) @ [1, -1]
    corrections = [(tests[n]["text"], other[tests[n]["label"]]) for n in np.abs(starter).argsort()[:12]]
    train = write_csv(tmp_path / "train.csv", rows + corrections)
    metrics = kohate.run(train, tmp_path / "out", unlabeled=UNLABELED, recipe="demo", settings=SHORT)
    model = Classifier.load(tmp_path / "out")
    answers = model.predict([text for text, _ in corrections])
    assert sum(a.label == label for a, (_, label) in zip(answers, corrections, strict=True)) >= 11
    (answer,) = model.predict(THREAT)
    assert answer.action == "review" and max(CATEGORIES, key=answer.categories.get) == "threat"
    assert "starter" in metrics["earlier"]


def test_out_of_fold_scores_take_the_blends_scale_and_keep_their_order_beyond_it():
    own = np.random.default_rng(0).normal(size=2000)
    inside, outside = np.linspace(-2, 2, 9), own.max() + np.arange(3)
    np.testing.assert_allclose(matched_by_rank(inside, own, np.sinh(own)), np.sinh(inside), atol=0.01)
    assert (np.diff(matched_by_rank(outside, own, np.sinh(own))) > 1).all()
