"""A comment is as abusive as its worst part, so that harmless filler cannot bury one abusive line."""

from collections.abc import Sequence

import numpy as np

from classifier.kinds import Scorer
from classifier.manifest import Manifest
from classifier.text.normalise import NORMALISERS
from classifier.text.sentences import sentences
from kohate_core.hangul import nfc


def post_logits(texts: Sequence[str], scorer: Scorer, manifest: Manifest) -> np.ndarray:
    """The logits of raw texts, from those of the whole text and of each sentence."""
    normalise, space = NORMALISERS[manifest.normalisation], manifest.space
    numbers: dict[str, int] = {}
    places, counts, is_whole = [], [], []
    for text in texts:
        pieces = sentences(nfc(text), 40, scorer.window)
        counts.append(len(pieces))
        whole = normalise(text)
        fits = len(whole) <= scorer.window
        parts = [] if fits and (len(pieces) == 1 or space.clean is None) else list(map(normalise, pieces))
        places.append([numbers.setdefault(part, len(numbers)) for part in [whole] * fits + parts])
        is_whole.append(fits)
    scored = scorer.logits(list(numbers))[:, : len(space.names)]
    logits = scored[[row[0] for row in places]]
    for number, row in enumerate(places):
        if len(row) > 1:
            parts_logits = scored[row]
            if space.multi_label:
                logits[number] = np.where(space.clean_columns, parts_logits.min(0), parts_logits.max(0))
            elif space.clean is None:
                logits[number] = parts_logits.mean(0)
            else:
                leads = (
                    parts_logits[:, ~space.clean_columns].max(1) - parts_logits[:, space.clean_columns][:, 0]
                )
                logits[number] = parts_logits[leads.argmax()]
    return logits
