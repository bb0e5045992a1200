import fasttext
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from classifier.embeddings.subwords import Subwords
from kohate_core.hangul import to_jamo


@pytest.fixture(scope="module", params=[(1, 1), (1, 4), (3, 6)])
def model(request, tmp_path_factory):
    corpus = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    corpus.write_text("one two\n")
    shortest, longest = request.param
    return fasttext.train_unsupervised(
        str(corpus), minn=shortest, maxn=longest, bucket=100_003, dim=1, minCount=1, thread=1, verbose=0
    )


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(words=st.lists(st.text("aé멍청아ㅋ🫠<>\0", max_size=6), max_size=4), jamo=st.booleans())
@example(words=["a"], jamo=False)
def test_rows_are_those_of_fasttext(model, words, jamo):
    rows = Subwords(model.minn, model.maxn, model.bucket, jamo).rows(words)
    for word, start, size in zip(words, rows.starts, rows.lengths, strict=True):
        expected = model.get_subwords(to_jamo(word) if jamo else word)[1] - len(model.words)
        assert rows.values[start : start + size].tolist() == expected.tolist()
