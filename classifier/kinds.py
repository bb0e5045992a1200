"""The kinds of model, and how each is opened."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from classifier.manifest import Manifest


class Scorer(Protocol):
    @property
    def window(self) -> int: ...

    def logits(self, texts: Sequence[str]) -> np.ndarray: ...


def load_scorer(manifest: Manifest, folder: Path, precision: Literal["auto", "bf16", "fp32"]) -> Scorer:
    if manifest.runtime == "onnx":
        from classifier.export.runtime import OnnxScorer

        return OnnxScorer(manifest.kind, folder)
    if manifest.kind == "linear":
        from classifier.linear.regression import LinearScorer

        return LinearScorer.load(folder)
    from classifier.networks.scoring import NeuralScorer

    return NeuralScorer.load(manifest.kind, folder, precision)
