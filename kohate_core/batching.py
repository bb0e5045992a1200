"""Which rows go together. Training batches depend on the seed and the step alone, so a run can resume."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

# Rows are sorted by length within this many batches: enough to even out lengths, yet new every epoch.
SORTING_SPAN = 64


class Part(NamedTuple):
    """One slice of a step's batch: a rank's share of one accumulation round."""

    number: int = 0
    total: int = 1

    def of(self, rows: np.ndarray) -> np.ndarray:
        return rows[self.number :: self.total]


class Sampler:
    """Full batches of row numbers, epoch after epoch. With `lengths`, rows of a batch are of like length."""

    def __init__(self, rows: int, batch_size: int, seed: int, lengths: np.ndarray | None = None) -> None:
        self.rows, self.batch_size, self.seed, self.lengths = rows, batch_size, seed, lengths
        self.steps_per_epoch = -(-rows // batch_size)
        self._epoch, self._batches = -1, np.empty((0, batch_size), dtype=np.int64)

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, position = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._shuffle(epoch)
        return self._batches[position]

    def _shuffle(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([self.seed, epoch])
        order = np.resize(random.permutation(self.rows), self.steps_per_epoch * self.batch_size)
        if self.lengths is not None:
            spans = np.arange(len(order)) // (SORTING_SPAN * self.batch_size)
            order = order[np.lexsort((self.lengths[order], spans))]
        return random.permutation(order.reshape(-1, self.batch_size))


def batches_by_length(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Row numbers, longest first, in batches whose padded size stays within `budget`."""
    order = np.argsort(-lengths, kind="stable")
    batches, start = [], 0
    while start < len(order):
        size = max(1, budget // max(1, int(lengths[order[start]])))
        batches.append(order[start : start + size])
        start += size
    return batches


def in_batches(
    function: Callable[[list[str]], np.ndarray],
    texts: Sequence[str],
    characters: int,
    mapped: Callable[..., Iterable[np.ndarray]] = map,
) -> np.ndarray:
    """`function` of each text, in order, computed in batches of like length. `mapped` runs the batches."""
    batches = batches_by_length(np.array([len(text) + 2 for text in texts]), characters)
    groups = [[texts[row] for row in rows.tolist()] for rows in batches]
    return np.concatenate(list(mapped(function, groups)))[np.concatenate(batches).argsort()]


def sample_rows(rows: int, most: int | None, seed: int) -> np.ndarray:
    """At most `most` distinct row numbers, in order."""
    if most is None or rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths in one flat array."""

    values: np.ndarray
    lengths: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def __len__(self) -> int:
        return len(self.lengths)

    def split_long(self, limit: int) -> Self:
        """The same values with long rows cut into rows of at most `limit`, and empty rows left out."""
        pieces = -(-self.lengths // limit)
        lengths = np.full(pieces.sum(), limit)
        filled = pieces > 0
        lengths[np.cumsum(pieces)[filled] - 1] = (self.lengths[filled] - 1) % limit + 1
        return type(self)(self.values, lengths)

    def padded(self, rows: np.ndarray, fill: int) -> np.ndarray:
        lengths = self.lengths[rows]
        columns = np.arange(lengths.max(initial=0))
        inside = columns < lengths[:, None]
        matrix = np.full(inside.shape, fill, dtype=np.int64)
        matrix[inside] = self.values[(self.starts[rows, None] + columns)[inside]]
        return matrix


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Consecutive `(start, stop)` pairs of at most `size` that cover `total`."""
    return list(pairwise([*range(0, total, size), total]))
