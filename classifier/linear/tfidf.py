"""TF-IDF over runs of syllables and of jamo, hashed so that no Python runs per n-gram.

Unlike `hashed`, it counts repeats and has a column for each n-gram that it has seen. A regression on these
features alone is more accurate on chat. Scoring needs only numpy.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from classifier.text.words import code_points, ngram_hashes
from kohate_core.batching import spans
from kohate_core.hangul import to_jamo

if TYPE_CHECKING:
    from scipy import sparse

# A bucket and a row of a chunk make one 32-bit key, which sorts twice as fast as a longer one.
BUCKET_BITS, ROW_BITS = 24, 8
CHUNK_ROWS = 1 << ROW_BITS
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
READINGS: tuple[tuple[Callable[[str], str], range], ...] = ((str, range(1, 4)), (to_jamo, range(2, 7)))


def _counts(texts: Sequence[str], reading: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, bucket and count of each distinct n-gram of a chunk, in order of bucket.

    Texts are lower-cased, with a space on either side.
    """
    spell, orders = READINGS[reading]
    points = code_points([f" {spell(text.lower())} " for text in texts])
    owners = np.repeat(np.arange(len(texts), dtype=np.uint32), points.lengths)
    keys = np.concatenate(
        [
            ((hashes >> 64 - BUCKET_BITS).astype(np.uint32) << ROW_BITS | owners)[whole]
            for hashes, whole in ngram_hashes(points, orders, MULTIPLIER, 29)
        ]
    )
    keys.sort()
    bounds = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    keys = keys.take(bounds[:-1]).astype(np.int64)
    return keys & CHUNK_ROWS - 1, (keys >> ROW_BITS) + (reading << BUCKET_BITS), np.diff(bounds)


@dataclass(frozen=True)
class Tfidf:
    """Sublinear counts times smoothed IDF. Each reading is scaled to unit length on its own."""

    buckets: np.ndarray
    """The buckets that have a column, those of the second reading after those of the first."""
    idf: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[str], fewest_rows: int | None = None) -> Self:
        seen = [
            _counts(texts[start:stop], reading)[1].astype(np.int32)
            for reading in range(len(READINGS))
            for start, stop in spans(len(texts), CHUNK_ROWS)
        ]
        buckets, rows_with = np.unique(np.concatenate(seen), return_counts=True)
        # With many rows, n-grams seen once are most of the columns and add nothing.
        kept = rows_with >= (fewest_rows or (2 if len(texts) > 5000 else 1))
        return cls(buckets[kept], (np.log((1 + len(texts)) / (1 + rows_with[kept])) + 1).astype(np.float32))

    @cached_property
    def _columns(self) -> np.ndarray:
        """Each bucket's column, counted from 1."""
        columns = np.zeros(len(READINGS) << BUCKET_BITS, dtype=np.int32)
        columns[self.buckets] = np.arange(1, len(self.buckets) + 1)
        return columns

    def entries(self, chunk: Sequence[str]) -> tuple[np.ndarray, ...]:
        """The rows, columns and values of the matrix of at most `CHUNK_ROWS` texts."""
        parts = []
        for reading in range(len(READINGS)):
            rows, buckets, counts = _counts(chunk, reading)
            columns = self._columns.take(buckets)
            known = np.flatnonzero(columns > 0)
            rows, columns = rows.take(known), columns.take(known) - 1
            values = (1 + np.log(counts.take(known), dtype=np.float32)) * self.idf.take(columns)
            values /= np.sqrt(np.bincount(rows, values**2), dtype=np.float32).take(rows)
            parts.append((rows, columns, values))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        from scipy import sparse

        chunks = [sparse.csr_array((0, len(self.idf)), dtype=np.float32)]
        for start, stop in spans(len(texts), CHUNK_ROWS):
            rows, columns, values = self.entries(texts[start:stop])
            places = rows.astype(np.int32), columns
            chunks.append(sparse.csr_array((values, places), (stop - start, len(self.idf))))
        return sparse.vstack(chunks, format="csr")

    def product(self, texts: Sequence[str], weight: np.ndarray) -> np.ndarray:
        """`transform(texts) @ weight`, without scipy."""
        sums = np.empty((len(texts), weight.shape[1]), np.float32)
        for start, stop in spans(len(texts), CHUNK_ROWS):
            rows, columns, values = self.entries(texts[start:stop])
            for output, weights in enumerate(weight.take(columns, axis=0).T):
                sums[start:stop, output] = np.bincount(rows, weights * values, stop - start)
        return sums
