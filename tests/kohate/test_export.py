import numpy as np
import pytest
import transformers

import kohate
from kohate import Classifier, KohateError
from tests.support import COMMENTS, FAMILIES, LABELLED, QUICK

UNSEEN = ["", "헐", "ㅁㅓㅇ청아 " * 90, "여기 [MASK] 🫠", *(text[::-1] for text in COMMENTS[:20])]


@pytest.mark.parametrize(
    ("kind", "int8"),
    [("linear", False), ("textcnn", False), ("xlm-roberta", False), ("modernbert", False), ("textcnn", True)],
)
def test_an_onnx_export_scores_as_its_model(tmp_path, trained, kind, int8):
    pytest.importorskip("onnxruntime")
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


def test_other_heads_are_refused_with_the_mend(tmp_path, trained):
    with pytest.raises(KohateError, match=r"plm\.head=first"):
        kohate.export(trained("bert"), tmp_path, format="transformers")


def test_an_export_that_disagrees_is_not_written(tmp_path, trained, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setattr(
        "classifier.export.graphs.LinearGraph.forward",
        lambda self, inputs: inputs["values"].sum(1, True) * self.bias + inputs["columns"][:, :1],
    )
    with pytest.raises(KohateError, match="was not written"):
        kohate.export(trained("linear"), tmp_path)
    assert not any(tmp_path.glob("[!.]*"))
