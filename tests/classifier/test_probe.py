"""What the labels settle about an encoder: which of its layers to keep, and what it guesses."""

import numpy as np
import pytest
import torch
import transformers

import kohate
from kohate import Classifier
from kohate.pipeline import network
from tests.support import COMMENTS, LABELLED, QUICK, UNLABELED, tiny_model, write_csv


def test_layers_that_lose_the_labels_are_dropped(tmp_path):
    folder = tiny_model(tmp_path / "encoder", "bert", layers=6)
    model = transformers.AutoModelForMaskedLM.from_pretrained(folder).requires_grad_(False)
    for layer in model.bert.encoder.layer[:4]:
        layer.attention.output.dense.weight.zero_()
        layer.output.dense.weight.zero_()
    # From the fifth layer on, every token has the same state.
    model.bert.encoder.layer[4].output.LayerNorm.weight.zero_()
    model.save_pretrained(folder)
    rows = [(text + " 사과 사과" * (n % 2), ("a", "b")[n % 2]) for n, text in enumerate(COMMENTS[:80])]
    train, settings = write_csv(tmp_path / "train.csv", rows), QUICK | {"train.blend": 0}
    kohate.train(train, tmp_path / "model", model=folder, settings=settings)
    trained = Classifier.load(tmp_path / "model")
    assert trained.scorer.network.depth == 4
    assert (
        np.mean([p.label == "b" for p in trained.predict([f"{t} 사과 사과" for t in COMMENTS[100:140]])])
        > 0.8
    )


@pytest.mark.parametrize("family", ["distilbert", "deberta-v2"])
def test_an_encoder_that_the_library_runs_goes_through_every_stage(tmp_path, tiny, family):
    settings = QUICK | {"run.min_masked_accuracy": 0, "run.keep": "trained", "report.checks": False}
    settings |= {"mixtext.pool_rows": 60, "fit.precision": "auto", "plm.fit.learning_rate": 1e-2}
    kohate.run(LABELLED, tmp_path, unlabeled=UNLABELED, model=tiny(family), settings=settings)
    model = Classifier.load(tmp_path)
    before = transformers.AutoModel.from_pretrained(tmp_path / "mlm").state_dict()
    after = model.scorer.network.network.encoder.model.state_dict()
    assert model.record["method"] == "mixtext"
    assert not all(torch.equal(before[name], weight) for name, weight in after.items())
    together = model.probabilities(COMMENTS[:8])
    np.testing.assert_allclose(model.probabilities(COMMENTS[:1]), together[:1], atol=1e-4)


def test_mixtext_starts_from_the_guesses_of_a_network_trained_on_the_labels(tmp_path, tiny, monkeypatch):
    def spy(objective, schedule, *arguments, **options):
        schedules.append(schedule)
        return fit(objective, schedule, *arguments, **options)

    def trained(method, rate):
        settings = QUICK | {"plm.fit.max_steps": 40, "plm.fit.learning_rate": rate, "train.blend": 0}
        out, choice = tmp_path / f"{method}-{rate}", {"model": tiny("bert"), "method": method}
        kohate.train(LABELLED, out, unlabeled=[COMMENTS[:100]], settings=settings, **choice)
        return Classifier.load(out)

    schedules, fit = [], network.fit
    monkeypatch.setattr(network, "fit", spy)
    trained("mixtext", 5e-3)
    pool, guesses = schedules[1].pool.texts, np.log(schedules[1].pool.targets) @ [1, -1]
    supervised, untrained = (
        trained("supervised", rate).scorer.logits(pool) @ [1, -1] for rate in (5e-3, 1e-12)
    )
    assert np.corrcoef(guesses, supervised)[0, 1] > 0.98 > 0.9 > np.corrcoef(guesses, untrained)[0, 1]
