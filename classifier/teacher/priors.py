"""Priors: whatever scores a comment before any label is read. The labels only have to weigh them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from classifier.folder import copy_model
from classifier.manifest import Manifest
from classifier.scorer import Scorer
from classifier.text.normalise import NORMALISERS, Normalisation


class Prior(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def main_scores(self) -> int:
        """How many of the first scores are the prior's own answer. The others only refine it."""

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        """`[texts, scores]` of normalised texts."""

    def save(self, folder: Path) -> dict[str, Any]:
        """Keep in `folder` whatever the returned description does not hold."""


@dataclass(frozen=True)
class ModelPrior:
    """The starter, or any earlier model, whatever its labels."""

    name: str
    folder: Path
    manifest: Manifest
    scorer: Scorer
    given: Normalisation
    """What has been done to the texts that it is asked about."""

    @property
    def main_scores(self) -> int:
        return len(self.manifest.labels) - (not self.manifest.multi_label)

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        if self.given != self.manifest.normalisation:
            texts = list(map(NORMALISERS[self.manifest.normalisation], texts))
        logits = self.scorer.logits([text[: self.scorer.window] for text in texts])
        if self.manifest.multi_label:
            return logits
        # Only differences between classes mean anything. They are taken from the harmless one, if any.
        base, count = self.manifest.space.clean_columns.argmax(), len(self.manifest.labels)
        leads = np.delete(logits[:, :count], base, axis=1) - logits[:, [base]]
        return np.hstack([leads, logits[:, count:]])

    def save(self, folder: Path) -> dict[str, Any]:
        # A copy, so that the scores stay the same when the original is retrained, upgraded or deleted.
        copy_model(self.folder, folder)
        return {"name": self.name}


@dataclass(frozen=True)
class SeedWords:
    """The user's own list of abusive words, normalised. They are text, never patterns."""

    words: tuple[str, ...]
    name = "seed words"
    main_scores = 1

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(word.lower()) for word in self.words))

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        counts = [len(self._pattern.findall(text.lower())) for text in texts]
        return np.sqrt(counts, dtype=np.float32)[:, None]

    def save(self, folder: Path) -> dict[str, Any]:
        return {"words": self.words}
