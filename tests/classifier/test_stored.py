"""Folders that earlier releases wrote must open with the same results. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from kohate import Classifier, KohateError, Vectors, run, train
from kohate.config import resolve
from kohate.migration import migrated
from kohate_core.fit.checkpoints import latest_checkpoint
from kohate_core.settings import read_toml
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
        Classifier.load(folder).probabilities(list(scores)), list(scores.values()), atol=1e-4
    )


def test_stored_vectors_give_their_stored_values():
    folder = FIXTURES / "format-1/vectors"
    vectors = expected(folder)
    np.testing.assert_allclose(Vectors.load(folder).lookup(list(vectors)), list(vectors.values()), atol=1e-5)


def test_a_stored_checkpoint_opens_and_is_not_replaced_unasked(tmp_path):
    out = shutil.copytree(FIXTURES / "format-1/unfinished", tmp_path / "model")
    settings = migrated(json.loads((FIXTURES / "format-1/unfinished.json").read_text()))
    with pytest.raises(KohateError, match="--overwrite"):
        train(LABELLED, out, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    checkpoint = latest_checkpoint(next(out.rglob("step-*")).parent)
    assert checkpoint.state.step == 3
    assert all(weight.isfinite().all() for weight in checkpoint.weights("weights").values())


RELEASE = FIXTURES / "release-0.3.0"
STORED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))


def test_a_finished_run_keeps_its_scores_and_actions():
    model, scores = Classifier.load(RELEASE / "finished"), STORED["scores"]
    np.testing.assert_allclose(model.probabilities(list(scores)), list(scores.values()), atol=1e-4)
    assert [answer.action for answer in model.predict(list(scores)[:3])] == STORED["actions"]


def test_stored_settings_load_and_the_keys_that_are_gone_are_named(caplog):
    config = resolve({"recipe": RELEASE / "finished/settings.toml"})
    assert (config.textcnn.filters, config.decisions.abuse_rate) == (2, 0.05)
    assert config.decisions.review_recall is None
    assert all(key in caplog.text for key in ("train.bundled_examples", "mixtext.confidence", "plm.ngrams"))


def test_what_one_model_had_for_itself_becomes_the_shared_setting(tmp_path):
    stored = resolve({"recipe": RELEASE / "finished/settings.toml"})
    assert (stored.fit.precision, stored.train.average, stored.mlm.fit.evaluations) == ("fp32", 0.2, 1)


def test_a_setting_that_is_gone_is_refused():
    with pytest.raises(KohateError, match=r"run.minutes no longer exists"):
        resolve({"settings": {"run.minutes": 5}})


def test_every_stored_settings_file_is_a_recipe():
    for path in FIXTURES.rglob("settings.toml"):
        assert resolve({"recipe": path}).train.classifier == read_toml(path)["train"]["classifier"]


def test_an_unfinished_run_keeps_its_files_and_its_checkpoint_opens(tmp_path):
    out = shutil.copytree(RELEASE / "unfinished", tmp_path / "run")
    with pytest.raises(KohateError, match="--overwrite"):
        run(LABELLED, out, unlabeled=UNLABELED, recipe=RELEASE / "finished/settings.toml")
    checkpoint = latest_checkpoint(out / "mlm/.kohate/work/training")
    assert checkpoint.state.step == 2 and checkpoint.weights("weights")
