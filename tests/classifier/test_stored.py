"""Folders that earlier releases wrote must open with the same results. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

from kohate import Classifier, KohateError, Vectors, run, train
from kohate.config import migrated_identity, resolve
from kohate.pipeline.pretraining import vectors_stage
from kohate_core.corpus import Texts
from kohate_core.settings import flatten, read_toml
from kohate_core.storage.folder import as_stored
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


def test_a_stored_checkpoint_is_resumed_under_the_settings_that_it_ran_with(tmp_path, caplog):
    out = shutil.copytree(FIXTURES / "format-1/unfinished", tmp_path / "model")
    settings = json.loads((FIXTURES / "format-1/unfinished.json").read_text())
    with pytest.raises(KohateError, match=r"other data or settings.*mixtext\."):
        train(LABELLED, out, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    settings |= {
        "train.start_from": "none",
        "train.normalisation": "undisguise-1",
        "mixtext.unlabeled_ratio": 3,
    }
    with caplog.at_level("INFO", "kohate"):
        train(LABELLED, out, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    assert "Going on from step 3." in caplog.text and Classifier.load(out).predict("좋아요")


RELEASE = FIXTURES / "release-0.3.0"
STORED = json.loads((RELEASE / "expected.json").read_text(encoding="utf-8"))


def test_a_finished_run_keeps_its_scores_and_actions():
    model, scores = Classifier.load(RELEASE / "finished"), STORED["scores"]
    np.testing.assert_allclose(model.probabilities(list(scores)), list(scores.values()), atol=1e-4)
    assert [answer.action for answer in model.predict(list(scores)[:3])] == STORED["actions"]


def test_stored_settings_load_and_the_keys_that_are_gone_are_named(caplog):
    config = resolve({"recipe": RELEASE / "finished/settings.toml"})
    assert (config.textcnn.filters, config.decisions.abuse_rate, config.mlm.scratch.layout) == (
        2,
        0.05,
        "electra",
    )
    assert config.decisions.review_recall is None
    assert all(key in caplog.text for key in ("train.bundled_examples", "mixtext.confidence", "plm.ngrams"))


def test_a_setting_that_is_gone_is_refused_unless_it_asks_for_what_kohate_does():
    with pytest.raises(KohateError, match=r"train.neutral_names no longer exists"):
        resolve({"settings": {"train.neutral_names": True}})
    off = {"train.bundled_seed_words": False, "train.bundled_examples": False, "plm.ngrams": False}
    assert (resolve({"settings": off}).train.start_from, resolve({"settings": off}).train.blend) == (
        "none",
        0,
    )


def test_what_one_model_had_for_itself_becomes_the_shared_setting(tmp_path):
    stored = resolve({"recipe": RELEASE / "finished/settings.toml"})
    assert (stored.fit.precision, stored.train.average, stored.mlm.fit.evaluations) == ("fp32", 0.2, 1)
    asked = resolve({"settings": {"plm.fit.average": 0, "textcnn.fit.patience": 9, "mlm.fit.patience": 5}})
    assert (asked.network_fit.average, asked.network_fit.patience) == (0, 9)


@pytest.mark.parametrize("method", ["fasttext", "elmo"])
def test_the_stored_settings_of_a_textcnns_own_vectors_are_migrated_too(method):
    """`train` keeps them as a table within its record."""
    config = resolve({"recipe": RELEASE / "finished/settings.toml", "settings": {"embed.method": method}})
    today = as_stored(vectors_stage(Texts.of(["가"]), config.updated({"fit.precision": "auto"})).identity)
    stored = flatten(read_toml(RELEASE / "finished/settings.toml")["embed"] | {"method": method}, "embed.")
    stored = {key: None if value == "null" else value for key, value in stored.items()}
    del stored["embed.elmo.fit.save_seconds"], stored["embed.elmo.fit.trackers"]
    stored |= {key: value for key, value in today.items() if "." not in key}
    assert migrated_identity({"vectors": stored}) == {"vectors": today}


def test_an_unfinished_run_goes_on_from_its_masked_lms_checkpoint(tmp_path, caplog):
    out = shutil.copytree(RELEASE / "unfinished", tmp_path / "run")
    with caplog.at_level("INFO", "kohate"):
        run(LABELLED, out, unlabeled=UNLABELED, recipe=RELEASE / "finished/settings.toml", overwrite=True)
    assert "Going on from step 2." in caplog.text
    # The finished fixture is the same run, never stopped.
    resumed, straight = (load_file(home / "mlm/model.safetensors") for home in (out, RELEASE / "finished"))
    for name, weight in straight.items():
        np.testing.assert_allclose(resumed[name], weight, atol=1e-3)
