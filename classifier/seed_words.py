"""Words that mostly occur in abuse. They show which unlabeled comments to learn the look of abuse from."""

import re
import tomllib
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from classifier.settings import TrainSettings
from classifier.text.normalise import NORMALISERS
from kohate_core.storage.bundle import bundled

SeedScorer = Callable[[Sequence[str]], np.ndarray]


def seed_scorer(settings: TrainSettings) -> SeedScorer:
    """Gives each normalised text the square root of its number of seed words."""
    normalise = NORMALISERS[settings.normalisation]
    patterns = [re.escape(word) for word in map(normalise, settings.seed_words) if word.strip()]
    if settings.bundled_seed_words:
        patterns += chain(*tomllib.loads(bundled("seed_words.toml").read_text(encoding="utf-8")).values())
    seeds = re.compile("|".join(patterns).lower() or "(?!)")
    return lambda texts: np.sqrt([len(seeds.findall(text.lower())) for text in texts], dtype=np.float32)
