"""The finished model: a weighted mean of a network's logits and its teacher's.

The network takes nine tenths of the time, and seldom overturns a teacher that is sure. So the teacher scores
every text, and the network only those whose abuse score from the teacher lies in the model's band.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifier.decisions.abuse import abuse_score
from classifier.decisions.policy import Policy
from classifier.scorer import Scorer
from kohate_core.labels import LabelSpace

TEACHER_FOLDER = "teacher"
# A trained model's band leaves out this share of the comments that it would hold, counted on enough of them.
LOST_SHARE, FEWEST_HELD = 0.005, 200


@dataclass(frozen=True)
class Blend:
    network: Scorer
    teacher: Scorer
    teacher_share: float
    space: LabelSpace
    band: tuple[float, float] | None = None
    """With None, the network scores every text."""

    @property
    def window(self) -> int:
        return min(self.network.window, self.teacher.window)

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        logits, rows, share = (
            self.teacher.logits(texts),
            np.arange(len(texts)),
            np.float32(self.teacher_share),
        )
        if self.band:
            scores = self._abuse_scores(logits)
            rows = rows[(scores >= self.band[0]) & (scores <= self.band[1])]
        if len(rows):
            network = self.network.logits([texts[row] for row in rows.tolist()])
            logits[rows] = share * logits[rows] + (1 - share) * network
        return logits

    def band_for(self, texts: Sequence[str], policy: Policy) -> tuple[float, float] | None:
        """The band that keeps `policy`'s actions on a site's normalised comments.

        It has no upper end, so that the network still orders the review queue and decides what is blocked.
        """
        if self.space.clean is None or len(texts) < FEWEST_HELD:
            return None
        texts = [text[: self.window] for text in texts]
        held = policy.answers(self.logits(texts), self.space).levels > 0
        if held.sum() < FEWEST_HELD:
            return None
        return float(np.quantile(self._abuse_scores(self.teacher.logits(texts))[held], LOST_SHARE)), 1.0

    def _abuse_scores(self, logits: np.ndarray) -> np.ndarray:
        return abuse_score(Policy().calibrate(logits, self.space), self.space)
