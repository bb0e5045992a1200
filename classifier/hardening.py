"""Extra training text against two habits of filters: missing disguised words, and flagging a group's name."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from classifier.contrast import contrast_lines, group_sentences
from classifier.text.normalise import INITIALS
from kohate_core.labels import Labelled

_SYLLABLES = re.compile("[가-힣]{2,}")
DISGUISED_SHARE = 0.35
IDENTITY_SHARE, MOST_IDENTITY_SENTENCES = 0.1, 1500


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


def is_korean(texts: Sequence[str]) -> bool:
    return sum(bool(_SYLLABLES.search(text)) for text in texts) > len(texts) / 4


def with_identity_sentences(labelled: Labelled, seed: int) -> Labelled:
    """Add harmless rows that name a group, so that the labels cannot teach that its name means abuse."""
    space = labelled.space
    count = min(MOST_IDENTITY_SENTENCES, round(IDENTITY_SHARE * len(labelled)))
    if not count or space.clean is None or not is_korean(labelled.texts):
        return labelled
    texts = labelled.texts + group_sentences(False, count, seed)
    targets = np.vstack([labelled.targets, np.tile(space.clean_columns, (count, 1))])
    return replace(labelled, texts=texts, targets=targets, rows=np.r_[labelled.rows, np.full(count, -1)])


def contrast_sentences(count: int, seed: int) -> list[str]:
    """About `count` bundled sentences, half of them hostile, to stand among the raw comments.

    A network learns only what is said about its pool. A site's comments hold few threats, or hateful
    sentences with no swearing, so without these the network would forget them.
    """
    chance, each = random.Random(seed), min(count // 4, len(contrast_lines("abusive")))
    return [
        *group_sentences(True, each, seed),
        *group_sentences(False, each, seed),
        *chance.sample(contrast_lines("abusive"), each),
        *chance.sample(contrast_lines("harmless"), each),
    ]
