"""The calibration and the thresholds that a model folder stores."""

from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.decisions.calibration import log_probabilities
from classifier.decisions.outcome import Load, Outcome
from classifier.decisions.settings import DecisionSettings
from kohate_core.labels import LabelSpace

ACTIONS = ("allow", "review", "block")


class Policy(BaseModel):
    """`Policy()` is neutral: raw probabilities, the usual choice of labels, and no thresholds."""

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
        if not self.one_threshold or space.clean is None or self._thresholds == (None, None):
            return space.decide(probabilities, thresholds)
        margins = np.where(space.clean_columns, -np.inf, probabilities - thresholds)
        abusive = np.eye(len(space.names), dtype=bool)[margins.argmax(axis=1)]
        if space.multi_label:
            abusive |= margins >= 0
        return np.where(self.action_levels(probabilities, space)[:, None] > 0, abusive, space.clean_columns)

    @property
    def _thresholds(self) -> tuple[float | None, float | None]:
        return self.review_threshold, self.block_threshold

    def action_levels(self, probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
        """Each row's action as an index into `ACTIONS`. With no thresholds, abusive labels go to review."""
        levels = np.zeros(len(probabilities), dtype=np.int8)
        if space.clean is None:
            return levels
        if self._thresholds == (None, None):
            levels[is_abusive(self.choose(probabilities, space), space)] = 1
            return levels
        scores = abuse_score(probabilities, space)
        for level, threshold in enumerate(self._thresholds, start=1):
            if threshold is not None:
                levels[scores >= threshold] = level
        return levels
