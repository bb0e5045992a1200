"""A comment is as abusive as its worst part, so that neither filler nor markup can bury one abusive line.

A comment has two readings: the normalised text, and its Hangul letters alone. Each is scored whole and
sentence by sentence, and the highest score counts. Among many harmless sentences one will look bad by
chance, so the parts of a long post get a penalty that grows with their number. It grows with a part's length
too: a long part is often pieces of two remarks, and an insult is usually short.
"""

import math
import re
from collections.abc import Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from classifier.manifest import Manifest
from classifier.scorer import Scorer
from classifier.text.markup import strip_markup
from classifier.text.normalise import NORMALISERS
from classifier.text.readings import letters_alone
from classifier.text.sentences import sentences
from classifier.text.settings import PostScoring
from classifier.text.words import lengths_of
from kohate_core.hangul import nfc
from kohate_core.labels import LabelSpace

NEW_MODELS = PostScoring(run_on=0)
# A post with up to this many sentences gets no length penalty.
FEW_SENTENCES = 4
# In log odds. The second reading lacks context, so it counts only where it is worse by more than this.
MARGIN = 0.125
_CLOSING_MARKS = re.compile(r"(?<=[가-힣ㄱ-ㅣ])[.,!?~…]{1,3}(?= |$)")
# So long a number, unless it is one figure typed over and over, is an id, as in a mention. On a site whose
# taunts are numbers, one of them would turn up in it by chance.
_IDENTIFIER = re.compile(r"(?<!\d)(?!(\d{1,3})\1\1)\d{15,}")


class _Part(NamedTuple):
    """A normalised text for the model to score."""

    text: str
    penalty: float
    """What is taken off its log odds of abuse."""


def post_logits(texts: Sequence[str], scorer: Scorer, manifest: Manifest) -> np.ndarray:
    """`[texts, outputs]` of one or more raw texts: the labels, then the categories if there are any."""
    space, window = manifest.space, scorer.window
    rows = dict(zip(dict.fromkeys(texts), count()))
    posts = [_parts(text, window, manifest) for text in rows]
    parts, penalties = zip(*chain.from_iterable(posts), strict=True)
    logits, sides = np.split(distinct_logits(parts, scorer), [len(space.names)], axis=1)
    sizes, lowered = lengths_of(posts), np.array(penalties, dtype=logits.dtype)[:, None]
    worst = _worst(logits - lowered * ~space.clean_columns, sizes, space)
    if manifest.has_categories:
        worst = np.hstack([worst, np.maximum.reduceat(sides - lowered, sizes.cumsum() - sizes)])
    return worst[list(map(rows.__getitem__, texts))]


def distinct_logits(texts: Sequence[str], scorer: Scorer) -> np.ndarray:
    """As `scorer.logits`, with a repeated text scored once."""
    rows = dict(zip(dict.fromkeys(texts), count()))
    return scorer.logits(list(rows))[list(map(rows.__getitem__, texts))]


def length_penalty(settings: PostScoring, pieces: list[str]) -> float:
    """In log odds a character, for each part of a post with these sentences."""
    # Repeats are not counted: a sentence that passes once will pass again.
    many = len(set(pieces)) / FEW_SENTENCES
    return settings.allowance * math.log2(many) if many > 1 else 0.0


def is_blank(text: str, manifest: Manifest) -> bool:
    """Whether neither reading has anything in it, as with a bare link."""
    return not (NORMALISERS[manifest.normalisation](text).strip() or letters_alone(text).strip())


def _parts(text: str, window: int, manifest: Manifest) -> list[_Part]:
    """What a model scores of one raw text."""
    text = _IDENTIFIER.sub("", text)
    parts = _penalised(*_first_reading(text, window, manifest), manifest.posts, 0.0)
    letters = text if manifest.clean_label is None else letters_alone(text)
    if letters and letters != text and letters != _CLOSING_MARKS.sub("", text):
        # A part that has only lost its closing punctuation is not worth scoring again.
        scored = {_CLOSING_MARKS.sub("", part.text) for part in parts}
        second = _penalised(*_second_reading(letters, window, manifest), manifest.posts, MARGIN)
        parts += [part for part in second if part.text not in scored]
    return parts


def _penalised(whole: list[str], pieces: list[str], settings: PostScoring, margin: float) -> list[_Part]:
    rate = length_penalty(settings, pieces)
    return [_Part(part, rate * len(part) + margin) for part in whole + pieces]


def _first_reading(text: str, window: int, manifest: Manifest) -> tuple[list[str], list[str]]:
    """The normalised text, if the model can read it at once, and its normalised sentences, if they count."""
    normalise = NORMALISERS[manifest.normalisation]
    whole = [plain] if len(plain := normalise(text)) <= window else []
    if whole and manifest.clean_label is None:
        return whole, []
    # The text is cut first, since normalising removes line breaks. Stored models' scores rest on this order.
    readable = strip_markup(text) if manifest.normalisation == "undisguise-2" else text
    pieces = sentences(nfc(readable), manifest.posts.run_on, window)
    if whole and len(pieces) == 1:
        return whole, []
    # If normalising left the whole comment unchanged, it would leave its sentences unchanged too.
    return whole, pieces if plain == text else [normalise(piece)[:window] for piece in pieces]


def _second_reading(letters: str, window: int, manifest: Manifest) -> tuple[list[str], list[str]]:
    """As `_first_reading`. The insertions are gone before the text is cut, so 병.신 ends no sentence."""
    fields = list(map(NORMALISERS[manifest.normalisation], letters.splitlines()))
    whole = [plain] if len(plain := " ".join(fields)) <= window else []
    return whole, [piece for field in fields for piece in sentences(field, manifest.posts.run_on, window)]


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
