import numpy as np
import pytest

from classifier.embeddings.sample import Sentences
from classifier.embeddings.settings import EmbedSettings
from classifier.embeddings.train import train_embedding
from classifier.embeddings.vectors import Vectors
from kohate_core.errors import KohateError
from kohate_core.fit.settings import LoopSettings

TOPICS = [["축구", "경기", "선수", "감독"], ["노래", "가수", "앨범", "무대"]]
SMALL = EmbedSettings(width=8, buckets=2000, epochs=10)


def corpus(rows):
    random = np.random.default_rng(0)
    return [" ".join(random.choice(TOPICS[row % 2], 6)) for row in range(rows)]


@pytest.mark.parametrize("method", ["fasttext", "skipgram", "cbow"])
def test_words_of_one_topic_become_neighbours(method, tmp_path):
    figures = train_embedding(
        corpus(600), tmp_path, SMALL.updated({"method": method}), LoopSettings(), 0, tmp_path
    )
    vectors = Vectors.load(tmp_path)
    assert (figures["texts"], figures["words"]) == (600, 8)
    assert {word for word, _ in vectors.neighbours("축구", 3)} == set(TOPICS[0][1:])
    if method == "fasttext":
        assert {word for word, _ in vectors.neighbours("앨봄", 4)} == set(TOPICS[1])


def test_the_seed_decides_the_vectors(tmp_path):
    for name, seed in [("first", 1), ("again", 1), ("other", 2)]:
        train_embedding(corpus(100), tmp_path / name, SMALL, LoopSettings(), seed, tmp_path)
    first, again, other = (Vectors.load(tmp_path / name).table for name in ("first", "again", "other"))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("most", [1, 333, 1001, 5000])
def test_the_cap_takes_distinct_texts_from_all_over_the_corpus(most):
    sentences = Sentences([str(row) for row in range(1001)], most, seed=0)
    rows = [int(words[0]) for words in sentences]
    assert len(rows) == len(set(rows)) == len(sentences) == min(most, 1001)
    assert rows == [int(words[0]) for words in sentences]
    assert most == 1 or max(rows) - min(rows) > 500


@pytest.mark.parametrize(
    ("texts", "message"),
    [([], "no text here has two"), (["", "하나"], "has two"), (["하나 둘"], "3 times or more")],
)
def test_too_little_text_is_refused(texts, message, tmp_path):
    with pytest.raises(KohateError, match=message):
        train_embedding(texts, tmp_path, SMALL.updated({"method": "cbow"}), LoopSettings(), 0, tmp_path)
