"""The calibration and the thresholds that a model folder stores."""

from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator, model_validator

from classifier.categories import CATEGORIES
from classifier.decisions.abuse import abuse_score, is_abusive
from classifier.decisions.calibration import log_probabilities
from classifier.decisions.outcome import Load, Outcome
from classifier.decisions.settings import DecisionSettings
from kohate_core.labels import LabelSpace
from kohate_core.logistic import expit
from kohate_core.messages import Message

ACTIONS = ("allow", "review", "block")
EVEN_ODDS = 0.5
Note = Annotated[str, PlainValidator(Message.load), PlainSerializer(lambda note: Message.load(note).stored())]


class Answers(NamedTuple):
    """A policy's decisions on many texts, with a row for each."""

    probabilities: np.ndarray
    chosen: np.ndarray
    """Boolean, with a column for each label."""
    levels: np.ndarray
    """The actions, as indices into `ACTIONS`."""
    categories: np.ndarray
    """The probabilities of `CATEGORY_OUTPUTS`. It has no columns for a model that does not score them."""


def category_scores(outputs: np.ndarray, space: LabelSpace) -> np.ndarray:
    """The probabilities of the categories and targets among a model's `outputs`."""
    return np.asarray(expit(outputs[:, len(space.names) :].astype(float)))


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
    allow: tuple[str, ...] = ()
    """A comment that has these categories and no other is allowed, whatever its abuse score."""
    hold_thresholds: dict[str, float] = {}
    """For some categories, the probability from which a comment is held, whatever its abuse score."""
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
    notes: list[Note] = []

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

    def summary(self) -> dict[str, Any]:
        """The fields as plain values, with the notes as English text."""
        return self.model_dump(mode="json") | {"notes": list(self.notes)}

    def answers(self, outputs: np.ndarray, space: LabelSpace) -> Answers:
        """The decisions on `Classifier.outputs`."""
        probabilities, categories = self.calibrate(outputs, space), category_scores(outputs, space)
        levels = self.action_levels(probabilities, space)
        if categories.size:
            levels[self.allowed(categories)] = 0
            for name, threshold in self.hold_thresholds.items():
                levels = np.maximum(levels, categories[:, CATEGORIES.index(name)] >= threshold)
        return Answers(probabilities, self.choose(probabilities, space, levels), levels, categories)

    def allowed(self, categories: np.ndarray) -> np.ndarray:
        """Which rows have an allowed category, and no other."""
        found, listed = categories[:, : len(CATEGORIES)] >= EVEN_ODDS, np.isin(CATEGORIES, self.allow)
        return np.asarray(found[:, listed].any(axis=1) & ~found[:, ~listed].any(axis=1))

    def calibrate(self, outputs: np.ndarray, space: LabelSpace) -> np.ndarray:
        """The labels' probabilities, from a model's logits or from all of its outputs."""
        scaled = np.asarray(outputs, dtype=float)[:, : len(space.names)] / self.temperature
        return np.exp(log_probabilities(scaled, space.multi_label))

    def choose(
        self, probabilities: np.ndarray, space: LabelSpace, levels: np.ndarray | None = None
    ) -> np.ndarray:
        """The labels for calibrated `probabilities`, as a boolean `[rows, labels]` matrix.

        A comment that is allowed gets the clean label alone. One that is held gets the likeliest abusive
        label, or, from a multi-label model, all that reach their thresholds and else the nearest to its own.
        `levels` are the actions, which by default follow the abuse score.
        """
        thresholds = np.array([self.label_thresholds.get(name, EVEN_ODDS) for name in space.names])
        if not self.one_threshold or space.clean is None or self._thresholds == (None, None):
            return space.decide(probabilities, thresholds)
        margins = np.where(space.clean_columns, -np.inf, probabilities - thresholds)
        abusive = np.eye(len(space.names), dtype=bool)[margins.argmax(axis=1)]
        if space.multi_label:
            abusive |= margins >= 0
        levels = self.action_levels(probabilities, space) if levels is None else levels
        return np.where(levels[:, None] > 0, abusive, space.clean_columns)

    @property
    def _thresholds(self) -> tuple[float | None, float | None]:
        return self.review_threshold, self.block_threshold

    def action_levels(self, probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
        """Each row's action by its abuse score alone. With no thresholds, abusive labels go to review."""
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
