"""A trained classifier: its folder, and the path from raw text to a decision."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Protocol, Self

import numpy as np
import xxhash
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from classifier.decisions.abuse import abuse_score
from classifier.manifest import Manifest, model_folder
from classifier.text.normalise import NORMALISERS
from classifier.text.sentences import windows
from kohate_core.batching import spans
from kohate_core.corpus.python_texts import checked_texts
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key, nfc

CHUNK_ROWS = 8192
SEEN = "seen.safetensors"


class Scorer(Protocol):
    @property
    def window(self) -> int: ...

    def logits(self, texts: Sequence[str]) -> np.ndarray: ...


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


def _load_scorer(manifest: Manifest, folder: Path, precision: Literal["auto", "bf16", "fp32"]) -> Scorer:
    if manifest.runtime == "onnx":
        from classifier.export.runtime import OnnxScorer

        return OnnxScorer(manifest.kind, folder)
    if manifest.kind == "linear":
        from classifier.linear.regression import LinearScorer

        return LinearScorer.load(folder)
    from classifier.networks.scoring import NeuralScorer

    return NeuralScorer.load(manifest.kind, folder, precision)


class Classifier:
    def __init__(
        self, manifest: Manifest, folder: Path, precision: Literal["auto", "bf16", "fp32"] = "auto"
    ) -> None:
        self.manifest, self.folder = manifest, folder
        self.space, self.kind = manifest.space, manifest.kind
        self.policy, self.record = manifest.policy, manifest.record
        self.normalise = NORMALISERS[manifest.normalisation]
        try:
            self.scorer = _load_scorer(manifest, folder, precision)
        except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
            raise KohateError(f"The model in {folder} is damaged: {str(error).splitlines()[0]}") from None

    @classmethod
    def load(cls, path: str | Path, precision: Literal["auto", "bf16", "fp32"] = "auto") -> Self:
        """Open a model folder. It needs no network, and runs no code from the folder."""
        folder = model_folder(path)
        return cls(Manifest.load(folder), folder, precision)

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
        chunks = [self._chunk_logits(rows[start:stop]) for start, stop in spans(len(rows), CHUNK_ROWS)]
        return np.concatenate([np.empty((0, len(self.space.names)), dtype=np.float32), *chunks])

    def _chunk_logits(self, texts: list[str]) -> np.ndarray:
        numbers: dict[str, int] = {}
        rows = [[numbers.setdefault(piece, len(numbers)) for piece in self._pieces(text)] for text in texts]
        pieces = self.scorer.logits(list(numbers))
        logits = pieces[[row[0] for row in rows]]
        for number, row in enumerate(rows):
            if len(row) > 1:
                logits[number] = self._of_long_post(pieces[row])
        return logits

    def _pieces(self, text: str) -> list[str]:
        if len(whole := self.normalise(text)) <= self.scorer.window:
            return [whole]
        # Line breaks end sentences too, and normalising would have removed them.
        return [self.normalise(piece) for piece in windows(nfc(text), self.scorer.window)]

    def _of_long_post(self, logits: np.ndarray) -> np.ndarray:
        """A post is as abusive as its worst sentence."""
        if self.space.multi_label:
            return np.where(self.space.clean_columns, logits.min(0), logits.max(0))
        if self.space.clean is None:
            return logits.mean(0)
        return logits[abuse_score(self.policy.calibrate(logits, self.space), self.space).argmax()]

    def seen(self, texts: Iterable[str]) -> np.ndarray:
        """Which texts were among the labelled training rows, up to spacing."""
        return np.isin(_hashes(texts), self._seen)

    @cached_property
    def _seen(self) -> np.ndarray:
        return load_file(self.folder / SEEN)["hashes"]
