"""Hashed syllable and jamo n-grams, weighted as in TF-IDF. Scoring them needs only numpy."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from classifier.text.words import code_points, ngram_hashes
from kohate_core.batching import Ragged, spans
from kohate_core.hangul import to_jamo

if TYPE_CHECKING:
    from scipy import sparse

SYLLABLE_NGRAMS, JAMO_NGRAMS = range(1, 4), range(2, 6)
MULTIPLIER = np.uint32(0x9E3779B1)
BUCKETS = 2**18
# Few enough that a chunk's arrays stay in the processor's cache.
CHUNK_ROWS = 512


def distinct_ngrams(texts: Sequence[str], buckets: int) -> Ragged:
    """The buckets of each text, once each, so that a run of ㅋ does not drown the rest."""
    padded = [f" {text.lower()} " for text in texts]
    # A key is a text's number times `buckets`, plus the bucket. One sort then orders all texts, and the
    # smallest integer type that fits sorts fastest.
    firsts = (np.arange(len(texts) + 1) * buckets).astype(np.min_scalar_type(len(texts) * buckets))
    keys = []
    for points, sizes in (
        (code_points(padded), SYLLABLE_NGRAMS),
        (code_points(list(map(to_jamo, padded))), JAMO_NGRAMS),
    ):
        bases = np.repeat(firsts[:-1], points.lengths)
        for hashes, whole in ngram_hashes(points, sizes, MULTIPLIER, 15):
            keys.append(bases + (hashes * np.uint64(buckets) >> 32).astype(firsts.dtype))
            keys[-1][~whole] = firsts[-1]  # It sorts after every text, and is left out.
    ordered = np.concatenate(keys)
    ordered.sort()
    distinct = ordered.compress(np.append(True, ordered[1:] != ordered[:-1]))
    bounds = np.searchsorted(distinct, firsts)
    counts = np.diff(bounds)
    return Ragged((distinct[: bounds[-1]] - np.repeat(firsts[:-1], counts)).astype(np.int64), counts)


def ngram_inputs(texts: Sequence[str], buckets: int) -> dict[str, np.ndarray]:
    """What an `NgramBag` reads."""
    ngrams = distinct_ngrams(texts, buckets)
    return {"ngram_rows": ngrams.values, "ngram_sizes": ngrams.lengths}


def inverse_frequencies(texts: Sequence[str], buckets: int = BUCKETS) -> np.ndarray:
    counts = np.zeros(buckets)
    for start, stop in spans(len(texts), CHUNK_ROWS):
        counts += np.bincount(distinct_ngrams(texts[start:stop], buckets).values, minlength=buckets)
    return (np.log((1 + len(texts)) / (1 + counts)) + 1).astype(np.float32)


def _weighted(texts: Sequence[str], idf: np.ndarray) -> tuple[Ragged, np.ndarray]:
    """Each text's buckets, and their IDF scaled to length 1. Even an empty text has some: its two spaces."""
    ngrams = distinct_ngrams(texts, len(idf))
    values = idf.take(ngrams.values)
    values /= np.repeat(np.sqrt(np.add.reduceat(values**2, ngrams.starts)), ngrams.lengths)
    return ngrams, values


def ngram_product(texts: Sequence[str], idf: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """`ngram_matrix(texts, idf) @ weight`, without scipy."""
    product = np.empty((len(texts), weight.shape[1]), np.float32)
    for start, stop in spans(len(texts), CHUNK_ROWS):
        ngrams, values = _weighted(texts[start:stop], idf)
        # One small product for each text stays in the cache, and is twice as quick as sums over the chunk.
        product[start:stop] = [
            values[first:last] @ weight.take(ngrams.values[first:last], axis=0)
            for first, last in pairwise([*ngrams.starts.tolist(), len(values)])
        ]
    return product


def ngram_matrix(texts: Sequence[str], idf: np.ndarray) -> sparse.csr_array:
    """`[texts, buckets]`, with rows of length 1."""
    from scipy import sparse

    chunks = [sparse.csr_array((0, len(idf)), dtype=np.float32)]
    for start, stop in spans(len(texts), CHUNK_ROWS):
        ngrams, values = _weighted(texts[start:stop], idf)
        places = ngrams.values.astype(np.int32), np.r_[ngrams.starts, len(values)].astype(np.int32)
        chunks.append(sparse.csr_array((values, *places), (len(ngrams), len(idf))))
    return sparse.vstack(chunks, format="csr")
