"""A loaded model: its categories, its version, and the files that travel with it."""

import pickle
import shutil

import pandas as pd
import pytest
from scipy.special import expit

from classifier.categories import CATEGORIES, TARGETS
from classifier.folder import model_files, model_folder
from classifier.model import Classifier, save_seen
from classifier.prediction import column_names
from tests.kohate.scripted import STORED, Categorised, Scripted

FIXTURES = STORED.parents[1]
MODELS = [path.parent for path in sorted(FIXTURES.glob("format-*/*/kohate.json"))]


def test_categories_and_targets_are_the_sigmoids_of_their_own_outputs():
    model = Categorised.load(STORED)
    (answer,) = model.predict(["threat gender 2"])
    expected = {name: expit(6 if name in ("threat", "gender") else -6) for name in CATEGORIES + TARGETS}
    assert (tuple(answer.categories), tuple(answer.targets)) == (CATEGORIES, TARGETS)
    assert answer.categories | answer.targets == pytest.approx(expected)
    for wanted in (True, False):
        assert list(answer.as_row(wanted)) == column_names(model, False, False, None, wanted)
        assert ("targets" in answer.as_row(wanted)) == wanted
    assert model.predict(pd.Series(["threat 2"]))["categories"][0]["threat"] > 0.99


def test_a_model_without_categories_gives_none():
    model = Scripted.load(STORED)
    (answer,) = model.predict(["threat 2"])
    assert answer.categories is None and answer.targets is None
    assert (
        list(answer.as_row()) == column_names(model, False, False, None) == ["prediction", "scores", "action"]
    )


def test_the_version_follows_weights_and_thresholds_and_nothing_else(tmp_path):
    model = Classifier.load(STORED)
    version = model.version
    copy = shutil.copytree(STORED, tmp_path / "copy")
    (copy / "notes.txt").write_text("mine")
    assert Classifier.load(copy).version == pickle.loads(pickle.dumps(model)).version == version
    weights = bytearray((copy / "weights.safetensors").read_bytes())
    weights[-2] ^= 1
    (copy / "weights.safetensors").write_bytes(weights)
    assert Classifier.load(copy).version != version
    model.policy = model.policy.model_copy(update={"notes": ["a note"]})
    assert model.version == version
    model.policy = model.policy.model_copy(update={"review_threshold": 0.123})
    assert model.version != version


@pytest.mark.parametrize("stored", [*MODELS, model_folder("starter")], ids=lambda folder: folder.name)
def test_every_file_of_a_model_is_its_own_and_no_file_of_the_users(stored, tmp_path):
    own = {path.relative_to(stored) for path in stored.rglob("*") if path.is_file()}
    folder = shutil.copytree(stored, tmp_path / "model")
    for home in [folder, *(path for path in folder.rglob("*") if path.is_dir())]:
        (home / "private_labels.csv").write_text("secret")
        (home / "export.json").write_text("secret")
    shutil.copytree(STORED, folder / "last_month")
    assert set(model_files(folder)) == own


def test_a_replaced_policy_survives_a_pickle_and_a_copy(tmp_path):
    model = Classifier.load(STORED)
    model.policy = model.policy.model_copy(update={"review_threshold": 0.123})
    model.copy_to(tmp_path)
    assert pickle.loads(pickle.dumps(model)).policy == Classifier.load(tmp_path).policy == model.policy


def test_a_model_has_seen_what_the_model_that_it_learnt_from_has_seen(tmp_path):
    start, later = (shutil.copytree(STORED, tmp_path / name) for name in ("start", "later"))
    save_seen(["첫 댓글"], start)
    save_seen(["둘째 댓글"], later, Classifier.load(start))
    assert Classifier.load(later).seen(["첫 댓글", "둘째 댓글", "새 댓글"]).tolist() == [True, True, False]
