"""The most confident errors, with the words that drove them, found by leaving each word out in turn."""

import re
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from classifier.decisions import is_abusive
from kohate.evaluation.scored import Scored
from kohate_core.hangul import nfc

if TYPE_CHECKING:
    from classifier.model import Classifier

ERRORS_PER_KIND = 8
MOST_PIECES = 20
CHARACTERS_PER_ERROR = 6000
"""Long texts are cut into fewer pieces, to keep the text scored for one error near this length."""
MOST_MARKS = 3
LEAST_EFFECT = 0.05
"""In log-odds. Marks also need a third of the strongest piece's effect."""
_WORD = re.compile(r"\S{1,6}")


@dataclass(frozen=True)
class Mistake:
    row: int
    label: str | list[str]
    prediction: str | list[str]
    disputed: str
    """The label that the model is most wrong about."""
    probability: float
    pieces: list[tuple[str, bool]]
    """The text in order, each piece with whether it is marked. Empty when text is hidden."""


def worst_mistakes(
    model: "Classifier", scored: Scored, rows: np.ndarray, hide_text: bool
) -> dict[str, list[Mistake]]:
    space = scored.space
    # In a single-label task the wrongly chosen label is the one to explain.
    faults = scored.truth != scored.predicted if space.multi_label else scored.predicted & ~scored.truth
    gaps = np.where(faults, np.abs(scored.probabilities - scored.truth), -1.0)
    worst_first = np.argsort(-gaps.max(axis=1), kind="stable")

    def describe(index: int) -> Mistake:
        label = int(gaps[index].argmax())
        direction = -1 if scored.truth[index, label] else 1
        return Mistake(
            row=int(rows[index]),
            label=space.name(scored.truth[index]),
            prediction=space.name(scored.predicted[index]),
            disputed=space.names[label],
            probability=float(scored.probabilities[index, label]),
            pieces=[] if hide_text else mark_words(model, scored.texts[index], label, direction),
        )

    return {
        kind: [describe(index) for index in worst_first[members[worst_first]][:ERRORS_PER_KIND]]
        for kind, members in _kinds(scored).items()
        if members.any()
    }


def _kinds(scored: Scored) -> dict[str, np.ndarray]:
    if scored.space.clean is None:
        return {"Wrong label": scored.wrong}
    abusive, flagged = is_abusive(scored.truth, scored.space), is_abusive(scored.predicted, scored.space)
    return {
        "Clean, but flagged": flagged & ~abusive,
        "Abusive, but missed": abusive & ~flagged,
        "Right about abuse, wrong label": scored.wrong & (abusive == flagged),
    }


def mark_words(model: "Classifier", text: str, label: int, direction: int) -> list[tuple[str, bool]]:
    """Mark the pieces that push `label` furthest up (`direction` 1) or down (-1)."""
    text = nfc(text)
    spans = _spans(text)
    if len(spans) < 2:
        return [(text, False)]
    variants = [text, *(text[:start] + text[end:] for start, end in spans)]
    # Log-odds, because a confident model's probabilities barely move.
    odds = direction * logit(model.probabilities(variants)[:, label].astype(float).clip(1e-12, 1 - 1e-12))
    effects = odds[0] - odds[1:]
    strongest = np.argsort(-effects, kind="stable")[:MOST_MARKS]
    marked = sorted(strongest[effects[strongest] >= max(LEAST_EFFECT, effects.max() / 3)])
    pieces, position = [], 0
    for start, end in (spans[index] for index in marked):
        pieces += [(text[position:start], False), (text[start:end], True)]
        position = end
    return [*pieces, (text[position:], False)]


def _spans(text: str) -> list[tuple[int, int]]:
    words = [word.span() for word in _WORD.finditer(text)]
    if not words:
        return []
    size = ceil(len(words) / np.clip(CHARACTERS_PER_ERROR // len(text), 2, MOST_PIECES))
    groups = [words[first : first + size] for first in range(0, len(words), size)]
    return [(group[0][0], group[-1][1]) for group in groups]
