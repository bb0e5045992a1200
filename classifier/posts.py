"""A comment is as abusive as its worst part, so that harmless filler cannot bury one abusive line.

The whole text and each of its sentences are scored, and the highest counts. Among many harmless sentences
one will look bad by chance, so the parts of a long post get an allowance that grows with their number. It
grows with a part's length too: a long part is often pieces of two remarks, and an insult is usually short.
"""

from collections.abc import Sequence
from itertools import count

import numpy as np

from classifier.manifest import Manifest
from classifier.scorer import Scorer
from classifier.text.markup import strip_markup
from classifier.text.normalise import NORMALISERS
from classifier.text.sentences import sentences
from classifier.text.settings import PostScoring
from classifier.text.words import lengths_of
from kohate_core.hangul import nfc
from kohate_core.labels import LabelSpace

NEW_MODELS = PostScoring(run_on=0)
# A post with up to this many sentences gets no allowance.
FEW_SENTENCES = 4


def post_logits(texts: Sequence[str], scorer: Scorer, manifest: Manifest) -> np.ndarray:
    """`[texts, outputs]` of one or more raw texts: the labels, then the categories if there are any."""
    space, window = manifest.space, scorer.window
    parts, sizes, distinct = [], [], []
    for text in texts:
        whole, pieces = _parts(text, window, manifest)
        parts += whole + pieces
        sizes.append(len(whole) + len(pieces))
        # Repeats are not counted: a sentence that passes once will pass again.
        distinct.append(len(set(pieces)))
    doublings = np.log2(np.maximum(1, np.array(distinct) / FEW_SENTENCES))
    allowances = manifest.posts.allowance * doublings.repeat(sizes) * lengths_of(parts)
    numbers = dict(zip(dict.fromkeys(parts), count()))
    logits = scorer.logits(list(numbers))[list(map(numbers.__getitem__, parts))]
    logits, sides = np.split(logits, [len(space.names)], axis=1)
    logits -= np.outer(allowances, ~space.clean_columns).astype(logits.dtype)
    worst = _worst(logits, np.array(sizes), space)
    if not manifest.has_categories:
        return worst
    starts = np.cumsum(sizes) - sizes
    return np.hstack([worst, np.maximum.reduceat(sides - allowances[:, None].astype(sides.dtype), starts)])


def _parts(text: str, window: int, manifest: Manifest) -> tuple[list[str], list[str]]:
    """The normalised text, if the model can read it at once, and its normalised sentences, if they count."""
    normalise = NORMALISERS[manifest.normalisation]
    whole = [plain] if len(plain := normalise(text)) <= window else []
    if whole and manifest.clean_label is None:
        return whole, []
    # The text is cut before it is normalised, which would remove its line breaks.
    readable = strip_markup(text) if manifest.normalisation == "undisguise-2" else text
    pieces = sentences(nfc(readable), manifest.posts.run_on, window)
    if whole and len(pieces) == 1:
        return whole, []
    # If normalising left the whole comment unchanged, it would leave its sentences unchanged too.
    return whole, pieces if plain == text else [normalise(piece)[:window] for piece in pieces]


def _worst(logits: np.ndarray, sizes: np.ndarray, space: LabelSpace) -> np.ndarray:
    """One row for each run of `sizes` rows."""
    starts, clean = sizes.cumsum() - sizes, space.clean_columns
    if space.multi_label:
        return np.where(clean, np.minimum.reduceat(logits, starts), np.maximum.reduceat(logits, starts))
    if space.clean is None:
        # No class is worse than another, so a text that is too long to read at once gets its parts' mean.
        return np.add.reduceat(logits, starts) / sizes[:, None].astype(logits.dtype)
    leads = np.logaddexp.reduce(logits[:, ~clean], axis=1) - logits[:, clean.argmax()]
    return logits[np.lexsort((-leads, np.repeat(starts, sizes)))[starts]]
