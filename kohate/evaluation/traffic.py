"""What a model does on comments with no labels: the load, rising words, and where two models differ."""

from collections.abc import Mapping
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from classifier.decisions.abuse import abuse_score
from classifier.decisions.policy import Answers
from classifier.model import Classifier
from classifier.prediction import answer
from kohate.evaluation.comparison import at_same_load
from kohate.evaluation.files import plain, write_report
from kohate.evaluation.groups import Column, read_column, read_columns
from kohate.evaluation.mistakes import marked_pieces
from kohate.evaluation.scored import category_figures, share
from kohate.evaluation.settings import GATES, ReportSettings
from kohate.evaluation.trends import recent_rows, rising_words
from kohate.report.pages import render_page
from kohate_core.batching import sample_rows, spans
from kohate_core.corpus import DataSettings, Table
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import progress_bar

MOST_ROWS = 200_000
"""A larger file is sampled, which bounds time and memory. A load of 10% is then known to 0.13 points."""
CHUNK_ROWS = 4096
EXAMPLES = 8
BOARD_NAMES = ("board", "channel", "forum", "게시판", "채널")
PROBED_ROWS = 200


def evaluate_traffic(
    model: Classifier,
    table: Table,
    out: Path | None,
    settings: ReportSettings,
    data: DataSettings,
    *,
    name: str = "model",
    others: Mapping[str, Classifier] = {},
    seed: int = 0,
) -> dict[str, Any]:
    """Report on the unlabeled comments of `table`, and return the figures.

    `out` gets `report.html`, `metrics.json` and, with `others`, `disagreements.csv`. None writes nothing.
    `others` are models, by name, to compare at the same load. `seed` draws the sample and the examples.
    """
    if gates := [f"report.{gate}" for gate in GATES if getattr(settings, gate) is not None]:
        raise KohateError(f"{gates[0]} needs labels, and {table.name} has none. Give a labelled file.")
    for each_name, each in {name: model, **others}.items():
        if each.space.clean is None:
            raise KohateError(
                f"{table.name} has no labels, and {each_name} has no harmless label, so it flags nothing. "
                "Give a labelled file, or train the model with --set data.clean_label=LABEL."
            )
    rows = sample_rows(len(table), MOST_ROWS, seed)
    usual = _usual_columns(table)
    columns = read_columns(table, rows, settings) or {each: read_column(table, each, rows) for each in usual}
    texts = table.texts.take(rows)
    answers = _answers(model, texts)
    scores, levels = abuse_score(answers.probabilities, model.space), answers.levels
    flagged, scale = levels > 0, len(table) / len(rows)

    def load(members: Any) -> dict[str, Any]:
        return {
            "n": len(levels[members]),
            "flagged": share(flagged[members]),
            "blocked": share(levels[members] > 1),
            "flagged_in_file": round(scale * int(flagged[members].sum())),
        }

    # The words that are becoming commoner are found by day, even if the user asked for results by another
    # column.
    days = next((column for column in columns.values() if column.dated), None)
    days = days or next((column for each in usual if (column := read_column(table, each, rows)).dated), None)
    comparisons = {each: _Comparison(other, texts, scores, flagged) for each, other in others.items()}
    metrics: dict[str, Any] = {
        "name": name,
        "kind": model.kind,
        "labelled": False,
        "rows_in_file": len(table),
        **load(slice(None)),
        **category_figures(answers.categories, flagged=flagged),
        "blocks": model.policy.block_threshold is not None,
        "by": {
            title: [{"value": value} | load(members) for value, members in column.groups()]
            for title, column in columns.items()
        },
        "trends": _trends(model, texts, flagged, days, settings.hide_text),
        "others": {each: comparison.figures for each, comparison in comparisons.items()},
        "gates_failed": [],
    }
    if out is None:
        return dict(plain(metrics))

    def examples(judge: Classifier, chosen: np.ndarray) -> list[dict[str, Any]]:
        chosen = chosen[: 0 if settings.hide_text else EXAMPLES]
        pieces = marked_pieces(judge, [texts[index] for index in chosen])
        return [{"row": row, "pieces": one} for row, one in zip(rows[chosen].tolist(), pieces, strict=True)]

    page = render_page(
        "traffic.html",
        settings.language,
        metrics=metrics,
        policy=model.policy,
        flagged=examples(model, np.random.default_rng(seed).permutation(np.flatnonzero(flagged))),
        disagreements={
            each: {name: examples(model, comparison.dropped), each: examples(others[each], comparison.added)}
            for each, comparison in comparisons.items()
        },
        hide_text=settings.hide_text,
    )
    tables = [
        _disagreements(table, rows[chosen], flagged_by, settings.hide_text)
        for each, comparison in comparisons.items()
        for flagged_by, chosen in ((name, comparison.dropped), (each, comparison.added))
    ]
    return write_report(out, metrics, page, {"disagreements.csv": tables} if tables else {}, data)


def _usual_columns(table: Table) -> list[str]:
    """The first column of timestamps, and any that is named like a board."""
    names = [name for name in table.columns if name != table.text_column]
    probed = sample_rows(len(table), PROBED_ROWS, seed=0)
    dated = [name for name in names if read_column(table, name, probed).dated]
    return dated[:1] + [name for name in names if name.lower() in BOARD_NAMES]


def _answers(model: Classifier, texts: list[str]) -> Answers:
    chunks = []
    with progress_bar(label="evaluate", unit="row", total=len(texts)) as bar:
        for start, stop in spans(len(texts), CHUNK_ROWS):
            chunks.append(answer(model, texts[start:stop]))
            bar.update(stop - start)
    return Answers(*map(np.concatenate, zip(*chunks, strict=True)))


def _trends(
    model: Classifier, texts: list[str], flagged: np.ndarray, days: Column | None, hide_text: bool
) -> dict[str, Any]:
    *periods, since = recent_rows(days, len(texts))
    # Copies count once, or every word of a comment that was pasted a few times would seem to rise.
    recent, earlier = (list(dict.fromkeys(compress(texts, flagged & period))) for period in periods)
    # As the model reads them, so that a word's disguises count together and addresses not at all.
    words = (
        [] if hide_text else rising_words(*(list(map(model.normalise, part)) for part in (recent, earlier)))
    )
    return {
        "since": since,
        "recent": len(recent),
        "earlier": len(earlier),
        "words": [word | {"example": recent[word["example"]]} for word in words],
    }


class _Comparison:
    """Another model, made to flag as many comments as the first, so that thresholds play no part."""

    def __init__(self, other: Classifier, texts: list[str], scores: np.ndarray, flagged: np.ndarray) -> None:
        answers = _answers(other, texts)
        other_scores = abuse_score(answers.probabilities, other.space)
        chosen = at_same_load(other_scores, flagged)
        dropped = np.setdiff1d(np.flatnonzero(flagged), chosen)
        self.dropped = dropped[np.argsort(-scores[dropped], kind="stable")]
        self.added = chosen[~flagged[chosen]]
        self.figures = {
            "kind": other.kind,
            "flagged": share(answers.levels > 0),
            "threshold_at_same_load": float(other_scores[chosen[-1]]) if len(chosen) else None,
            "agreed": share(flagged[chosen]),
        }


def _disagreements(table: Table, rows: np.ndarray, flagged_by: str, hide_text: bool) -> pa.Table:
    texts = {} if hide_text else {"text": pa.array(table.texts.take(rows), pa.string())}
    return pa.table(
        {"source_row": rows, **texts, "flagged_by": pa.array([flagged_by] * len(rows), pa.string())}
    )
