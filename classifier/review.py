"""Which rows deserve a person's time: unlabeled ones that would teach most, and labels that look wrong."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from classifier.decisions import DecisionSettings, Policy, fit_policy
from classifier.decisions.abuse import even_log_odds
from classifier.linear.regression import fit_regression
from classifier.linear.tfidf import Tfidf
from kohate_core.labels import Labelled, LabelSpace

SHORTLIST_FACTOR = 10
FOLDS = 5
LINEAR_STRENGTH = 3.0
CHECKED_SHARE = 0.05


def uncertainty(probabilities: np.ndarray, policy: Policy, space: LabelSpace) -> np.ndarray:
    """1 for a row on the edge between two answers, and 0 for one that is far from any edge.

    The edge between abusive and harmless is taken half way, in log-odds, from the model's even odds to its
    review threshold. Where abuse is rare, rows at even odds are nearly all harmless, and rows at the
    threshold are so unlike the other labelled rows that they mislead the next model.
    """
    shift = 0.0
    if policy.one_threshold and policy.review_threshold is not None and space.clean is not None:
        shift = (_log_odds(policy.review_threshold) - even_log_odds(space)) / 2
    if space.multi_label:
        edges = _log_odds([policy.label_thresholds.get(name, 0.5) for name in space.names])
        distances = np.abs(_log_odds(probabilities) - (np.maximum(edges, shift) if shift > 0 else edges))
        return 2 * expit(-distances[:, ~space.clean_columns].min(1))
    moved = probabilities * np.where(space.clean_columns, np.exp(shift), 1)
    ordered = np.sort(moved / moved.sum(1, keepdims=True), axis=1)
    return 1 - (ordered[:, -1] - ordered[:, -2])


def _log_odds(probabilities: ArrayLike) -> np.ndarray:
    return np.asarray(logit(np.clip(probabilities, 1e-9, 1 - 1e-9)))


def most_useful(texts: Sequence[str], doubt: np.ndarray, count: int) -> list[int]:
    """Uncertain rows, each pick lowering the worth of those that read like it."""
    shortlist = np.argsort(-doubt, kind="stable")[: SHORTLIST_FACTOR * count]
    if not len(shortlist):
        return []
    candidates = [texts[row] for row in shortlist]
    features = Tfidf.fit(candidates).transform(candidates)
    by_column = features.T.tocsr()
    likeness, picks = np.zeros(len(shortlist)), []
    for _ in range(min(count, len(shortlist))):
        pick = int(((doubt[shortlist] + 1e-6) * (1 - likeness)).argmax())
        picks.append(int(shortlist[pick]))
        # A row has two parts of unit length, so the product of two rows is at most 2.
        likeness = np.maximum(likeness, (features[[pick]] @ by_column).toarray()[0] / 2)
        likeness[pick] = np.inf
    return picks


def doubtful_labels(labelled: Labelled, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose labels look most wrong, worst first, and the labels that they may deserve.

    A model repeats what it learnt, so each row is judged by a linear model of the rows in the other `folds`.
    """
    logits, judged = _out_of_fold_logits(labelled, folds)
    rows = labelled.take(judged)
    policy = fit_policy(logits, rows, DecisionSettings())
    probabilities = policy.calibrate(logits, rows.space)
    chosen = policy.choose(probabilities, rows.space)
    if rows.space.multi_label:
        leaning = 2 * np.abs(probabilities - rows.targets).max(1) - 1
    else:
        leaning = probabilities.max(1) - probabilities[rows.targets]
    suspects = np.flatnonzero((leaning > 0) & (chosen != rows.targets).any(1))
    worst = suspects[np.argsort(-leaning[suspects], kind="stable")][: ceil(CHECKED_SHARE * len(labelled))]
    return judged[worst], chosen[worst]


def _out_of_fold_logits(labelled: Labelled, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The logits and the numbers of the rows that can be judged: the other folds must hold every label."""
    features = Tfidf.fit(labelled.texts).transform(labelled.texts)
    logits = np.full(labelled.targets.shape, np.nan)
    for fold in np.unique(folds):
        learnt, judged = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if labelled.targets[learnt].any(0).all():
            regression = fit_regression(features[learnt], labelled.take(learnt), LINEAR_STRENGTH)
            logits[judged] = regression.logits(features[judged])
    judged = np.flatnonzero(~np.isnan(logits[:, 0]))
    return logits[judged], judged
