"""Logistic regression for one label a row or many, and its out-of-fold scores."""

from typing import Any, NamedTuple

import numpy as np

from kohate_core.labels import Labelled

FOLDS = 5


class Regression(NamedTuple):
    weight: np.ndarray
    """`[features, labels]`."""
    bias: np.ndarray

    def logits(self, features: Any) -> np.ndarray:
        return np.asarray(features @ self.weight + self.bias)


def fit_regression(features: Any, labelled: Labelled, inverse_regularisation: float) -> Regression:
    """Classes are weighted equally. The penalty is L2."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    def solve(classes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if classes.min() == classes.max():
            return np.zeros((1, features.shape[1])), np.array([10.0 if classes[0] else -10.0])
        weights = dict(enumerate(1 / (len(shares) * shares)))
        model = LogisticRegression(alpha=1 / inverse_regularisation, class_weight=weights, solver="newton-cg")
        model.fit(features, classes)
        return model.coef_, model.intercept_

    shares = labelled.shares()
    # The solver's arrays are small, so more threads would only slow it down.
    with threadpool_limits(1):
        if labelled.space.multi_label:
            each = map(
                solve, labelled.targets.T.astype(int), np.column_stack([1 - shares, shares]), strict=False
            )
            weight, bias = map(np.concatenate, zip(*each, strict=True))
        else:
            weight, bias = solve(labelled.targets.argmax(1), shares)
            if len(weight) == 1:
                weight, bias = np.vstack([-weight, weight]) / 2, np.r_[-bias, bias] / 2
    return Regression(np.ascontiguousarray(weight.T, dtype=np.float32), bias.astype(np.float32))


def rarest_labels(labelled: Labelled) -> np.ndarray:
    """The column of each row's rarest label, which is what splits are stratified by."""
    return (labelled.targets / np.maximum(1, labelled.targets.sum(0))).argmax(1)


def out_of_fold_logits(features: Any, labelled: Labelled, inverse_regularisation: float) -> np.ndarray:
    """Each row's logits from a regression that did not see it, since a model repeats what it has learnt."""
    # Stratified, so that every fold has its share of each.
    folds = np.empty(len(labelled), dtype=int)
    folds[rarest_labels(labelled).argsort(kind="stable")] = np.arange(len(labelled)) % FOLDS
    logits = np.zeros(labelled.targets.shape, dtype=np.float32)
    for fold in np.unique(folds):
        # The only row of a class stays in, or the regression would lack that class.
        needed = labelled.targets[:, ~labelled.targets[folds != fold].any(0)].any(1)
        learnt, judged = np.flatnonzero((folds != fold) | needed), np.flatnonzero(folds == fold)
        regression = fit_regression(features[learnt], labelled.take(learnt), inverse_regularisation)
        logits[judged] = regression.logits(features[judged])
    return logits
