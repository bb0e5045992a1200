"""The TF-IDF baseline, which every other model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from classifier.linear.regression import Regression, fit_regression
from classifier.linear.tfidf import Tfidf
from kohate_core.labels import Labelled

STRENGTH = 3.0


@dataclass(frozen=True)
class LinearScorer:
    tfidf: Tfidf
    regression: Regression
    window = 300

    @classmethod
    def fit(cls, labelled: Labelled) -> Self:
        tfidf = Tfidf.fit(labelled.texts)
        return cls(tfidf, fit_regression(tfidf.transform(labelled.texts), labelled, STRENGTH))

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return self.regression.logits(self.tfidf.transform(texts))

    def save(self, folder: Path) -> None:
        tables = {"buckets": self.tfidf.buckets, "idf": self.tfidf.idf, **self.regression._asdict()}
        save_file(tables, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = load_file(folder / "weights.safetensors")
        return cls(Tfidf(tables["buckets"], tables["idf"]), Regression(tables["weight"], tables["bias"]))
