"""The bundled starter, used as a filter, a prior and a masked LM. Its scores are measured by a script."""

import json
import subprocess
import sys

import numpy as np
import pytest
import transformers

import kohate
from classifier.networks.scoring import NeuralScorer
from kohate import Classifier
from kohate_core.storage.bundle import bundled
from tests.support import COMMENTS, LABELLED, QUICK, TEST, environment, read_csv, read_jsonl, write_csv

ROWS = [(row["text"], row["label"]) for row in read_csv(LABELLED)]


def accuracy(model, abusive="bad"):
    rows = read_csv(TEST)
    answers = model.predict([row["text"] for row in rows])
    assert all((answer.action != "allow") == (answer.label == abusive) for answer in answers)
    return np.mean(
        [(a.label == abusive) == (row["label"] == "bad") for a, row in zip(answers, rows, strict=True)]
    )


def test_it_filters_with_no_labels_and_fits_in_the_wheel():
    assert accuracy(Classifier.load("starter")) > 0.8
    assert sum(path.stat().st_size for path in bundled("starter").rglob("*")) < 30e6


def test_its_graph_gives_what_its_weights_do_and_needs_no_torch():
    starter, texts = Classifier.load("starter"), [*COMMENTS[:40], "", "[MASK] 🫠 " * 30]
    by_torch = NeuralScorer.load("plm", starter.folder, "fp32").logits(texts)
    np.testing.assert_allclose(starter.scorer.network.logits(texts), by_torch, atol=1e-3)
    code = "import sys, kohate; kohate.Classifier.load('starter').predict('a'); exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], env=environment()).returncode == 0


def test_characters_that_it_lacks_are_no_abuse_and_hide_none():
    answers = Classifier.load("starter").predict(["🎉🎉", "🥰", "café", "Привет", "병신🎉", "🎉멍청아"])
    assert [answer.action for answer in answers] == ["allow"] * 4 + ["review"] * 2


def test_a_folder_of_that_name_comes_first(tmp_path, trained, monkeypatch):
    Classifier.load(trained("linear")).copy_to(tmp_path / "starter")
    monkeypatch.chdir(tmp_path)
    assert Classifier.load("starter").kind == "linear"


def test_its_masked_lm_is_a_plain_checkpoint():
    fill = transformers.pipeline("fill-mask", str(bundled("starter/masked-lm")))
    assert "영화" in [each["token_str"] for each in fill("정말 재미있는 [MASK]")]


def test_it_fills_when_no_model_is_named(tmp_path):
    kohate.augment(COMMENTS[:20], tmp_path / "views.jsonl", views=1)
    assert sum(bool(row["edits"]) for row in read_jsonl(tmp_path / "views.jsonl")) > 10


def test_it_is_adapted_and_then_classifies(tmp_path):
    figures = kohate.mlm([COMMENTS], tmp_path / "mlm", model="starter", max_steps=10)
    assert figures["loss"] < figures["history"][0]["validation_loss"]
    kohate.train(LABELLED, tmp_path / "model", model=tmp_path / "mlm", settings=QUICK | {"train.blend": 0})
    assert accuracy(Classifier.load(tmp_path / "model")) > 0.65


def test_ten_labels_a_class_go_much_further_with_it(tmp_path):
    def score(start_from):
        kohate.train(
            LABELLED, tmp_path / start_from, classifier="teacher", start_from=start_from, labels_per_class=10
        )
        return accuracy(Classifier.load(tmp_path / start_from))

    assert score("starter") > score("none") + 0.1


@pytest.mark.parametrize(("abusive", "harmless"), [("0", "1"), ("1", "0"), ("욕설", "보통 글")])
def test_the_text_shows_which_label_is_harmless(tmp_path, caplog, abusive, harmless):
    rows = [(text, abusive if label == "bad" else harmless) for text, label in ROWS]
    kohate.train(write_csv(tmp_path / "train.csv", rows), tmp_path / "model", classifier="linear")
    assert f"Taking '{harmless}' as the harmless label" in caplog.text
    assert accuracy(Classifier.load(tmp_path / "model"), abusive) > 0.7


def test_it_is_judged_on_a_sites_own_label_names_and_beside_the_sites_model(tmp_path):
    def file(name, rows):
        return write_csv(
            tmp_path / name, [(text, "악성" if label == "bad" else "정상") for text, label in rows]
        )

    test, quick = file("test.csv", [row.values() for row in read_csv(TEST)]), {"report.checks": False}
    expected = kohate.evaluate("starter", TEST, settings=quick)["macro_f1"]
    assert kohate.evaluate("starter", test, settings=quick)["macro_f1"] == expected > 0.8
    kohate.train(file("train.csv", ROWS), tmp_path / "own", classifier="linear")
    beside = kohate.evaluate(tmp_path / "own", test, tmp_path / "report", against="starter", settings=quick)
    assert f'"macro_f1": {expected}' in json.dumps(beside) and beside["macro_f1"] != expected
    kohate.evaluate(tmp_path / "own", [*COMMENTS], tmp_path / "traffic", against="starter")
    kohate.calibrate("starter", test, tmp_path / "calibrated")
    assert accuracy(Classifier.load(tmp_path / "calibrated")) > 0.8


def test_a_task_that_is_not_about_abuse_trains_and_says_that_it_has_no_harmless_label(tmp_path, caplog):
    rows = [(text, "polite" if "요" in text else "plain") for text, label in ROWS if label == "clean"]
    kohate.train(write_csv(tmp_path / "train.csv", rows), tmp_path / "model", classifier="teacher")
    (answer,) = Classifier.load(tmp_path / "model").predict("정말 좋네요 또 올게요")
    assert "no harmless label" in caplog.text and (answer.label, answer.action) == ("polite", None)


def test_a_teacher_that_started_from_it_exports_whole(tmp_path):
    pytest.importorskip("onnxruntime")
    kohate.train(LABELLED, tmp_path / "model", classifier="teacher")
    kohate.export(tmp_path / "model", tmp_path / "onnx")
    exported, source = (
        Classifier.load(tmp_path / name).probabilities(COMMENTS[:30]) for name in ("onnx", "model")
    )
    np.testing.assert_allclose(exported, source, atol=1e-3)
