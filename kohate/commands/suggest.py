"""`suggest`: the labelled file again, with the rows to label next and the labels to check on top."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from classifier.decisions.policy import Policy
from classifier.model import Classifier
from classifier.review import FOLDS, disagreement, most_useful, out_of_fold_logits, uncertainty
from kohate.config import Options, resolve
from kohate.data.inputs import Files, Sources, listed, texts_of
from kohate_core.batching import sample_rows
from kohate_core.corpus import Source, add_columns, check_output, clean_texts, read_labels, write_table
from kohate_core.corpus.cleaning import fingerprint
from kohate_core.corpus.labelling import label_columns

SCORED_ROWS = {"plm": 10_000, "textcnn": 200_000, "linear": 200_000}
CHECKED_SHARE = 0.05


def suggest(
    model: str | Path,
    train: Source,
    out: str | Path,
    *,
    unlabeled: Sources = None,
    test: Sources = None,
    count: int = 200,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Write every row of `train`, and `count` new ones with no label. Returns the number of each kind."""
    config = resolve(options)
    check_output(out, [train, *listed(unlabeled), *listed(test)], overwrite)
    classifier = Classifier.load(model)
    files, space = Files.read(config.data, train, unlabeled, None, test), classifier.space
    table = files.train
    labelled = read_labels(table, config.data, space)

    rest, _ = clean_texts([texts_of(files.unlabeled)], texts_of([table, *files.held_out]))
    pool = rest.take(sample_rows(len(rest), SCORED_ROWS[classifier.kind], config.seed).tolist())
    doubt = uncertainty(classifier.probabilities(pool), space)
    fresh = [pool[row] for row in most_useful([classifier.normalise(text) for text in pool], doubt, count)]

    folds = np.array([fingerprint(text) % FOLDS for text in labelled.texts])
    normalised = replace(labelled, texts=list(map(classifier.normalise, labelled.texts)))
    probabilities = Policy().calibrate(
        out_of_fold_logits(normalised, folds, config.train.linear_strength), space
    )
    leaning = disagreement(probabilities, labelled)
    suspects = np.argsort(-leaning, kind="stable")[
        : min(int((leaning > 0).sum()), int(np.ceil(CHECKED_SHARE * len(leaning))))
    ]

    def spelt(chosen: np.ndarray) -> str:
        name = space.name(chosen)
        return name if isinstance(name, str) else ",".join(name) or "[]"

    labels, tasks = [""] * len(table), [""] * len(table)
    for row, target in zip(labelled.rows, labelled.targets, strict=True):
        labels[row] = spelt(target)
    for row, chosen in zip(labelled.rows[suspects], space.decide(probabilities[suspects]), strict=True):
        tasks[row] = f"check: may be {spelt(chosen)}"
    order = np.r_[labelled.rows[suspects], np.setdiff1d(np.arange(len(table)), labelled.rows[suspects])]
    # The model's guess is not shown for new rows, since people tend to accept it.
    columns = {
        "text": pa.array(fresh + table.texts.take(order.tolist()), pa.string()),
        "label": pa.array([""] * len(fresh) + [labels[row] for row in order], pa.string()),
        "to_do": pa.array(
            [f"label as one of: {', '.join(space.names)}"] * len(fresh) + [tasks[row] for row in order],
            pa.string(),
        ),
    }
    kept = [
        name
        for name in table.columns
        if name not in (table.text_column, "label", "to_do", *label_columns(table, config.data, space))
    ]
    others = table.arrow.select(kept).take(pa.array([None] * len(fresh) + order.tolist(), pa.int64()))
    write_table(
        out, [add_columns(pa.table(columns), dict(zip(kept, others.columns, strict=True)))], config.data
    )
    return {
        "rows to label": len(fresh),
        "labels to check": len(suspects),
        "other rows": len(table) - len(suspects),
    }
