"""Fit a policy on validation rows."""

import numpy as np

from classifier.decisions.abuse import abuse_score, is_abusive, no_clean_label
from classifier.decisions.calibration import fit_temperature
from classifier.decisions.outcome import measure_outcome
from classifier.decisions.policy import Policy
from classifier.decisions.settings import DecisionSettings
from classifier.decisions.thresholds import block_threshold, label_threshold, review_threshold
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled


def fit_policy(
    logits: np.ndarray,
    validation: Labelled,
    settings: DecisionSettings,
    *,
    out_of_fold: tuple[np.ndarray, Labelled] | None = None,
    traffic: np.ndarray | None = None,
) -> Policy:
    """`logits` are the model's raw outputs on `validation`, which it must not have trained on."""
    if len(validation) == 0:
        note = "There were no validation rows, so scores are not calibrated and no thresholds are set."
        return Policy(settings=settings, notes=[note])
    logits = np.asarray(logits, dtype=float)
    if not np.isfinite(logits).all():
        raise KohateError("The model's scores are not finite. Train it again with a lower learning rate.")

    space, targets = validation.space, validation.targets
    temperature = fit_temperature(logits, targets, space.multi_label)
    policy = Policy(temperature=temperature, settings=settings, validation_rows=len(validation))
    probabilities = policy.calibrate(logits, space)
    if space.multi_label:
        by_label = zip(space.names, probabilities.T, targets.T, strict=True)
        thresholds = {name: label_threshold(scores, truth) for name, scores, truth in by_label}
        policy = policy.model_copy(update={"label_thresholds": thresholds})

    if space.clean is None:
        return _without_actions(policy, no_clean_label(space))
    abusive = is_abusive(targets, space)
    if abusive.all() or not abusive.any():
        missing = "clean" if abusive.all() else "abusive"
        return _without_actions(policy, f"The validation set has no {missing} rows. Label some of each kind.")
    return _with_actions(policy, abuse_score(probabilities, space), abusive, settings)


def _without_actions(policy: Policy, reason: str) -> Policy:
    return policy.model_copy(update={"notes": [f"No review or block thresholds are set. {reason}"]})


def _with_actions(
    policy: Policy, scores: np.ndarray, abusive: np.ndarray, settings: DecisionSettings
) -> Policy:
    review = review_threshold(scores[abusive], settings)
    block = block_threshold(scores[abusive], scores[~abusive], settings)
    # Where blocking alone meets the recall target, nothing is left to review.
    held_from = min(fitted.threshold for fitted in (review, block) if fitted.threshold is not None)
    blocked = scores >= (np.inf if block.threshold is None else block.threshold)
    return policy.model_copy(
        update={
            "review_threshold": held_from,
            "block_threshold": block.threshold,
            "expected": measure_outcome(scores >= held_from, blocked, abusive, settings.abuse_rate),
            "notes": [fitted.note for fitted in (review, block) if fitted.note],
        }
    )
