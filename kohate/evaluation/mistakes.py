"""The most confident errors, with the words that caused each wrong flag."""

from dataclasses import dataclass

import numpy as np

from classifier.decisions.abuse import is_abusive
from classifier.model import Classifier
from classifier.spans import pieces
from kohate.evaluation.scored import Scored
from kohate_core.messages import _

ERRORS_PER_KIND = 8

Pieces = list[tuple[str, bool]]
"""A text in order, each piece with whether it is marked."""


@dataclass(frozen=True)
class Mistake:
    row: int
    label: str | list[str]
    prediction: str | list[str]
    disputed: str
    """The label that the model is most wrong about."""
    probability: float
    pieces: Pieces
    """Empty when text is hidden."""


def worst_mistakes(
    model: Classifier, scored: Scored, rows: np.ndarray, hide_text: bool
) -> dict[str, list[Mistake]]:
    space = scored.space
    # In a single-label task the wrongly chosen label is the one to explain.
    faults = scored.truth != scored.predicted if space.multi_label else scored.predicted & ~scored.truth
    # A row whose labels are right can still be flagged by a low threshold.
    gaps = np.abs(scored.probabilities - scored.truth) - ~faults
    worst_first = np.argsort(-gaps.max(axis=1), kind="stable")

    def describe(index: int) -> Mistake:
        label = int(gaps[index].argmax())
        return Mistake(
            row=int(rows[index]),
            label=space.name(scored.truth[index]),
            prediction=space.name(scored.predicted[index]),
            disputed=space.names[label],
            probability=float(scored.probabilities[index, label]),
            pieces=[] if hide_text else marked_pieces(model, [scored.texts[index]])[0],
        )

    return {
        kind: [describe(index) for index in worst_first[members[worst_first]][:ERRORS_PER_KIND]]
        for kind, members in _kinds(scored).items()
        if members.any()
    }


def _kinds(scored: Scored) -> dict[str, np.ndarray]:
    if scored.space.clean is None:
        return {_("Wrong label"): scored.wrong}
    abusive, flagged = is_abusive(scored.truth, scored.space), scored.flagged
    labelled_abusive = is_abusive(scored.predicted, scored.space)
    return {
        _("Clean, but flagged"): flagged & ~abusive,
        _("Abusive, but missed"): abusive & ~flagged,
        _("Right about abuse, wrong label"): scored.wrong & abusive & flagged & labelled_abusive,
    }


def marked_pieces(model: Classifier, texts: list[str]) -> list[Pieces]:
    """Each text cut at the spans that made `model` flag it."""
    answers = model.predict(texts, explain=model.space.clean is not None)
    return [pieces(text, answer.spans or []) for text, answer in zip(texts, answers, strict=True)]
