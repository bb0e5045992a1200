"""Which rows deserve a person's time: unlabeled ones that would teach most, and labels that look wrong."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from classifier.decisions.abuse import abuse_score, even_log_odds
from classifier.decisions.fitting import fit_policy
from classifier.decisions.policy import Policy
from classifier.decisions.settings import DecisionSettings
from classifier.linear.baseline import INVERSE_REGULARISATION
from classifier.linear.regression import out_of_fold_logits
from classifier.linear.tfidf import Tfidf
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.logistic import expit, logit

SHORTLIST_FACTOR = 10
FEW_LABELS, UNCERTAINTY_POWER, SIMILARITY_POWER = 50, 3, 3
FEWEST_TO_CHECK = 10
CHECKED_SHARE = 0.05


def uncertainty(probabilities: np.ndarray, policy: Policy, space: LabelSpace) -> np.ndarray:
    """1 for a row on the edge between two answers, and 0 for one that is far from any edge.

    The edge between abusive and harmless is the review threshold. Where abuse is rare that lies far above
    the model's even odds, at which nearly all rows are harmless.
    """
    shift = 0.0
    if policy.one_threshold and policy.review_threshold is not None and space.clean is not None:
        shift = float(_log_odds(policy.review_threshold)) - even_log_odds(space)
    if space.multi_label:
        edges = _log_odds([policy.label_thresholds.get(name, 0.5) for name in space.names])
        distances = np.abs(_log_odds(probabilities) - (np.maximum(edges, shift) if shift > 0 else edges))
        return 2 * expit(-distances[:, ~space.clean_columns].min(1))
    moved = probabilities * np.where(space.clean_columns, np.exp(shift), 1)
    ordered = np.sort(moved / moved.sum(1, keepdims=True), axis=1)
    return 1 - (ordered[:, -1] - ordered[:, -2])


def _log_odds(probabilities: ArrayLike) -> np.ndarray:
    return np.asarray(logit(np.clip(probabilities, 1e-9, 1 - 1e-9)))


def sampling_weights(
    probabilities: np.ndarray, policy: Policy, space: LabelSpace, labelled: int
) -> np.ndarray:
    """How likely each row is to be suggested, when `labelled` rows have a label so far.

    The first labels must show that a higher score means abuse, which takes plain cases too. Later ones teach
    most near the threshold.
    """
    if labelled < FEW_LABELS and space.clean is not None:
        return abuse_score(probabilities, space)
    return uncertainty(probabilities, policy, space) ** UNCERTAINTY_POWER


def most_useful(texts: Sequence[str], weights: np.ndarray, count: int, seed: int) -> list[int]:
    """Rows drawn at random by their `weights`. Each pick lowers the weights of similar rows.

    They are drawn, and not taken from the top, since the top rows of a million would all have one score.
    """
    # The rows for which this is highest are a weighted sample (Efraimidis and Spirakis, 2006).
    keys = (weights + 1e-12) / np.random.default_rng(seed).exponential(size=len(weights))
    shortlist = np.argsort(-keys, kind="stable")[: SHORTLIST_FACTOR * count]
    if not len(shortlist):
        return []
    candidates = [texts[row] for row in shortlist]
    features = Tfidf.fit(candidates).transform(candidates)
    by_column = features.T.tocsr()
    similarity, picks = np.zeros(len(shortlist)), list[int]()
    for _ in range(min(count, len(shortlist))):
        left = keys[shortlist] * (1 - similarity) ** SIMILARITY_POWER
        left[picks] = -np.inf
        picks.append(int(left.argmax()))
        # A row's syllable and jamo features each have length 1, so half the product is from 0 to 1.
        similarity = np.maximum(similarity, (features[picks[-1:]] @ by_column).toarray()[0] / 2)
    return shortlist[picks].tolist()


def doubtful_labels(labelled: Labelled) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose labels look most wrong, worst first, and the labels that they may deserve.

    A model repeats what it learnt, so each row is judged by a linear model of the other rows.
    """
    space, targets = labelled.space, labelled.targets
    has_every_class = space.multi_label or (len(space.names) > 1 and targets.any(0).all())
    if len(labelled) < FEWEST_TO_CHECK or not has_every_class:
        return np.arange(0), targets[:0]
    logits = out_of_fold_logits(
        Tfidf.fit(labelled.texts).transform(labelled.texts), labelled, INVERSE_REGULARISATION
    )
    policy = fit_policy(logits, labelled, DecisionSettings())
    probabilities = policy.calibrate(logits, space)
    chosen = policy.choose(probabilities, space)
    if space.multi_label:
        margin = 2 * np.abs(probabilities - targets).max(1) - 1
    else:
        margin = probabilities.max(1) - probabilities[targets]
    suspects = np.flatnonzero((margin > 0) & (chosen != targets).any(1))
    worst = suspects[np.argsort(-margin[suspects], kind="stable")][: ceil(CHECKED_SHARE * len(labelled))]
    return worst, chosen[worst]
