"""What a classifier tells apart, and text that carries such labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np


@dataclass(frozen=True)
class LabelSpace:
    names: tuple[str, ...]
    multi_label: bool = False
    clean: str | None = None
    """The label of harmless text, where one is known."""

    @property
    def clean_columns(self) -> np.ndarray:
        """For each label, whether it is the clean one."""
        return np.array([name == self.clean for name in self.names])

    def counterparts(self, other: LabelSpace) -> dict[str, str]:
        """Two labels of which one is harmless mean the same under any names. Empty for any other pair."""
        if any(len(each.names) != 2 or each.multi_label or each.clean is None for each in (self, other)):
            return {}
        ours, theirs = (sorted(each.names, key=lambda name: name == each.clean) for each in (self, other))
        return dict(zip(ours, theirs, strict=True))

    def decide(self, probabilities: np.ndarray, thresholds: np.ndarray | float = 0.5) -> np.ndarray:
        """Probabilities as a boolean `[rows, labels]` matrix.

        Args:
            probabilities: `[rows, labels]`.
            thresholds: from where a multi-label model gives each label. Its clean label has no threshold: a
                row gets it exactly when it gets no other.
        """
        if not self.multi_label:
            return np.eye(len(self.names), dtype=bool)[probabilities.argmax(axis=1)]
        chosen = (probabilities >= thresholds) & ~self.clean_columns
        return np.asarray(chosen | (self.clean_columns & ~chosen.any(axis=1, keepdims=True)))

    def name(self, chosen: Iterable[bool]) -> str | list[str]:
        """One row of a boolean matrix as its label, or as its list of labels."""
        names = list(compress(self.names, chosen))
        return names if self.multi_label else names[0]


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    targets: np.ndarray
    """Boolean `[rows, labels]`. A single-label row has exactly one true cell."""
    space: LabelSpace
    rows: np.ndarray
    """Each text's row in the table that it came from, from 0. It is -1 for text that kohate added."""
    suggested: frozenset[int] = frozenset()
    """The table's rows that `suggest` picked. They are hard cases, and no fair sample of their class."""

    @classmethod
    def empty(cls, space: LabelSpace) -> Self:
        return cls([], np.zeros((0, len(space.names)), dtype=bool), space, np.zeros(0, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def is_suggested(self) -> np.ndarray:
        return np.isin(self.rows, list(self.suggested))

    def shares(self) -> np.ndarray:
        """Each label's share of the rows, kept clear of 0 and 1. Added text is easy, so it counts half."""
        weights = np.where(self.rows >= 0, 1.0, 0.5)
        return (weights @ self.targets + 0.5) / (weights.sum() + 1)

    def rewritten(self, rewrite: Callable[[str], str]) -> Self:
        return replace(self, texts=list(map(rewrite, self.texts)))

    def take(self, indices: np.ndarray) -> Self:
        texts = [self.texts[index] for index in indices]
        return replace(self, texts=texts, targets=self.targets[indices], rows=self.rows[indices])
