"""Extra training text against two habits of filters: missing disguised words, and flagging a group's name."""

import random
import re
import tomllib
from functools import cache

import numpy as np

from classifier.contrast import filled
from classifier.text.normalise import INITIALS
from kohate_core.labels import Labelled
from kohate_core.storage.bundle import bundled

_SYLLABLES = re.compile("[가-힣]{2,}")
DISGUISED_SHARE = 0.35
MOST_IDENTITY_SENTENCES = 1500


def disguised(text: str, chance: random.Random) -> str:
    """The text with some words cut to their initial consonants, or broken up by a space or a digit."""

    def disguise(match: re.Match[str]) -> str:
        word = match[0]
        if chance.random() > DISGUISED_SHARE:
            return word
        cut, kind = chance.randrange(1, len(word)), chance.random()
        if kind < 0.5:
            return word[:cut] + chance.choice("  12") + word[cut:]
        span = range(cut - chance.randrange(2), cut + chance.randrange(2)) or range(cut + 1)
        return "".join(INITIALS[(ord(s) - 0xAC00) // 588] if i in span else s for i, s in enumerate(word))

    return _SYLLABLES.sub(disguise, text)


@cache
def _parts() -> dict[str, list[str]]:
    return tomllib.loads(bundled("identity_training.toml").read_text(encoding="utf-8"))


def _can_protect_groups(labelled: Labelled) -> bool:
    """The sentences are Korean, and need a harmless label."""
    korean = sum(bool(_SYLLABLES.search(text)) for text in labelled.texts) > len(labelled) / 2
    return korean and labelled.space.clean is not None


def with_identity_sentences(labelled: Labelled, share: float, seed: int) -> Labelled:
    """Add harmless rows that name a group. Half are set phrases, and half join one to a real clean row."""
    space = labelled.space
    count = min(MOST_IDENTITY_SENTENCES, round(share * len(labelled)))
    if not count or not _can_protect_groups(labelled):
        return labelled
    target = space.clean_columns
    clean = [
        text for text, row in zip(labelled.texts, labelled.targets, strict=True) if (row == target).all()
    ]
    parts = _parts()
    chance = random.Random(seed)
    groups = chance.sample(parts["groups"], len(parts["groups"]))
    sentences = []
    for number in range(count):
        joined = bool(clean) and chance.random() < 0.5
        frame = chance.choice(parts["openings" if joined else "sentences"])
        sentence = filled(frame, groups[number % len(groups)])
        sentences.append(f"{sentence} {chance.choice(clean)}" if joined else sentence)
    targets = np.vstack([labelled.targets, np.tile(target, (count, 1))])
    return Labelled(labelled.texts + sentences, targets, space, np.r_[labelled.rows, np.full(count, -1)])
