"""What every kind of model offers to the code that scores comments."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np


class Scorer(Protocol):
    @property
    def window(self) -> int:
        """The most characters that are read at once. The caller cuts longer text into pieces."""

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, outputs]` of normalised texts: the labels, then any side outputs."""
