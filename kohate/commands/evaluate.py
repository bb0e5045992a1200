"""`evaluate`: a report on a saved model."""

from pathlib import Path
from typing import Any, Unpack

from classifier.model import Classifier
from kohate.config import Options, resolve
from kohate.data.inputs import one_table
from kohate_core.corpus import Source, read_labels
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.stage import Stage, Workspace, digest_path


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
    return Stage("evaluate", identity, produce).run(
        Path(out), overwrite, [model, against, source, config.report.must_pass]
    )
