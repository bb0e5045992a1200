"""`calibrate`: a copy of a model with new thresholds."""

from pathlib import Path
from typing import Any, Unpack

from classifier.model import Classifier
from kohate.config import Options, resolve
from kohate.data.inputs import one_table
from kohate_core.corpus import Source, deduplicate, read_labels
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.stage import Stage, digest_path


def calibrate(
    model: str | Path, source: Source, out: str | Path, *, overwrite: bool = False, **options: Unpack[Options]
) -> dict[str, Any]:
    """Copy a model with its calibration and thresholds fitted anew to labelled rows. Returns that policy."""
    from classifier.decisions import fit_policy

    config, classifier = resolve(options), Classifier.load(model)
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
        Path(out), overwrite, [classifier.folder, source]
    )
