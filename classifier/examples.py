"""Bundled comments, graded by how abusive they are. They show the teacher sneers that have no seed word."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from classifier.settings import TrainSettings
from classifier.text.normalise import NORMALISERS
from kohate_core.corpus.cleaning import fingerprint
from kohate_core.storage.bundle import bundled

GRADES = {"harmless": 0.0, "rude": 1.0, "abusive": 1.5}


class Examples(NamedTuple):
    texts: list[str]
    """Normalised."""
    grades: np.ndarray

    @property
    def harmless(self) -> list[str]:
        return [text for text, grade in zip(self.texts, self.grades, strict=True) if not grade]


def examples(settings: TrainSettings, held_out: Iterable[str] = ()) -> Examples:
    """Without any that is also a held-out comment."""
    if not settings.bundled_examples:
        return Examples([], np.zeros(0))
    barred = set(map(fingerprint, held_out))
    graded = {
        NORMALISERS[settings.normalisation](text): grade
        for name, grade in GRADES.items()
        for text in bundled(f"examples/{name}.txt").read_text(encoding="utf-8").splitlines()
        if fingerprint(text) not in barred
    }
    return Examples(list(graded), np.array(list(graded.values())))
