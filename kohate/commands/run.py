"""`run` and `demo`: the whole pipeline."""

from pathlib import Path
from typing import Any, Unpack

from classifier.model import Classifier
from kohate.config import Config, Options, default_recipe, resolve
from kohate.data.inputs import Files, Sources, Splits, is_task, split
from kohate.evaluation import check_report_inputs, evaluate_model
from kohate.pipeline.estimate import describe_plan, estimate
from kohate.pipeline.plan import Pipeline, Plan, choose
from kohate.pipeline.preflight import check_models
from kohate_core.corpus import Source, Table, read_labels
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import Stage, Workspace, digest_path


def run(
    train: Source,
    out: str | Path,
    *,
    unlabeled: Sources = None,
    test: Source | None = None,
    validation: Source | None = None,
    background: Sources = None,
    model: str | Path | None = None,
    labels_per_class: int | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Train a filter from labelled and unlabeled comments. Returns the metrics of its report."""
    flags = {"mlm.model": model, "plm.model": model, "train.labels_per_class": labels_per_class}
    config, out = resolve(options, flags, default_recipe()), Path(out)
    files = Files.read(config.data, train, unlabeled, background, test, validation)
    splits = split(files, config)
    scored = test is not None or (is_task(train) and train != "mr")
    test_table = files.held_out[0] if scored and files.held_out else None
    rows = read_labels(test_table, config.data, splits.train.space) if test_table else splits.validation
    if not len(rows):
        raise KohateError(
            "There are no rows to report on. Give --test, or more labelled rows to validate on."
        )
    plan = Plan.of(splits, config)
    weights = check_models(plan, config)
    table = test_table or files.validation or files.train
    check_report_inputs(table, rows, config.report, config.data)

    def produce(space: Workspace) -> dict[str, Any]:
        log.info(describe_plan(estimate(splits, config, plan)))
        pipeline = Pipeline(splits, config, lambda stage: out / stage.name)
        trained, baseline = pipeline.train(), pipeline.baseline()
        split_name = "test" if test_table else "validation"
        return on_first_rank(
            lambda: _hand_over(pipeline, trained, baseline, table, rows, split_name, space.draft)
        )

    identity = config.of(*(name for name in Config.model_fields if name != "data")) | splits.identity
    identity |= {"corpus": files.corpus.digest, "test": table.digest, "weights": weights}
    identity["must pass"] = config.report.must_pass and digest_path(config.report.must_pass)
    return Stage("run", identity, produce).run(
        out, overwrite, [config.mlm.model, config.plm.model, train, unlabeled, background, test, validation]
    )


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
    model = models.pop(name)
    model.copy_to(draft / "model")
    (draft / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    context = {
        "split": split_name,
        "notes": splits.notes + pipeline.notes,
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
    """Run the pipeline offline on the bundled, model-written sample. Its scores say nothing of real text."""
    sample = bundled("sample")
    options["recipe"] = options.get("recipe") or "demo"
    unlabeled, test = sample / "unlabeled.txt", sample / "test.csv"
    return run(sample / "labelled.csv", out, unlabeled=unlabeled, test=test, overwrite=overwrite, **options)
