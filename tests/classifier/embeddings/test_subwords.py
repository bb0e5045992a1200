from gensim.models.fasttext import ft_ngram_hashes
from hypothesis import example, given, settings
from hypothesis import strategies as st

from classifier.embeddings.subwords import Subwords
from kohate_core.hangul import to_jamo


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    words=st.lists(st.text("aé멍청아ㅋ🫠<>\0", max_size=6), max_size=4),
    shortest=st.integers(1, 5),
    extra=st.integers(0, 4),
    jamo=st.booleans(),
)
@example(words=["a"], shortest=1, extra=0, jamo=False)
def test_rows_are_those_of_gensim(words, shortest, extra, jamo):
    rows = Subwords(shortest, shortest + extra, 100_003, jamo).rows(words)
    found = [
        rows.values[start : start + size].tolist()
        for start, size in zip(rows.starts, rows.lengths, strict=True)
    ]
    spelt = map(to_jamo, words) if jamo else words
    assert found == [ft_ngram_hashes(word, shortest, shortest + extra, 100_003) for word in spelt]
