"""The calibration and the thresholds that a model folder stores."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from classifier.decisions.abuse import abuse_score
from classifier.decisions.calibration import log_probabilities
from classifier.decisions.outcome import Load, Outcome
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
    one_threshold: bool = True
    """A comment gets the clean label exactly when it is allowed. If False, labels ignore the actions."""
    settings: DecisionSettings | None = None
    """The targets that the thresholds were fitted to."""
    validation_rows: int = 0
    out_of_fold_rows: int = 0
    abuse_rate: float | None = None
    """The share of abuse in the site's traffic: the one given, or else an estimate from raw comments."""
    expected: Outcome | None = None
    """What the thresholds did on the held-out rows, reweighted to `abuse_rate` where that is known."""
    load: Load | None = None
    """What the thresholds did on the raw comments."""
    notes: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _keep_stored_labels(cls, fields: Any) -> Any:
        """Up to 0.3.0 the review threshold was a wide net, and labels that followed it would be far worse.

        Those policies are the ones whose stored settings have no `threshold`.
        """
        settings = fields.get("settings") if isinstance(fields, dict) else None
        if isinstance(settings, dict) and "threshold" not in settings:
            return {"one_threshold": False, **fields}
        return fields

    def calibrate(self, logits: np.ndarray, space: LabelSpace) -> np.ndarray:
        """A model's `[rows, labels]` logits as probabilities."""
        scaled = np.asarray(logits, dtype=float) / self.temperature
        return np.exp(log_probabilities(scaled, space.multi_label))

    def choose(self, probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
        """The labels for calibrated `probabilities`, as a boolean `[rows, labels]` matrix.

        A comment that is allowed gets the clean label alone. One that is held gets the likeliest abusive
        label, or, from a multi-label model, all that reach their thresholds and else the nearest to its own.
        """
        thresholds = np.array([self.label_thresholds.get(name, 0.5) for name in space.names])
        levels = self.action_levels(probabilities, space) if self.one_threshold else None
        if levels is None:
            return space.decide(probabilities, thresholds)
        margins = np.where(space.clean_columns, -np.inf, probabilities - thresholds)
        abusive = np.eye(len(space.names), dtype=bool)[margins.argmax(axis=1)]
        if space.multi_label:
            abusive |= margins >= 0
        return np.where(levels[:, None] > 0, abusive, space.clean_columns)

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
