"""Which texts of one set were copied from another, whole or in part."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from classifier.text.words import code_points, ngram_hashes
from kohate_core.batching import Ragged
from kohate_core.hangul import duplicate_key

SHARED_SYLLABLES = 10
# Small enough for a chunk's hashes to stay in the processor's cache.
CHUNK_TEXTS = 2_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _syllable_runs(keys: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The hash and the row of every run of syllables. Marks and Latin letters do not break a run."""
    points = code_points(keys)
    is_syllable = (points.values >= ord("가")) & (points.values <= ord("힣"))
    rows = np.repeat(np.arange(len(keys)), points.lengths)[is_syllable]
    syllables = Ragged(points.values[is_syllable], np.bincount(rows, minlength=len(keys)))
    sizes = range(SHARED_SYLLABLES, SHARED_SYLLABLES + 1)
    hashes, inside = next(ngram_hashes(syllables, sizes, _MULTIPLIER, shift=29))
    return hashes[inside], rows[inside]


def overlapping(texts: Sequence[str], others: Iterable[str]) -> np.ndarray:
    """For each text, whether it equals one of `others` or shares ten syllables in a row with one.

    Only `texts` are held in memory, so `others` may be millions of rows.
    """
    keys = list(map(duplicate_key, texts))
    runs, rows = _syllable_runs(keys)
    unseen_keys, unseen_runs = set(keys), set(runs.tolist())
    other_keys = map(duplicate_key, others)
    while chunk := list(islice(other_keys, CHUNK_TEXTS)):
        unseen_keys.difference_update(chunk)
        unseen_runs.difference_update(_syllable_runs(chunk)[0].tolist())
    found = np.array([key not in unseen_keys for key in keys], dtype=bool)
    found[rows[[run not in unseen_runs for run in runs.tolist()]]] = True
    return found
