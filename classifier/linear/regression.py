"""Logistic regression, and the TF-IDF baseline that every other model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from safetensors.numpy import load_file, save_file

from classifier.linear.tfidf import Tfidf
from kohate_core.labels import Labelled


class Regression(NamedTuple):
    weight: np.ndarray
    """`[features, labels]`."""
    bias: np.ndarray

    def logits(self, features: Any) -> np.ndarray:
        return np.asarray(features @ self.weight + self.bias)

    def times(self, factor: float) -> "Regression":
        return Regression(self.weight * factor, self.bias * factor)


def fit_regression(features: Any, labelled: Labelled, strength: float) -> Regression:
    """Classes are weighted equally. `strength` is scikit-learn's C."""
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    def solve(classes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if classes.min() == classes.max():
            return np.zeros((1, features.shape[1])), np.array([10.0 if classes[0] else -10.0])
        weights = dict(enumerate(1 / (len(shares) * shares)))
        model = LogisticRegression(C=strength, class_weight=weights, max_iter=1000).fit(features, classes)
        return model.coef_, model.intercept_

    shares = labelled.shares()
    # The solver's vectors are too short for threads to pay.
    with threadpool_limits(1):
        if labelled.space.multi_label:
            each = map(solve, labelled.targets.T.astype(int), np.column_stack([1 - shares, shares]))
            weight, bias = map(np.concatenate, zip(*each, strict=True))
        else:
            weight, bias = solve(labelled.targets.argmax(1), shares)
            if len(weight) == 1:
                weight, bias = np.vstack([-weight, weight]) / 2, np.r_[-bias, bias] / 2
    return Regression(np.ascontiguousarray(weight.T, dtype=np.float32), bias.astype(np.float32))


@dataclass(frozen=True)
class LinearScorer:
    tfidf: Tfidf
    regression: Regression
    kind = "linear"
    window = 300

    @classmethod
    def fit(cls, labelled: Labelled, strength: float) -> Self:
        tfidf = Tfidf.fit(labelled.texts)
        return cls(tfidf, fit_regression(tfidf.transform(labelled.texts), labelled, strength))

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return self.regression.logits(self.tfidf.transform(texts))

    def save(self, folder: Path) -> None:
        tables = {"buckets": self.tfidf.buckets, "idf": self.tfidf.idf, **self.regression._asdict()}
        save_file(tables, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = load_file(folder / "weights.safetensors")
        return cls(Tfidf(tables["buckets"], tables["idf"]), Regression(tables["weight"], tables["bias"]))
