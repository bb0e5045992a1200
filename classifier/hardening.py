"""Extra training text against two habits of filters: missing disguised words, and flagging a group's name."""

import random
import re
from dataclasses import replace

import numpy as np

from classifier.contrast import contrast_lines, group_sentences
from classifier.text.normalise import INITIALS
from kohate_core.labels import Labelled

_SYLLABLES = re.compile("[가-힣]{2,}")
DISGUISED_SHARE = 0.35
MOST_IDENTITY_SENTENCES = 1500
CONTRAST_SHARE, MOST_CONTRAST_SENTENCES = 1 / 3, 8000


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


def _suits_contrast(labelled: Labelled) -> bool:
    """The contrast sentences are Korean, and need a harmless label."""
    korean = sum(bool(_SYLLABLES.search(text)) for text in labelled.texts) > len(labelled) / 2
    return korean and labelled.space.clean is not None


def with_identity_sentences(labelled: Labelled, share: float, seed: int) -> Labelled:
    """Add harmless rows that name a group, so that the labels cannot teach that its name means abuse."""
    space = labelled.space
    count = min(MOST_IDENTITY_SENTENCES, round(share * len(labelled)))
    if not count or not _suits_contrast(labelled):
        return labelled
    texts = labelled.texts + group_sentences(False, count, seed)
    targets = np.vstack([labelled.targets, np.tile(space.clean_columns, (count, 1))])
    return replace(labelled, texts=texts, targets=targets, rows=np.r_[labelled.rows, np.full(count, -1)])


def hostile_sentences(count: int, seed: int) -> list[str]:
    """Half are hateful sentences about a group, and half are threats, harassment and other abuse."""
    return group_sentences(True, count // 2, seed) + random.Random(seed).sample(
        contrast_lines("abusive"), count // 2
    )


def contrast_for_pool(labelled: Labelled, pool_rows: int, seed: int) -> list[str]:
    """Contrast sentences, half of them hostile, for the teacher to label along with the raw comments.

    A network learns only what its teacher says about the pool. A site's comments hold few threats, or
    hateful sentences with no swearing, so without these the network would let them pass.
    """
    if not _suits_contrast(labelled):
        return []
    chance = random.Random(seed)
    each = min(MOST_CONTRAST_SENTENCES, round(CONTRAST_SHARE * pool_rows)) // 4
    return [
        *group_sentences(True, each, seed),
        *group_sentences(False, each, seed),
        *chance.sample(contrast_lines("abusive"), each),
        *chance.sample(contrast_lines("harmless"), each),
    ]
