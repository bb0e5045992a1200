"""The commands on machines with a GPU, which tests/pretend_gpu.py stands in for."""

import numpy as np
import pytest
import torch

import kohate
from kohate_core.fit.loop import fit
from kohate_core.fit.objective import Objective
from kohate_core.fit.settings import FitSettings
from kohate_core.runtime.hardware import number_type
from tests.pretend_gpu import pretend
from tests.support import COMMENTS, LABELLED, QUICK, TEST, UNLABELED, read_jsonl

SETTINGS = {key: value for key, value in QUICK.items() if not key.endswith("precision")}
SETTINGS |= {f"{group}.fit.max_steps": 2 for group in ("mlm", "plm", "textcnn")}


@pytest.fixture(params=["cuda", "mps"])
def machine(request):
    """Apple's GPU is there to be taken, and must be left alone."""
    with pretend(request.param) as gpu:
        yield
    assert (gpu.calls > 0) == (request.param == "cuda")


def settings_of(*groups):
    return {key: value for key, value in SETTINGS.items() if key.startswith(("train", *groups))}


def test_the_pretend_gpu_catches_a_tensor_that_was_left_behind():
    with pretend("cuda"):
        there = torch.ones(2).to("cuda")
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()


def test_run(tmp_path, tiny, machine, monkeypatch):
    # The estimate times a product of a size that suits a real GPU.
    settings = settings_of("mlm.fit", "plm") | {"report.checks": False}
    metrics = kohate.run(
        LABELLED, tmp_path, unlabeled=[COMMENTS[:80]], test=TEST, model=tiny("electra"), settings=settings
    )
    assert 0 < metrics["macro_f1"] <= 1


def test_train(tmp_path, machine):
    settings = settings_of("embed", "textcnn")
    kohate.train(LABELLED, tmp_path, unlabeled=UNLABELED, classifier="textcnn", settings=settings)
    assert np.isfinite(kohate.Classifier.load(tmp_path).probabilities(COMMENTS[:5])).all()


def test_augment(tmp_path, tiny, machine):
    assert kohate.augment(COMMENTS[:20], tmp_path / "views.jsonl", model=tiny("bert"), views=2)["views"] == 40


@pytest.fixture(scope="module")
def scored_on_the_cpu(tmp_path_factory, tiny):
    out = tmp_path_factory.mktemp("model")
    kohate.train(LABELLED, out, model=tiny("bert"), settings=QUICK | {"plm.head": "first"})
    return out, kohate.Classifier.load(out, "fp32").probabilities(COMMENTS[:20])


def test_predict(tmp_path, scored_on_the_cpu, machine):
    model, expected = scored_on_the_cpu
    kohate.predict(model, COMMENTS[:20], tmp_path / "scores.jsonl")
    found = [list(row["scores"].values()) for row in read_jsonl(tmp_path / "scores.jsonl")]
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_export(tmp_path, scored_on_the_cpu, machine):
    result = kohate.export(scored_on_the_cpu[0], tmp_path, format="transformers", check=COMMENTS[:20])
    assert result["agreement"] == 1


def test_a_gpu_without_bf16_trains_in_fp16_and_skips_the_steps_that_overflow(tmp_path, monkeypatch):
    with pretend("cuda", bf16=False):
        assert number_type("auto") == torch.float16

    class Steep(Objective):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1, bias=False)

        def forward(self, batch, progress):
            output = self.layer(torch.ones(1, 1))
            assert output.dtype == torch.float16
            return 500 * (output.float() - 3).square().sum(), {}

    for module in ("kohate_core.runtime.hardware", "kohate_core.fit.engine"):
        monkeypatch.setattr(f"{module}.number_type", lambda precision: torch.float16)
    objective = Steep()
    fit(
        objective,
        lambda step, part: None,
        150,
        FitSettings(learning_rate=0.2),
        work=tmp_path,
        seed=0,
        label="",
    )
    assert objective.layer.weight.item() == pytest.approx(3, abs=0.1)
