import shutil

import numpy as np
import pytest
import transformers

import kohate
from classifier.runtime import OnnxScorer
from kohate import Classifier, KohateError
from tests.support import COMMENTS, FAMILIES, LABELLED, QUICK, ROOT

UNSEEN = ["", "헐", "ㅁㅓㅇ청아 " * 90, "여기 [MASK] 🫠", *(text[::-1] for text in COMMENTS[:20])]


@pytest.mark.parametrize(
    ("kind", "int8"),
    [("linear", False), ("textcnn", False), ("xlm-roberta", False), ("modernbert", False), ("textcnn", True)],
)
def test_an_onnx_export_scores_as_its_model(tmp_path, trained, kind, int8):
    kohate.export(trained(kind), tmp_path, int8=int8)
    exported, source = Classifier.load(tmp_path), Classifier.load(trained(kind))
    assert exported.manifest.runtime == "onnx" and exported.policy == source.policy
    np.testing.assert_allclose(
        exported.probabilities(UNSEEN), source.probabilities(UNSEEN), atol=0.05 if int8 else 1e-3
    )
    assert "bad, clean" in (tmp_path / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "modernbert"])
def test_a_first_token_plm_runs_in_the_transformers_pipeline(tmp_path, tiny, family):
    kohate.train(LABELLED, tmp_path / "model", model=tiny(family), settings=QUICK | {"plm.head": "first"})
    kohate.export(tmp_path / "model", tmp_path / "plain", format="transformers")
    texts = ["오늘 경기 최고", "배송이 너무 느려요"]
    results = transformers.pipeline("text-classification", str(tmp_path / "plain"), top_k=None)(texts)
    for result, expected in zip(results, Classifier.load(tmp_path / "model").predict(texts), strict=True):
        assert {each["label"]: each["score"] for each in result} == pytest.approx(expected.scores, abs=1e-3)


@pytest.mark.parametrize("narrowest", [1, 256], ids=["integer products", "stored in integers"])
def test_int8_keeps_the_scores_whatever_the_batch(tmp_path, monkeypatch, narrowest):
    monkeypatch.setattr("classifier.export.quantising.NARROWEST_TO_ROUND", narrowest)
    source, texts = ROOT / "tests/fixtures/release-0.4.0/calibrated-starter", COMMENTS[-60:]
    kohate.export(source, tmp_path, int8=True)
    exported = Classifier.load(tmp_path)
    together = exported.probabilities(texts)
    assert 0 < np.abs(together - Classifier.load(source).probabilities(texts)).max() < 0.02
    np.testing.assert_allclose(together, [exported.probabilities([text])[0] for text in texts], atol=1e-4)
    graph = (tmp_path / "model.onnx").read_bytes()
    assert (b"MatMulIntegerToFloat" in graph) == (narrowest == 1) and b"site-packages" not in graph


def test_an_export_of_a_teacher_takes_the_models_files_and_no_others(tmp_path, trained):
    source = shutil.copytree(trained("teacher"), tmp_path / "model")
    (source / "private.csv").write_text("text\n")
    kohate.export(source, tmp_path / "out")
    assert (tmp_path / "out/teacher.json").is_file() and not (tmp_path / "out/private.csv").exists()


def test_other_heads_are_refused_with_the_mend(tmp_path, trained):
    with pytest.raises(KohateError, match=r"plm\.head=first"):
        kohate.export(trained("bert"), tmp_path, format="transformers")


def test_one_score_that_int8_moves_far_is_enough_to_refuse_it(tmp_path, trained, monkeypatch):
    def logits(scorer, texts, real=OnnxScorer.logits):
        return real(scorer, texts) * np.array([[-1 if text == "오늘 경기 최고" else 1] for text in texts])

    monkeypatch.setattr(OnnxScorer, "logits", logits)
    with pytest.raises(KohateError, match="without --int8"):
        kohate.export(trained("linear"), tmp_path, int8=True, check=["오늘 경기 최고", *COMMENTS[:99]])


def test_an_export_that_disagrees_is_not_written(tmp_path, trained, monkeypatch):
    monkeypatch.setattr(
        "classifier.export.writing.LinearGraph.forward",
        lambda self, inputs: inputs["values"].sum(1, True) * self.bias + inputs["columns"][:, :1],
    )
    with pytest.raises(KohateError, match="was not written"):
        kohate.export(trained("linear"), tmp_path)
    assert not any(tmp_path.glob("[!.]*"))
