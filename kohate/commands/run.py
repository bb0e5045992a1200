"""`run` and `demo`: the whole pipeline."""

from pathlib import Path
from typing import Any, Unpack

from classifier.decisions.settings import REVIEW_RULES
from classifier.model import Classifier
from kohate.config import (
    Config,
    Options,
    default_recipe,
    migrated_identity,
    recipe_file,
    recipe_settings,
    resolve,
)
from kohate.data.inputs import Files, Sources, is_task
from kohate.data.splits import Splits, split
from kohate.evaluation.evaluate import check_report_inputs, evaluate_model
from kohate.migration import migrated
from kohate.pipeline.choice import choose
from kohate.pipeline.estimate import describe_plan, estimate, within_budget
from kohate.pipeline.materials import prior_model
from kohate.pipeline.plan import Pipeline, Plan
from kohate.pipeline.preflight import check_run
from kohate_core.corpus import Source, Table, read_labels
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.settings import flatten, read_toml
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import PRIVATE, Stage, Workspace, digest_path


def run(
    train: Source,
    out: str | Path,
    *,
    unlabeled: Sources = None,
    test: Source | None = None,
    validation: Source | None = None,
    background: Sources = None,
    model: str | Path | None = None,
    start_from: str | Path | Classifier | None = None,
    labels_per_class: int | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Train a filter from labelled and unlabeled comments. Returns the metrics of its report.

    Args:
        train: labelled comments: a file, a table or a task's name.
        out: the folder for the model, the report and the stages.
        unlabeled: raw comments of the same site.
        test: labelled rows to report on. Their text is kept out of training.
        validation: held-out labelled rows, in place of a share of `train`.
        background: other text, for the masked LM and the vectors only.
        model: the pretrained model that fills and classifies.
        start_from: the teacher's prior: `starter` by default, an earlier model, or `none`.
        labels_per_class: keep only this many labels of each class.
        overwrite: replace an earlier run in `out`. Stages that the change does not touch are kept.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    flags = {
        "mlm.model": model,
        "plm.model": model,
        "train.start_from": getattr(start_from, "folder", start_from),
        "train.labels_per_class": labels_per_class,
    }
    out = Path(out)
    config = _with_earlier_decisions(resolve(options, flags, default_recipe()), options, out)
    files = Files.read(config.data, train, unlabeled, background, test, validation)
    prior = prior_model(config)
    splits = split(files, config, prior.seen if prior else None)
    scored = test is not None or (is_task(train) and train != "mr")
    test_table = files.held_out[0] if scored and files.held_out else None
    rows = (
        splits.validation if test_table is None else read_labels(test_table, config.data, splits.train.space)
    )
    if not len(rows):
        raise KohateError(
            "There are no rows to report on. Give --test, or more labelled rows to validate on."
        )
    plan = Plan.of(splits, config)
    weights = check_run(splits, plan, config)
    table = (files.validation or files.train) if test_table is None else test_table
    check_report_inputs(table, rows, config.report, config.data)

    def produce(space: Workspace) -> dict[str, Any]:
        fitted = within_budget(splits, config)
        log.info(describe_plan(estimate(splits, fitted, plan)))
        pipeline = Pipeline(splits, fitted, lambda stage: out / stage.name)
        trained, baseline = pipeline.train(), pipeline.baseline()
        split_name = "validation" if test_table is None else "test"
        return on_first_rank(
            lambda: _hand_over(pipeline, trained, baseline, table, rows, split_name, space.draft)
        )

    identity = config.of(*(name for name in Config.model_fields if name != "data")) | splits.identity
    identity |= {"corpus": splits.corpus.digest, "test": table.digest, "weights": weights}
    identity["must pass"] = config.report.must_pass and digest_path(config.report.must_pass)
    identity["prior"] = prior and digest_path(prior.folder)
    models = [config.mlm.model, config.plm.model, prior and prior.folder]
    inputs = [models, recipe_file(options), files.sources, config.report.must_pass]
    return Stage("run", identity, produce, migrated_identity).run(out, overwrite, inputs)


def _with_earlier_decisions(config: Config, options: Options, out: Path) -> Config:
    """A site's review budget and abuse rate outlast a retraining, unless they are given anew."""
    if not (out / "settings.toml").is_file() or not (out / PRIVATE).is_dir():
        return config
    asked = {
        *flatten(options.get("settings") or {}),
        *recipe_settings(options.get("recipe") or default_recipe()),
    }
    if asked & (rules := {f"decisions.{name}" for name in REVIEW_RULES}):
        asked |= rules
    stored = migrated(flatten(read_toml(out / "settings.toml")))
    kept = config.updated({k: v for k, v in stored.items() if k.startswith("decisions.") and k not in asked})
    if names := kept.decisions.changes_from(config.decisions):
        log.info("Keeping from the last run: %s.", ", ".join(f"decisions.{name}" for name in names))
    return kept


def _hand_over(
    pipeline: Pipeline,
    trained: Path,
    baseline: Path,
    table: Table,
    rows: Labelled,
    split_name: str,
    draft: Path,
) -> dict[str, Any]:
    splits: Splits = pipeline.splits
    config = pipeline.config
    models = {"trained model": Classifier.load(trained), "linear baseline": Classifier.load(baseline)}
    keep_trained, choice = choose(models["trained model"], models["linear baseline"], splits, config)
    log.info(choice)
    name = "trained model" if keep_trained else "linear baseline"
    curves = {
        "Classifier": models["trained model"].record.get("history"),
        "Masked LM": pipeline.results.get("mlm", {}).get("history"),
    }
    notes = models["trained model"].record["notes"]
    model = models.pop(name)
    model.copy_to(draft / "model")
    (draft / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    context = {
        "split": split_name,
        "notes": notes + pipeline.notes,
        "choice": choice,
        "data": splits.counts,
        "stages": {stage: result["seconds"] for stage, result in pipeline.results.items()},
        "curves": {title: history for title, history in curves.items() if history},
    }
    return evaluate_model(
        model, table, rows, draft, config.report, config.data, name=name, others=models, context=context
    )


def demo(
    out: str | Path = "kohate-demo", *, overwrite: bool = False, **options: Unpack[Options]
) -> dict[str, Any]:
    """Run the pipeline offline on the bundled, model-written sample. Its scores say nothing of real text.

    Args:
        out: the folder for the model and its report.
        overwrite: replace an earlier demo in `out`.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    sample = bundled("sample")
    options["recipe"] = options.get("recipe") or "demo"
    unlabeled, test = sample / "unlabeled.txt", sample / "test.csv"
    return run(sample / "labelled.csv", out, unlabeled=unlabeled, test=test, overwrite=overwrite, **options)
