"""Which rows deserve a person's time: unlabeled ones that would teach most, and labels that look wrong."""

from collections.abc import Sequence

import numpy as np

from classifier.linear.regression import fit_regression
from classifier.linear.tfidf import Tfidf
from kohate_core.labels import Labelled, LabelSpace

SHORTLIST_FACTOR = 10
FOLDS = 5


def uncertainty(probabilities: np.ndarray, space: LabelSpace) -> np.ndarray:
    """1 for a toss-up, and 0 for a sure answer."""
    if space.multi_label:
        return 1 - np.abs(2 * probabilities - 1).min(1)
    ordered = np.sort(probabilities, axis=1)
    return 1 - (ordered[:, -1] - ordered[:, -2])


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


def out_of_fold_logits(labelled: Labelled, folds: np.ndarray, strength: float) -> np.ndarray:
    """Each row's logits from a linear model that did not see it: a model repeats what it learnt."""
    features = Tfidf.fit(labelled.texts).transform(labelled.texts)
    logits = np.zeros(labelled.targets.shape, dtype=np.float32)
    for fold in np.unique(folds):
        learnt, judged = (folds != fold).nonzero()[0], (folds == fold).nonzero()[0]
        if labelled.targets[learnt].any(0).all():
            logits[judged] = fit_regression(features[learnt], labelled.take(learnt), strength).logits(
                features[judged]
            )
    return logits


def disagreement(probabilities: np.ndarray, labelled: Labelled) -> np.ndarray:
    """How far the probabilities lean away from each row's label. Above 0, they prefer another."""
    if labelled.space.multi_label:
        return 2 * np.abs(probabilities - labelled.targets).max(1) - 1
    return probabilities.max(1) - probabilities[labelled.targets]
