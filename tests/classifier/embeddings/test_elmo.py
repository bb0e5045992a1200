import pytest
import torch

from classifier.embeddings.elmo import Elmo, ElmoShape
from classifier.embeddings.elmo_training import BidirectionalLm
from classifier.embeddings.settings import EmbedSettings
from classifier.embeddings.train import train_embedding
from classifier.embeddings.vectors import Vectors
from kohate_core.fit.settings import LoopSettings


@pytest.fixture
def model():
    torch.manual_seed(0)
    return BidirectionalLm(Elmo(ElmoShape("<abcdez>", 8, 2)), vocabulary=5)


@pytest.mark.parametrize("changed", range(4))
def test_neither_direction_sees_the_word_that_it_predicts(model, changed):
    words = list("abcd")
    other = [*words[:changed], "z", *words[changed + 1 :]]
    right, left = model.predictors(model.elmo.collate([words, other, list("abcdeab")]))[:, :2, :4]
    for states, sees in [(right, lambda at: at > changed), (left, lambda at: at < changed)]:
        moved = ((states[0] - states[1]).abs().amax(1) > 1e-6).tolist()
        assert moved == [sees(at) for at in range(4)]


def test_padding_does_not_reach_the_predictions(model):
    alone = model.predictors(model.elmo.collate([list("abc")]))
    padded = model.predictors(model.elmo.collate([list("abc"), list("edcbaz")]))
    torch.testing.assert_close(padded[:, :1, :3], alone)


def test_it_learns_a_predictable_language_and_its_folder_loads(tmp_path):
    texts = ["오늘 경기 정말 최고", "어제 노래 너무 별로", "", "혼자"] * 8
    changes = {
        "method": "elmo",
        "width": 16,
        "epochs": 150,
    }
    out = tmp_path / "out"
    figures = train_embedding(
        texts, out, EmbedSettings().updated(changes), LoopSettings(), 0, tmp_path / "work"
    )
    assert figures["perplexity"] < 2.5  # Guessing gives 8, and the unknowable first words alone give 1.4.
    elmo = Elmo.load(out)
    encoded = elmo.encode(elmo.collate([["경기"]])["spellings"])[1:]
    torch.testing.assert_close(torch.from_numpy(Vectors.load(out).lookup(["경기"])), encoded)
