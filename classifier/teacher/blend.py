"""The finished model: a weighted mean of a network's logits and its teacher's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifier.scorer import Scorer

TEACHER_FOLDER = "teacher"


@dataclass(frozen=True)
class Blend:
    network: Scorer
    teacher: Scorer
    teacher_share: float

    @property
    def window(self) -> int:
        return min(self.network.window, self.teacher.window)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        share = np.float32(self.teacher_share)
        return (1 - share) * self.network.logits(texts) + share * self.teacher.logits(texts)
