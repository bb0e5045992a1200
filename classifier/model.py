"""A trained classifier: its folder, and the path from raw text to a decision."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from classifier.kinds import load_scorer
from classifier.manifest import Manifest, model_folder
from classifier.posts import post_logits
from classifier.text.normalise import NORMALISERS
from kohate_core.batching import spans
from kohate_core.corpus.python_texts import checked_texts
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key

CHUNK_ROWS = 8192
SEEN = "seen.safetensors"


@dataclass(frozen=True)
class Prediction:
    label: str | list[str]
    """A list for a multi-label model."""
    scores: dict[str, float]
    action: str | None
    """`allow`, `review` or `block`, where the model has thresholds."""


def _hashes(texts: Iterable[str]) -> np.ndarray:
    return np.array(
        [xxhash.xxh3_64_intdigest(duplicate_key(text).encode()) for text in texts], dtype=np.uint64
    )


def save_seen(texts: Iterable[str], folder: Path) -> None:
    """Keep hashes of the labelled training text, so that an evaluation can tell when it is a leak."""
    save_file({"hashes": np.unique(_hashes(texts))}, folder / SEEN)


class Classifier:
    def __init__(
        self, manifest: Manifest, folder: Path, precision: Literal["auto", "bf16", "fp32"] = "auto"
    ) -> None:
        self.manifest, self.folder = manifest, folder
        self.space, self.kind = manifest.space, manifest.kind
        self.policy, self.record = manifest.policy, manifest.record
        self.normalise = NORMALISERS[manifest.normalisation]
        try:
            self.scorer = load_scorer(manifest, folder, precision)
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise KohateError(f"The model in {folder} is damaged: {str(error).splitlines()[0]}") from None

    @classmethod
    def load(cls, path: str | Path, precision: Literal["auto", "bf16", "fp32"] = "auto") -> Self:
        """Open a model folder. It needs no network, and runs no code from the folder."""
        folder = model_folder(path)
        return cls(Manifest.load(folder), folder, precision)

    @classmethod
    def open(cls, model: "str | Path | Classifier") -> "Classifier":
        """`model` itself if it is loaded already, or else the model that it names."""
        return model if isinstance(model, Classifier) else cls.load(model)

    def copy_to(self, folder: Path) -> None:
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns(".*", "logs"), dirs_exist_ok=True)

    def predict(self, texts: str | Iterable[str]) -> list[Prediction]:
        """One prediction for each text. A single string counts as one text."""
        probabilities = self.probabilities(texts)
        chosen = self.policy.choose(probabilities, self.space)
        actions: Sequence[str | None] = self.policy.actions(probabilities, self.space) or ()
        actions = actions or [None] * len(chosen)
        return [
            Prediction(self.space.name(labels), dict(zip(self.space.names, scores, strict=True)), action)
            for labels, scores, action in zip(chosen, probabilities.tolist(), actions, strict=True)
        ]

    def probabilities(self, texts: str | Iterable[str]) -> np.ndarray:
        """Calibrated, `[texts, labels]`, in the order of `space.names`."""
        return self.policy.calibrate(self.logits(texts), self.space)

    def logits(self, texts: str | Iterable[str]) -> np.ndarray:
        rows = checked_texts(texts)
        chunks = [
            post_logits(rows[start:stop], self.scorer, self.manifest)
            for start, stop in spans(len(rows), CHUNK_ROWS)
        ]
        return np.concatenate([np.empty((0, len(self.space.names)), dtype=np.float32), *chunks])

    def seen(self, texts: Iterable[str]) -> np.ndarray:
        """Which texts were among the labelled training rows, up to spacing."""
        return np.isin(_hashes(texts), self._seen)

    @cached_property
    def _seen(self) -> np.ndarray:
        return load_file(self.folder / SEEN)["hashes"]
