import gzip
import json
import pickle

import fasttext
import numpy as np
import pytest

from classifier.embeddings.vectors import Vectors
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc, to_jamo

SENTENCES = ["오늘 경기 정말 좋아요", "이 멍청아 꺼져", "오늘 노래 정말 최고 ok"]


def train(spell, folder):
    """A model of the library's own, which it also saves as model.bin. One line has no end-of-line word."""
    (folder / "corpus.txt").write_text(spell(" ".join(SENTENCES * 5)), encoding="utf-8")
    model = fasttext.train_unsupervised(
        str(folder / "corpus.txt"), dim=8, minCount=1, bucket=500, epoch=1, thread=1, verbose=0
    )
    model.save_model(str(folder / "model.bin"))
    return model


def vector(model, word):
    """The mean of the rows that the library picks. Its `get_word_vector` would scale that to length 1."""
    return model.get_input_matrix()[model.get_subwords(word)[1]].mean(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fasttext")


@pytest.fixture(scope="module")
def keyed(folder):
    return train(to_jamo, folder)


@pytest.fixture
def vectors(keyed, folder, tmp_path):
    Vectors.load(folder / "model.bin").save(tmp_path / "embedding")
    return Vectors.load(tmp_path / "embedding")


def test_known_and_unseen_words_get_the_vectors_of_fasttext(vectors, keyed):
    words = ["멍청아", "멍쳥아", "ok", "🫠"]
    np.testing.assert_allclose(
        vectors.lookup(words), [vector(keyed, to_jamo(word)) for word in words], atol=1e-6
    )


def test_neighbours_and_analogies_are_those_of_fasttext(vectors, keyed):
    a, b, c = map(to_jamo, ["오늘", "경기", "노래"])
    for found, expected in [
        (vectors.neighbours("OK", 4), keyed.get_nearest_neighbors("ok", 4)),
        (vectors.neighbours("멍쳥아", 3), keyed.get_nearest_neighbors(to_jamo("멍쳥아"), 3)),
        (vectors.analogy(a, b, c, 3), keyed.get_analogies(b, a, c, 3)),
    ]:
        assert found == [(nfc(word), pytest.approx(cosine, abs=1e-4)) for cosine, word in expected]


def test_mean_vectors_equal_a_loop(vectors, keyed, monkeypatch):
    monkeypatch.setattr("classifier.embeddings.vectors.TEXTS_AT_ONCE", 2)
    centre = np.mean([vector(keyed, word) for word in to_jamo(" ".join(SENTENCES)).split()], axis=0)
    texts = ["오늘 멍쳥아 오늘", "ok", "", "", "", "경기 최고"]
    for text, mean in zip(texts, vectors.mean_vectors(texts), strict=True):
        total = np.zeros(8)
        for word in to_jamo(text).split():
            total += (
                len(word) ** 0.5
                * (vector(keyed, word) - centre)
                / np.linalg.norm(vector(keyed, word) - centre)
            )
        np.testing.assert_allclose(mean, total / (np.linalg.norm(total) or 1), atol=1e-5)


@pytest.mark.parametrize("name", ["text.vec", "binary.bin", "glove.txt", "text.vec.gz", "binary.bin.gz"])
def test_word2vec_and_glove_files_load(keyed, tmp_path, name):
    content = b"" if "glove" in name else f"{len(keyed.words)} 8\n".encode()
    for word in keyed.words:
        values = (
            vector(keyed, word).tobytes()
            if "binary" in name
            else " ".join(map(str, vector(keyed, word))).encode()
        )
        content += word.encode() + b" " + values + b"\n"
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    vectors = Vectors.load(tmp_path / name)
    assert vectors.words == [nfc(word) for word in keyed.words]
    np.testing.assert_allclose(vectors.table, [vector(keyed, word) for word in keyed.words], atol=1e-6)
    with pytest.raises(KohateError, match="'멍쳥아' has no vector"):
        vectors.neighbours("멍쳥아", 3)


def test_a_packed_fasttext_file_keeps_its_ngrams_on_syllables(tmp_path):
    model, words = train(nfc, tmp_path), ["멍청아", "멍쳥아"]
    (tmp_path / "model.bin.gz").write_bytes(gzip.compress((tmp_path / "model.bin").read_bytes()))
    found = Vectors.load(tmp_path / "model.bin.gz").lookup(words)
    np.testing.assert_allclose(found, [vector(model, word) for word in words], atol=1e-6)


@pytest.mark.parametrize("size", [50, 100, 5000])
def test_a_fasttext_file_that_is_cut_short_is_refused(keyed, folder, tmp_path, size):
    (tmp_path / "cut.bin").write_bytes((folder / "model.bin").read_bytes()[:size])
    with pytest.raises(KohateError, match="Cannot read"):
        Vectors.load(tmp_path / "cut.bin")


def test_a_word_takes_the_vector_of_its_first_form(tmp_path):
    (tmp_path / "cased.txt").write_text("Seoul 1 0\nseoul 0 1\nseoul 5 5\nbusan 1 1\n")
    assert Vectors.load(tmp_path / "cased.txt").lookup(["seoul", "busan"]).tolist() == [[1, 0], [1, 1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "Cannot read"),
        (b"just some prose\n", "Cannot read"),
        (b"one\nword\n", "Cannot read"),
        (b"3 2\na 1 2\n", "Cannot read"),
        (b"a 1 nan\n", "not finite"),
        (pickle.dumps({}), "is a pickle"),
        (None, "no embedding at"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(KohateError, match=message):
        Vectors.load(tmp_path / "file")


def test_foreign_damaged_and_newer_folders_are_refused(vectors, tmp_path):
    with pytest.raises(KohateError, match="no readable"):
        Vectors.load(tmp_path)
    vectors.save(tmp_path)
    (tmp_path / "vectors.safetensors").write_bytes(b"cut short")
    with pytest.raises(KohateError, match="damaged"):
        Vectors.load(tmp_path)
    (tmp_path / "embedding.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(KohateError, match="format 99"):
        Vectors.load(tmp_path)
