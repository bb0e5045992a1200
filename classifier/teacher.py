"""Linear models with features learnt from unlabeled text. With few labels they beat a network trained alone.

Unlabeled text gives directions in feature space, and the labels only have to weigh them. Each direction is
linear in the features, so the result folds back into one weight for each feature.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from classifier.decisions.policy import Policy
from classifier.linear import Regression, fit_regression
from kohate_core.labels import Labelled, LabelSpace

STRENGTH = 0.6
# The mean squared length of each block of features, which sets its say in the regression.
NGRAMS, SMOOTHED_VECTORS, NGRAM_SEEDS = 6.0, 1.0, 0.4
ENCODED, ENCODED_SEEDS = 1.6, 0.3
NGRAM_SEED_PENALTY, ENCODED_SEED_PENALTY = 1.0, 30.0
LEAST_SEED_Z_SCORE = 2.5
# Directions from fewer texts fit those very texts, and mislead on new ones.
FEWEST_TEXTS = 1000
FOLDS, MOST_ROWS_TO_FOLD = 5, 2000
BALANCE_SHARPNESS, BALANCE_ROUNDS = 1.5, 100


class Directions(NamedTuple):
    matrix: np.ndarray
    """`[features, directions]`."""
    say: float


def fit_ngrams(
    ngrams: sparse.csr_array, labelled: Labelled, seeds: np.ndarray, vectors: np.ndarray | None
) -> Regression:
    """Every argument has the labelled rows first. `vectors` are the texts' mean word vectors."""
    directions = _towards_seeds(ngrams, labelled, seeds, NGRAM_SEED_PENALTY, NGRAM_SEEDS)
    if vectors is not None:
        # Each n-gram takes the mean vector of the comments that hold it, which carries over to rare words.
        smoothed = ngrams.T @ (vectors - vectors.mean(0)) / np.maximum(ngrams.sum(0), 1e-6)[:, None]
        directions.append(Directions(smoothed, SMOOTHED_VECTORS))
    return _regress(ngrams, NGRAMS, directions, labelled)


def fit_probe(standardised: np.ndarray, labelled: Labelled, seeds: np.ndarray) -> Regression:
    """On an encoder's features, with the labelled rows first."""
    width = standardised.shape[1]
    directions = _towards_seeds(standardised, labelled, seeds, ENCODED_SEED_PENALTY * width, ENCODED_SEEDS)
    return _regress(standardised, ENCODED / width, directions, labelled)


def _towards_seeds(
    features: Any, labelled: Labelled, seeds: np.ndarray, penalty: float, say: float
) -> list[Directions]:
    """What comments with seed words have in common, if the labels show that it marks some class."""
    from sklearn.linear_model import Ridge

    if seeds.min() == seeds.max():
        return []
    direction = Ridge(penalty, tol=1e-3).fit(features, seeds).coef_
    along, targets = features[: len(labelled)] @ direction, labelled.targets
    correlations = (along - along.mean()) @ targets / (len(along) * along.std() * targets.std(0) + 1e-9)
    borne_out = np.abs(correlations).max() * len(along) ** 0.5 >= LEAST_SEED_Z_SCORE
    return [Directions(direction[:, None], say)] if borne_out else []


def _regress(features: Any, say: float, directions: Sequence[Directions], labelled: Labelled) -> Regression:
    matrix = np.zeros((features.shape[1], 0), dtype=np.float32)
    for block in directions if features.shape[0] >= FEWEST_TEXTS else ():
        deviation = (features @ block.matrix).std(0) + 1e-9
        matrix = np.hstack([matrix, block.matrix / deviation * (block.say / len(deviation)) ** 0.5])
    centre = features.mean(0) @ matrix
    own = features[: len(labelled)]
    used = np.flatnonzero(abs(own).sum(0))
    blocks = [own[:, used] * say**0.5, own @ matrix - centre]
    design = sparse.hstack(blocks, format="csr") if sparse.issparse(own) else np.hstack(blocks)
    fitted = fit_regression(design, labelled, STRENGTH)
    direct, along = np.split(fitted.weight, [len(used)])
    weight = matrix @ along
    weight[used] += direct * say**0.5
    bias = fitted.bias - centre @ along + _held_out_balance(design, labelled)
    return Regression(weight.astype(np.float32), bias.astype(np.float32))


def _held_out_balance(design: Any, labelled: Labelled) -> np.ndarray | float:
    """A bias that evens the classes out on rows that the regression has not seen.

    With few labels it learns each row by heart, and then favours the class whose new rows look most alike.
    """
    from sklearn.model_selection import StratifiedKFold

    sizes, classes = labelled.targets.sum(0), labelled.targets.argmax(1)
    if labelled.space.multi_label or sizes.min() < FOLDS or len(labelled) > MOST_ROWS_TO_FOLD:
        return 0.0
    logits = np.empty(labelled.targets.shape)
    for known, new in StratifiedKFold(FOLDS).split(classes, classes):
        logits[new] = fit_regression(design[known], labelled.take(known), STRENGTH).logits(design[new])
    sharpness, bias = BALANCE_SHARPNESS / spread(logits), np.zeros(len(sizes))
    for _ in range(BALANCE_ROUNDS):
        bias -= np.log((1 / sizes[classes]) @ softmax(sharpness * (logits + bias), 1) + 1e-9) / sharpness
    return bias - bias.mean()


def spread(logits: np.ndarray) -> float:
    return float(logits.var(1).mean()) ** 0.5 + 1e-6


def gain(logits: np.ndarray, space: LabelSpace) -> float:
    """The fewer the labels, the flatter a regression. This factor gives its logits a spread of 1."""
    return 1.0 if space.multi_label else 1 / spread(logits)


def guesses(logits: np.ndarray, space: LabelSpace) -> np.ndarray:
    return Policy().calibrate(logits * gain(logits, space), space)
