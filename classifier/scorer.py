"""What every kind of model offers to the code that scores comments."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from classifier.decisions.policy import Policy
from classifier.manifest import Manifest
from kohate_core.labels import LabelSpace


class Scorer(Protocol):
    @property
    def window(self) -> int:
        """The most characters that are read at once. The caller cuts longer text into pieces."""

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, outputs]` of normalised texts: the labels, then any side outputs."""


class Model(Protocol):
    """What decisions and explanations need of a `Classifier`, which is built on them."""

    manifest: Manifest
    space: LabelSpace
    policy: Policy
    scorer: Scorer

    def outputs(self, texts: list[str]) -> np.ndarray: ...

    def probabilities(self, texts: list[str]) -> np.ndarray: ...
