"""Linear models with features learnt from unlabeled text. With few labels they beat a network trained alone.

Unlabeled text gives directions in feature space, and the labels only have to weigh them. Each direction is
linear in the features, so the result folds back into one weight for each feature.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import softmax

from classifier.decisions.policy import Policy
from classifier.linear.regression import Regression, fit_regression
from kohate_core.labels import Labelled, LabelSpace

STRENGTH = 0.6
# The mean squared length of each block of features, which sets its say in the regression.
NGRAMS, SMOOTHED_VECTORS, NGRAM_SEEDS, NGRAM_EXAMPLES = 6.0, 1.0, 0.4, 0.6
ENCODED, ENCODED_SEEDS, ENCODED_EXAMPLES = 1.6, 0.3, 0.5
NGRAM_SEED_PENALTY, ENCODED_SEED_PENALTY, EXAMPLE_PENALTY = 1.0, 30.0, 4.0
LEAST_Z_SCORE = 2.5
# Directions from fewer texts fit those very texts, and mislead on new ones.
FEWEST_TEXTS = 1000
FOLDS, MOST_ROWS_TO_FOLD = 5, 2000
BALANCE_SHARPNESS, BALANCE_ROUNDS = 1.5, 100


class Hints(NamedTuple):
    """What is known of abuse before any label is read."""

    seeds: np.ndarray
    """Each text's score for seed words."""
    examples: Any
    """The features of the bundled examples."""
    grades: np.ndarray


class Basis:
    """The texts' features, with the labelled rows first, and some directions in their space."""

    def __init__(self, features: Any, say: float) -> None:
        self.features, self.scale = features, say**0.5
        self.directions = np.zeros((features.shape[1], 0), dtype=np.float32)

    def add(self, directions: np.ndarray, say: float) -> None:
        deviation = (self.features @ directions).std(0) + 1e-9
        self.directions = np.hstack([self.directions, directions / deviation * (say / len(deviation)) ** 0.5])

    def fit(self, rows: Any, solve: Callable[[Any], Regression]) -> Regression:
        """Solve on the features and the directions of `rows`, and fold the directions back in."""
        used, centre = np.flatnonzero(abs(rows).sum(0)), self.features.mean(0) @ self.directions
        blocks = [rows[:, used] * self.scale, rows @ self.directions - centre]
        fitted = solve(sparse.hstack(blocks, format="csr") if sparse.issparse(rows) else np.hstack(blocks))
        direct, along = np.split(fitted.weight, [len(used)])
        weight = self.directions @ along
        weight[used] += direct * self.scale
        return Regression(weight.astype(np.float32), (fitted.bias - centre @ along).astype(np.float32))


def fit_ngrams(
    ngrams: sparse.csr_array, labelled: Labelled, hints: Hints | None, vectors: np.ndarray | None
) -> Regression:
    """Every argument has the labelled rows first. `vectors` are the texts' mean word vectors."""
    basis = Basis(ngrams, NGRAMS)
    if vectors is not None:
        # Each n-gram takes the mean vector of the comments that hold it, which carries over to rare words.
        smoothed = ngrams.T @ (vectors - vectors.mean(0)) / np.maximum(ngrams.sum(0), 1e-6)[:, None]
        basis.add(smoothed, SMOOTHED_VECTORS)
    if hints:
        _add_hints(basis, labelled, hints, NGRAM_SEED_PENALTY, NGRAM_SEEDS, NGRAM_EXAMPLES)
    return _regress(basis, labelled)


def fit_probe(standardised: np.ndarray, labelled: Labelled, hints: Hints | None) -> Regression:
    """On an encoder's features, with the labelled rows first."""
    width = standardised.shape[1]
    basis = Basis(standardised, ENCODED / width)
    if hints:
        _add_hints(basis, labelled, hints, ENCODED_SEED_PENALTY * width, ENCODED_SEEDS, ENCODED_EXAMPLES)
    return _regress(basis, labelled)


def _add_hints(
    basis: Basis, labelled: Labelled, hints: Hints, seed_penalty: float, seeds_say: float, examples_say: float
) -> None:
    """A direction for each hint, if the labels show that it marks some class."""
    found = []
    if len(hints.grades):
        by_grade = basis.fit(hints.examples, lambda design: _ridge(design, hints.grades, EXAMPLE_PENALTY))
        found.append((by_grade.weight, examples_say))
    if hints.seeds.min() < hints.seeds.max():
        found.append((_ridge(basis.features, hints.seeds, seed_penalty).weight, seeds_say))
    for direction, say in found:
        along, targets = basis.features[: len(labelled)] @ direction[:, 0], labelled.targets
        correlations = (along - along.mean()) @ targets / (len(along) * along.std() * targets.std(0) + 1e-9)
        if np.abs(correlations).max() * len(along) ** 0.5 >= LEAST_Z_SCORE:
            basis.add(direction, say)


def _ridge(features: Any, scores: np.ndarray, penalty: float) -> Regression:
    from sklearn.linear_model import Ridge

    return Regression(Ridge(penalty, tol=1e-3).fit(features, scores).coef_[:, None], np.zeros(1))


def _regress(basis: Basis, labelled: Labelled) -> Regression:
    def solve(design: Any) -> Regression:
        weight, bias = fit_regression(design, labelled, STRENGTH)
        return Regression(weight, bias + _held_out_balance(design, labelled))

    return basis.fit(basis.features[: len(labelled)], solve)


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
