"""`study`: every cell of a grid, each stage computed once, with failures kept in sight."""

import platform
from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from classifier.manifest import Manifest
from classifier.metrics import macro_f1
from classifier.model import Classifier
from classifier.prediction import answer
from classifier.settings import NO_PRIOR
from kohate.config import Options, recipe_file
from kohate.data.inputs import Files
from kohate.data.splits import digest_labelled, split
from kohate.pipeline.plan import check_run
from kohate.pipeline.pretraining import Stages
from kohate.pipeline.recipe import classifier_stage, pretrain
from kohate.pipeline.start import starting_model
from kohate.studies.spec import Cell, Spec
from kohate.studies.summary import Run, summarise
from kohate.studies.tables import write_tables
from kohate_core.corpus import read_labels
from kohate_core.errors import KohateError
from kohate_core.messages import Message
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank, world_size
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Stage, Workspace, digest

LIBRARIES = (
    "kohate",
    "torch",
    "transformers",
    "accelerate",
    "tokenizers",
    "fasttext-community",
    "scikit-learn",
    "numpy",
)
CHECKED_ROWS = 20_000
# Any two sets of comments share a few lines, such as ㅋㅋㅋ, and live chat is full of lone words.
SHARED_BY_CHANCE = 0.05


def study(
    spec: str | Path, out: str | Path, *, overwrite: bool = False, **options: Unpack[Options]
) -> dict[str, Any]:
    """Run a spec's grid and write its tables. A spec may grow: runs that are finished are not repeated.

    Args:
        spec: a TOML file of tasks, methods, label budgets and seeds.
        out: the folder for the tables and the stages.
        overwrite: train again what another version of kohate left in `out`.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    plan, out = Spec.read(Path(spec)), Path(out)
    if options.get("seed") is not None:
        raise KohateError(f"A study takes its seeds from `seeds` in {spec}, so --seed does not apply.")
    cells = plan.cells(options)
    files = {
        name: Files.read(cells[0].config.data, task.train, task.unlabeled, task.background, task.test)
        for name, task in plan.tasks.items()
    }
    leaked: dict[str, set[int]] = defaultdict(set)
    for cell in {(cell.task, cell.method): cell for cell in cells}.values():
        leaked[cell.task] |= _leaked_test_rows(cell, files[cell.task])

    def produce(workspace: Workspace) -> dict[str, Any]:
        runs = []
        for number, cell in enumerate(cells, 1):
            log.info(
                f"Run {number} of {len(cells)}: {cell.method} on {cell.task}, {cell.budget} per class, "
                f"seed {cell.seed}"
            )
            try:
                runs.append(_run_cell(cell, files[cell.task], leaked[cell.task], out / "stages"))
            except Exception as error:
                # A failed run is normally recorded and passed over. With several ranks the others may be
                # waiting for this one, and a full disk would fail every later run too.
                if isinstance(error, OSError) or (world_size() > 1 and not isinstance(error, KohateError)):
                    raise
                log.error("The run failed: %s", error, exc_info=not isinstance(error, KohateError))
                runs.append(Run(cell, {"error": str(error) or type(error).__name__}))
        return on_first_rank(lambda: _publish(workspace.draft, plan, runs))

    models = [
        name
        for cell in cells
        for name in (cell.config.mlm.model, cell.config.plm.model, cell.config.train.start_from)
    ]
    inputs = [spec, recipe_file(options), list(set(models)), *(each.sources for each in files.values())]
    return Stage("study", {}, produce, always_runs=True).run(out, overwrite, inputs)


def _leaked_test_rows(cell: Cell, files: Files) -> set[int]:
    """The few test rows that the starting model has trained on. No method is scored on them.

    A model that has read much of a task is refused, since it would make "50 labels a class" untrue.
    """
    if not (start := starting_model(cell.config)) or not files.held_out:
        return set()
    for table in (files.train, files.held_out[0]):
        if (share := start.seen(table.texts[:CHECKED_ROWS]).mean()) > SHARED_BY_CHANCE:
            raise KohateError(
                f"The method '{cell.method}' starts from {cell.config.train.start_from}, which was "
                f'trained on {share:.0%} of {table.name}. Put start_from = "none" in the spec.'
            )
    return set(np.flatnonzero(start.seen(files.held_out[0].texts[:])).tolist())


def _run_cell(cell: Cell, files: Files, leaked: set[int], stages: Path) -> Run:
    def place(stage: Stage) -> Path:
        return stages / f"{stage.name}-{digest(stage.identity)}"

    config = cell.config
    splits = replace(split(files, config), may_use_starter=config.train.start_from != NO_PRIOR)
    if not files.held_out:
        raise KohateError(f"The task '{cell.task}' has no test split. Give it a `test` file.")
    test = read_labels(files.held_out[0], config.data, splits.train.space)
    test = test.take(np.flatnonzero(~np.isin(test.rows, list(leaked))))
    weights, cache = check_run(splits, config), Stages(place)
    folder = cache.run(classifier_stage(splits, pretrain(splits, config, cache), config))

    def score() -> dict[str, Any]:
        from sklearn.metrics import average_precision_score

        answers, scored = answer(Classifier.load(folder), test.texts), ~test.space.clean_columns
        precision = average_precision_score(test.targets[:, scored], answers.probabilities[:, scored])
        return {"predicted": answers.chosen.astype(int).tolist(), "average_precision": float(precision)}

    scoring = Stage(
        "test", {"model": folder.name, "rows": digest_labelled(test)}, lambda _: on_first_rank(score)
    )
    result = scoring.run(place(scoring), overwrite=True)
    predicted = np.array(result["predicted"], dtype=bool)
    record = {
        "macro_f1": macro_f1(test.targets, predicted, multi_label=test.space.multi_label),
        "average_precision": result["average_precision"],
        "multi_label": test.space.multi_label,
        "labels": len(splits.train) + len(splits.validation),
        "seconds": sum(result["seconds"] for result in cache.results.values()),
        "megabytes": sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6,
        "model": f"stages/{folder.name}",
        "pretrained": weights,
        "hashes": splits.identity | {"corpus": splits.corpus.digest, "test rows": digest_labelled(test)},
        "rows": splits.counts | {"test rows left out, as a starting model had seen them": len(leaked)},
        "notes": list(map(Message.load, Manifest.load(folder).record["notes"])),
    }
    return Run(cell, record, test.targets, predicted)


def _publish(out: Path, spec: Spec, runs: list[Run]) -> dict[str, Any]:
    versions = {"python": platform.python_version(), **{name: version(name) for name in LIBRARIES}}
    entries = summarise(runs, spec.against or "")
    write_tables(out, spec, runs, entries, versions)
    records = [
        {"task": cell.task, "labels_per_class": cell.budget, "method": cell.method, "seed": cell.seed}
        | run.record
        | {"settings": cell.config.model_dump(mode="json")}
        for run in runs
        if (cell := run.cell)
    ]
    write_json(out / "record.json", {"spec": spec.model_dump(), "versions": versions, "runs": records})
    return {"results": entries, "failed": sum("error" in run.record for run in runs)}
