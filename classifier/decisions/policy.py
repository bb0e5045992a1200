"""The calibration and the thresholds that a model folder stores."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from classifier.decisions.abuse import abuse_score
from classifier.decisions.calibration import log_probabilities
from classifier.decisions.outcome import Outcome
from classifier.decisions.settings import DecisionSettings
from kohate_core.labels import LabelSpace

ACTIONS = ("allow", "review", "block")


class Policy(BaseModel):
    """`Policy()` is neutral: raw probabilities, the usual choice of labels, and no actions."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    temperature: float = Field(default=1.0, gt=0)
    label_thresholds: dict[str, float] = {}
    """For multi-label models. A label that is not named here is chosen from 0.5."""
    review_threshold: float | None = None
    """The abuse score from which a comment goes to review."""
    block_threshold: float | None = None
    """The abuse score from which a comment is blocked. None blocks nothing."""
    settings: DecisionSettings | None = None
    """The targets that the thresholds were fitted to."""
    validation_rows: int = 0
    expected: Outcome | None = None
    """What the thresholds did on the validation rows, reweighted to the site's abuse rate."""
    notes: list[str] = []

    def calibrate(self, logits: np.ndarray, space: LabelSpace) -> np.ndarray:
        scaled = np.asarray(logits, dtype=float) / self.temperature
        return np.exp(log_probabilities(scaled, space.multi_label))

    def choose(self, probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
        """The predicted labels, as a boolean `[rows, labels]` matrix."""
        thresholds = np.array([self.label_thresholds.get(name, 0.5) for name in space.names])
        return space.decide(probabilities, thresholds)

    def actions(self, probabilities: np.ndarray, space: LabelSpace) -> list[str] | None:
        levels = self.action_levels(probabilities, space)
        return None if levels is None else [ACTIONS[level] for level in levels.tolist()]

    def action_levels(self, probabilities: np.ndarray, space: LabelSpace) -> np.ndarray | None:
        """Each row's action as an index into `ACTIONS`."""
        if space.clean is None or (self.review_threshold is None and self.block_threshold is None):
            return None
        scores = abuse_score(probabilities, space)
        levels = np.zeros(len(scores), dtype=np.int8)
        for level, threshold in enumerate((self.review_threshold, self.block_threshold), start=1):
            if threshold is not None:
                levels[scores >= threshold] = level
        return levels
