import json
import pickle

import numpy as np
import pytest
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model

from classifier.embeddings.outside import from_gensim
from classifier.embeddings.vectors import Vectors
from kohate_core.errors import KohateError
from kohate_core.hangul import nfc, to_jamo

SENTENCES = ["오늘 경기 정말 좋아요", "이 멍청아 꺼져", "오늘 노래 정말 최고 ok"]


def fasttext(spell):
    sentences = [spell(text).split() for text in SENTENCES] * 5
    return FastText(sentences, vector_size=8, min_count=1, bucket=500, epochs=1, workers=1)


@pytest.fixture(scope="module")
def keyed():
    return fasttext(to_jamo).wv


@pytest.fixture
def vectors(keyed, tmp_path):
    from_gensim(keyed).save(tmp_path / "embedding")
    return Vectors.load(tmp_path / "embedding")


def test_known_and_unseen_words_get_the_vectors_of_gensim(vectors, keyed):
    words = ["멍청아", "멍쳥아", "ok", "🫠"]
    np.testing.assert_allclose(vectors.lookup(words), [keyed[to_jamo(word)] for word in words], atol=1e-6)


def test_neighbours_and_analogies_are_those_of_gensim(vectors, keyed):
    a, b, c = map(to_jamo, ["오늘", "경기", "노래"])
    for found, expected in [
        (vectors.neighbours("OK", 4), keyed.most_similar("ok", topn=4)),
        (vectors.neighbours("멍쳥아", 3), keyed.most_similar(to_jamo("멍쳥아"), topn=3)),
        (vectors.analogy(a, b, c, 3), keyed.most_similar([b, c], [a], topn=3)),
    ]:
        assert found == [(nfc(word), pytest.approx(cosine, abs=1e-5)) for word, cosine in expected]


def test_mean_vectors_equal_a_loop(vectors, keyed, monkeypatch):
    monkeypatch.setattr("classifier.embeddings.vectors.TEXTS_AT_ONCE", 2)
    centre = np.mean([keyed[word] for word in to_jamo(" ".join(SENTENCES)).split()], axis=0)
    texts = ["오늘 멍쳥아 오늘", "ok", "", "", "", "경기 최고"]
    for text, mean in zip(texts, vectors.mean_vectors(texts), strict=True):
        total = np.zeros(8)
        for word in to_jamo(text).split():
            total += len(word) ** 0.5 * (keyed[word] - centre) / np.linalg.norm(keyed[word] - centre)
        np.testing.assert_allclose(mean, total / (np.linalg.norm(total) or 1), atol=1e-5)


@pytest.mark.parametrize("name", ["text.vec", "binary.bin", "glove.txt", "text.vec.gz", "binary.bin.gz"])
def test_word2vec_and_glove_files_load(keyed, tmp_path, name):
    keyed.save_word2vec_format(
        str(tmp_path / name), binary="binary" in name, write_header="glove" not in name
    )
    vectors = Vectors.load(tmp_path / name)
    assert vectors.words == [nfc(word) for word in keyed.index_to_key]
    np.testing.assert_allclose(vectors.table, keyed.vectors, atol=1e-6)
    with pytest.raises(KohateError, match="'멍쳥아' has no vector"):
        vectors.neighbours("멍쳥아", 3)


@pytest.mark.parametrize("spell", [nfc, to_jamo])
def test_a_fasttext_file_keeps_its_ngrams_on_syllables_or_on_jamo(spell, tmp_path):
    model = fasttext(spell)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    found = Vectors.load(tmp_path / "model.bin").lookup(["멍청아", "멍쳥아"])
    np.testing.assert_allclose(found, [model.wv[spell("멍청아")], model.wv[spell("멍쳥아")]], atol=1e-6)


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


def test_foreign_damaged_and_newer_folders_are_refused(keyed, tmp_path):
    with pytest.raises(KohateError, match="no readable"):
        Vectors.load(tmp_path)
    from_gensim(keyed).save(tmp_path)
    (tmp_path / "vectors.safetensors").write_bytes(b"cut short")
    with pytest.raises(KohateError, match="damaged"):
        Vectors.load(tmp_path)
    (tmp_path / "embedding.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(KohateError, match="format 99"):
        Vectors.load(tmp_path)
