"""A teacher's features besides its n-grams."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from classifier.manifest import Manifest
from classifier.scorer import Scorer
from classifier.text.normalise import NORMALISERS, Normalisation


@dataclass(frozen=True)
class SeedWords:
    """The user's own list of abusive words, normalised. They are text, never patterns."""

    words: tuple[str, ...]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(re.escape(word.lower()) for word in self.words))

    def scores(self, texts: Sequence[str]) -> np.ndarray:
        counts = [len(self._pattern.findall(text.lower())) for text in texts]
        return np.sqrt(counts, dtype=np.float32)[:, None]


@dataclass(frozen=True)
class NestedModel:
    """A teacher of model format 3 holds a copy of the model that it started from, and reads its scores."""

    manifest: Manifest
    scorer: Scorer
    given: Normalisation
    """What has been done to the texts that it is asked about."""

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


type Prior = SeedWords | NestedModel
