"""Text as words and as code points."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from kohate_core.batching import Ragged

_WORD = re.compile(r"\w+|[^\w\s]+")


def split_words(text: str) -> list[str]:
    """Runs of letters and runs of symbols, since comments seldom put a space between the two."""
    return _WORD.findall(text.lower())


def commonest(tokens: Iterable[str], most: int, min_count: int = 1) -> list[str]:
    return [token for token, count in Counter(tokens).most_common(most) if count >= min_count]


def lengths_of(rows: Sequence[Sequence[object]]) -> np.ndarray:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def code_points(texts: Sequence[str]) -> Ragged:
    values = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
    return Ragged(values, lengths_of(texts))


def as_matrix(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Flat values as rows padded with 0. There is always a column, so that empty texts have a shape."""
    inside = np.arange(lengths.max(initial=1)) < lengths[:, None]
    matrix = np.zeros(inside.shape + values.shape[1:], dtype=np.int64)
    matrix[inside] = values
    return matrix


def room_left(texts: Ragged) -> np.ndarray:
    """For each value, how many values its row has from there on."""
    return np.repeat(texts.starts + texts.lengths, texts.lengths) - np.arange(len(texts.values))


def ngram_hashes(
    points: Ragged, sizes: range, multiplier: np.unsignedinteger, shift: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each size, the hash of the n-gram at each position, and whether it ends within its text.

    Saved models depend on these values, and so on the `multiplier` and `shift` that each kind passes.
    """
    room, hashes = room_left(points), np.zeros(len(points.values), dtype=multiplier.dtype)
    for size in range(1, sizes.stop):
        hashes = (hashes ^ (hashes >> shift) ^ np.roll(points.values, 1 - size)) * multiplier
        if size in sizes:
            yield hashes, room >= size
