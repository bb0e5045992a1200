"""`predict`: label every row of a corpus."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pyarrow as pa

from classifier.model import Classifier
from kohate.config import Options, resolve
from kohate.data.inputs import one_table
from kohate.evaluation.columns import prediction_columns
from kohate_core.batching import spans
from kohate_core.corpus import Source, add_columns, check_output, write_table
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank, rank, world_size


def predict(
    model: str | Path,
    source: Source,
    out: str | Path,
    *,
    precision: Literal["auto", "bf16", "fp32"] = "auto",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Write every row of a corpus with its prediction and scores. Returns the counts."""
    config = resolve(options)
    on_first_rank(lambda: check_output(out, [source], overwrite))
    classifier = Classifier.load(model, precision)
    table, space = one_table(source, config.data, "test"), classifier.space
    labels, actions = np.zeros(len(space.names), dtype=int), Counter[str]()
    chunk_rows = (1024 if classifier.kind == "plm" else 8192) * world_size()

    def batches() -> Iterator[pa.Table]:
        with progress_bar(label="predict", unit="row", total=len(table)) as bar:
            for start, stop in spans(len(table), chunk_rows) or [(0, 0)]:
                texts = table.texts[start:stop]
                shares = [texts[a:b] for a, b in spans(len(texts), -(-len(texts) // world_size()) or 1)] or [
                    []
                ]
                probabilities = np.concatenate(map_across_ranks(classifier.probabilities, shares))
                labels[:] += classifier.policy.choose(probabilities, space).sum(0)
                actions.update(classifier.policy.actions(probabilities, space) or ())
                yield add_columns(
                    table.arrow.slice(start, stop - start), prediction_columns(classifier, probabilities)
                )
                bar.update(stop - start)

    if rank() == 0:
        write_table(out, batches(), config.data)
    else:
        deque(batches(), maxlen=0)
    return {
        "rows": len(table),
        "labels": dict(zip(space.names, labels.tolist(), strict=True)),
        "actions": dict(actions),
    }
