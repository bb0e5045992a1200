"""The TF-IDF baseline, which every other model has to beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from classifier.linear.regression import Regression, fit_regression
from classifier.linear.tfidf import CHUNK_ROWS, Tfidf
from kohate_core.batching import spans
from kohate_core.labels import Labelled

INVERSE_REGULARISATION = 3.0


@dataclass(frozen=True)
class LinearScorer:
    tfidf: Tfidf
    regression: Regression
    window = 300

    @classmethod
    def fit(cls, labelled: Labelled) -> Self:
        tfidf = Tfidf.fit(labelled.texts)
        return cls(tfidf, fit_regression(tfidf.transform(labelled.texts), labelled, INVERSE_REGULARISATION))

    def logits(self, texts: Sequence[str]) -> np.ndarray:
        return self.tfidf.product(texts, self.regression.weight) + self.regression.bias

    def save(self, folder: Path) -> None:
        tables = {"buckets": self.tfidf.buckets, "idf": self.tfidf.idf, **self.regression._asdict()}
        save_file(tables, folder / "weights.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = load_file(folder / "weights.safetensors")
        return cls(Tfidf(tables["buckets"], tables["idf"]), Regression(tables["weight"], tables["bias"]))


class LinearReader:
    """The inputs of a linear model's ONNX graph: each text's columns and values, padded with zeros."""

    window = LinearScorer.window
    batch_characters = 8192

    def __init__(self, folder: Path) -> None:
        self.tfidf = LinearScorer.load(folder).tfidf

    def collate(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        chunks = [
            (start, self.tfidf.entries(texts[start:stop])) for start, stop in spans(len(texts), CHUNK_ROWS)
        ]
        parts = [(start + rows, columns, values) for start, (rows, columns, values) in chunks]
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        order, lengths = rows.argsort(kind="stable"), np.bincount(rows, minlength=len(texts))
        inside = np.arange(lengths.max() + 1) < lengths[:, None]
        inputs: dict[str, np.ndarray] = {
            "columns": np.zeros(inside.shape, np.int64),
            "values": np.zeros(inside.shape, np.float32),
        }
        inputs["columns"][inside], inputs["values"][inside] = columns[order], values[order]
        return inputs
