"""The page of `augment --report`: how much changed, why fills were refused, and whether labels held."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from augment.edits import Edit, segments, splice
from classifier.linear.baseline import LinearScorer
from kohate.augmenter import CHUNK_ROWS
from kohate.report.pages import render_page
from kohate_core.batching import sample_rows
from kohate_core.corpus import Table
from kohate_core.corpus.cleaning import fingerprint
from kohate_core.hangul import nfc
from kohate_core.labels import Labelled
from kohate_core.storage.atomic import write_text

SAMPLED_ROWS = 4000
JUDGE_ROWS = 20_000
EXAMPLES = 40
REASONS = {
    "special": "a special token, or a fragment of a character",
    "word_boundary": "a word's start offered for a continuation, or the reverse",
    "symbol": "a symbol for a non-symbol, or the reverse",
    "script": "another script",
    "original": "the original token",
    "neighbour": "a copy of the token beside it",
    "improbable": "below the probability floor",
    "fragment": "an unsure fill in the middle of a word",
    "grammar": "another kind of ending, or a particle that does not fit its word",
    "protected": "a negation, a number or other protected text",
    "label": "text that carries another label",
    "certainty": "the model was certain of another token",
    "judge": "the judge's label moved (whole views)",
}


def write_augmentation_report(
    path: Path,
    counts: dict[str, Any],
    table: Table,
    labelled: Labelled | None,
    edits_of: Callable[[int], list[list[list[Edit]]]],
    view_count: int,
    seed: int,
    hide_text: bool,
) -> dict[str, Any]:
    """Returns the figures that the page adds to `counts`. They come from a sample of the rows."""
    rows = sample_rows(len(table), SAMPLED_ROWS, seed)
    edits: dict[int, list[list[Edit]]] = {}
    for number in np.unique(rows // CHUNK_ROWS).tolist():
        chunk = edits_of(number)
        edits |= {row: chunk[row % CHUNK_ROWS] for row in rows[rows // CHUNK_ROWS == number].tolist()}
    sources = {row: table.texts[row] for row in edits}
    views = {row: [splice(sources[row], view) for view in edits[row]] for row in edits}
    known = {word for text in sources.values() for word in text.split()}
    made = {word for texts in views.values() for text in texts for word in text.split()}
    figures: dict[str, Any] = {
        "sampled_rows": len(rows),
        "distinct_share": sum(len(set(views[row]) - {sources[row]}) for row in views)
        / max(1, len(rows) * view_count),
        "new_word_share": len(made - known) / max(1, len(made)),
        "flips": _flips(labelled, views, view_count, seed) if labelled else [],
    }
    shown = [] if hide_text else rows[sample_rows(len(rows), EXAMPLES, seed)].tolist()
    examples = [(row, [segments(sources[row], view) for view in edits[row][:3]]) for row in shown]
    page = render_page("augmentation.html", counts=counts, examples=examples, reasons=REASONS, **figures)
    write_text(path, page)
    return figures


def _flips(
    labelled: Labelled, views: dict[int, list[str]], view_count: int, seed: int
) -> list[dict[str, Any]]:
    """For each class, how often a view's predicted label differs from its source's.

    Each half of the rows is judged by a linear model trained on the other half.
    """
    space, halves = labelled.space, np.array([fingerprint(text) % 2 for text in labelled.texts])
    flips, totals = np.zeros(len(space.names)), np.zeros(len(space.names))
    for half in (0, 1):
        others = (halves != half).nonzero()[0]
        learnt = labelled.take(others[sample_rows(len(others), JUDGE_ROWS, seed)])
        judged = labelled.take(((halves == half) & np.isin(labelled.rows, list(views))).nonzero()[0])
        if len(space.names) < 2 or not learnt.targets.any(0).all() or not len(judged):
            return []
        judge = LinearScorer.fit(learnt)
        texts = [
            nfc(text)
            for source, row in zip(judged.texts, judged.rows, strict=True)
            for text in (source, *views[row])
        ]
        verdicts = space.decide(judge.logits(texts), 0.0).reshape(len(judged), -1, len(space.names))
        flips += (verdicts[:, 1:] != verdicts[:, :1]).any(2).sum(1) @ judged.targets
        totals += view_count * judged.targets.sum(0)
    return [
        {"label": name, "views": int(total), "flipped": int(flipped)}
        for name, total, flipped in zip(space.names, totals, flips, strict=True)
        if total
    ]
