"""`predict`, `evaluate` and `calibrate`: a saved model on a file."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pyarrow as pa

from classifier.model import Classifier
from kohate.config import Options, resolve
from kohate.evaluation.columns import prediction_columns
from kohate.inputs import one_table
from kohate_core.batching import spans
from kohate_core.corpus import Source, add_columns, check_output, deduplicate, read_labels, write_table
from kohate_core.distributed import map_across_ranks, on_first_rank, rank, world_size
from kohate_core.errors import KohateError
from kohate_core.progress import log, progress_bar
from kohate_core.stage import Stage, Workspace, digest_path, refuse_own_input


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


def evaluate(
    model: str | Path,
    source: Source,
    out: str | Path,
    *,
    against: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Score a model on labelled rows, and write a report. Returns the metrics."""
    from kohate.evaluation import evaluate_model

    config = resolve(options)
    refuse_own_input(out, model, against, source)
    classifier = Classifier.load(model)
    others = {str(against): Classifier.load(against)} if against else {}
    table = one_table(source, config.data, "test")
    rows = read_labels(table, config.data, classifier.space)
    counts = {"rows read": len(table), "rows with no label, not scored": len(table) - len(rows)}
    if len(rows) < len(table):
        log.warning(
            "%d of the %d rows have no label, and are not scored.", len(table) - len(rows), len(table)
        )

    def produce(space: Workspace) -> dict[str, Any]:
        context = {"split": "test", "data": counts}
        return on_first_rank(
            lambda: evaluate_model(
                classifier,
                table,
                rows,
                space.draft,
                config.report,
                config.data,
                name=str(model),
                others=others,
                context=context,
            )
        )

    identity = config.of("report", "data") | {
        "rows": table.digest,
        "models": [digest_path(each.folder) for each in (classifier, *others.values())],
        "must pass": config.report.must_pass and digest_path(config.report.must_pass),
    }
    return Stage("evaluate", identity, produce).run(Path(out), overwrite)


def calibrate(
    model: str | Path, source: Source, out: str | Path, *, overwrite: bool = False, **options: Unpack[Options]
) -> dict[str, Any]:
    """Copy a model with its calibration and thresholds fitted anew to labelled rows. Returns that policy."""
    from classifier.decisions import fit_policy

    config, classifier = resolve(options), Classifier.load(model)
    refuse_own_input(out, model, classifier.folder)
    table = one_table(source, config.data)
    everything, _ = deduplicate(read_labels(table, config.data, classifier.space))
    rows = everything.take((~classifier.seen(everything.texts)).nonzero()[0])
    log.info(
        "Calibrating on %d of %d rows; the rest are repeats, unlabeled, or training rows.",
        len(rows),
        len(table),
    )
    if not len(rows):
        raise KohateError(
            f"{table.name} has no labelled row that the model was not trained on. Label fresh ones."
        )

    def write(folder: Path) -> dict[str, Any]:
        policy = fit_policy(classifier.logits(rows.texts), rows, config.decisions)
        classifier.copy_to(folder)
        classifier.manifest.model_copy(update={"policy": policy, "clean_label": rows.space.clean}).save(
            folder
        )
        return policy.model_dump(mode="json")

    identity = config.of("decisions", "data") | {
        "rows": table.digest,
        "model": digest_path(classifier.folder),
    }
    return Stage("calibrate", identity, lambda space: on_first_rank(lambda: write(space.draft))).run(
        Path(out), overwrite
    )
