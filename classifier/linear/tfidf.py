"""TF-IDF over runs of syllables and of jamo, hashed so that no Python runs per n-gram."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from classifier.text.words import code_points, ngram_hashes
from kohate_core.batching import spans
from kohate_core.hangul import to_jamo

BUCKET_BITS = 24
CHUNK_ROWS = 512
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
READINGS: tuple[tuple[Callable[[str], str], range], ...] = ((str, range(1, 4)), (to_jamo, range(2, 7)))


def _occurrences(texts: Sequence[str], reading: int) -> tuple[np.ndarray, np.ndarray]:
    """The row and the bucket of every n-gram. Texts are lower-cased, with a space on either side."""
    spell, orders = READINGS[reading]
    spelt = [f" {spell(text.lower())} " for text in texts]
    points = code_points(spelt)
    owners = np.repeat(np.arange(len(texts)), points.lengths)
    found = list(ngram_hashes(points, orders, MULTIPLIER, 29))
    buckets = np.concatenate([hashes[whole] >> np.uint64(64 - BUCKET_BITS) for hashes, whole in found])
    return np.concatenate([owners[whole] for _, whole in found]), buckets.astype(np.int64)


def _counts(rows: np.ndarray, buckets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys, counts = np.unique(rows << BUCKET_BITS | buckets, return_counts=True)
    return keys >> BUCKET_BITS, keys & ((1 << BUCKET_BITS) - 1), counts


@dataclass(frozen=True)
class Tfidf:
    """Sublinear counts times smoothed IDF. Each reading is scaled to unit length on its own."""

    buckets: np.ndarray
    """The buckets that have a column, those of the second reading after those of the first."""
    idf: np.ndarray

    @classmethod
    def fit(cls, texts: Sequence[str], fewest_rows: int | None = None) -> Self:
        seen = [
            _counts(*_occurrences(texts[start:stop], reading))[1].astype(np.int32) + (reading << BUCKET_BITS)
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

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        chunks = [self._chunk(texts[start:stop]) for start, stop in spans(len(texts), CHUNK_ROWS)]
        return sparse.vstack(chunks, format="csr") if chunks else sparse.csr_array((0, len(self.idf)))

    def _chunk(self, texts: Sequence[str]) -> sparse.csr_array:
        total = sparse.csr_array((len(texts), len(self.idf)), dtype=np.float32)
        for reading in range(len(READINGS)):
            rows, buckets = _occurrences(texts, reading)
            columns = self._columns[reading << BUCKET_BITS :].take(buckets)
            known = np.flatnonzero(columns)
            rows, columns, counts = _counts(rows.take(known), columns.take(known) - 1)
            columns = columns.astype(np.int32)
            values = (1 + np.log(counts)) * self.idf[columns]
            values /= np.sqrt(np.bincount(rows, values**2))[rows]
            starts = rows.searchsorted(np.arange(len(texts) + 1)).astype(np.int32)
            total += sparse.csr_array((values.astype(np.float32), columns, starts), total.shape)
        return total
