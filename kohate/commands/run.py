"""`run` and `demo`: the whole pipeline."""

from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack

from classifier.decisions.settings import REVIEW_RULES
from classifier.manifest import MANIFEST
from classifier.model import Classifier
from kohate.config import Config, Options, default_recipe, recipe_file, recipe_settings, resolve
from kohate.data.inputs import Files, Sources, is_task
from kohate.data.splits import Splits, split
from kohate.evaluation.evaluate import check_report_inputs, evaluate_model
from kohate.evaluation.traffic import evaluate_traffic
from kohate.migration import migrated
from kohate.pipeline.choice import choose
from kohate.pipeline.plan import FEWEST_POOL_ROWS, Plan, check_run
from kohate.pipeline.pretraining import Stages
from kohate.pipeline.recipe import baseline_stage, classifier_stage, pretrain
from kohate.pipeline.start import starting_model
from kohate_core.corpus import Source, Table, read_labels
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.settings import flatten, read_toml
from kohate_core.storage.bundle import bundled
from kohate_core.storage.stage import PRIVATE, Stage, Workspace, digest_path


def run(
    train: Source | None = None,
    out: str | Path | None = None,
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
        train: labelled comments: a file, a table or a task's name. With none, the starting model is
            adapted to `unlabeled`, and the report is on that traffic.
        out: the folder for the model, the report and the stages.
        unlabeled: raw comments of the same site.
        test: labelled rows to report on. Their text is kept out of training.
        validation: held-out labelled rows, in place of a share of `train`.
        background: other text, for the masked LM and the vectors only.
        model: the pretrained model that fills and classifies.
        start_from: the model to learn from first: `starter` by default, an earlier model, or `none`.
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
    if out is None:
        raise TypeError("run() needs `out`, the folder to write.")
    folder = Path(out)
    config = _with_earlier_decisions(resolve(options, flags, default_recipe()), options, folder)
    files, start = (
        Files.read(config.data, train, unlabeled, background, test, validation),
        starting_model(config),
    )
    if train is None and not (start and files.unlabeled):
        raise KohateError(
            "With no labels, `run` adapts the model that it starts from to raw comments. Give --unlabeled "
            "and no `--start-from none`, or give --train."
        )
    splits = split(files, config, start)
    if train is None and len(splits.pool) < FEWEST_POOL_ROWS:
        raise KohateError(
            f"Only {len(splits.pool)} distinct raw comments are too few to adapt to. Give more."
        )
    report, weights = (
        _Report.of(files, splits, config, test is not None or is_task(train)),
        check_run(splits, config),
    )

    def produce(workspace: Workspace) -> dict[str, Any]:
        log.info(Plan.of(splits, config).describe(splits, config))
        stages = Stages(lambda stage: folder / stage.name)
        trained = stages.run(classifier_stage(splits, pretrain(splits, config, stages), config))
        baseline = stages.run(baseline_stage(splits, config)) if len(splits.train) else None
        return on_first_rank(
            lambda: _publish(trained, baseline, folder, report, splits, stages, config, workspace.draft)
        )

    identity = config.of(*(name for name in Config.model_fields if name != "data")) | splits.identity
    identity |= {"corpus": splits.corpus.digest, "test": report.table.digest, "weights": weights}
    identity["must pass"] = config.report.must_pass and digest_path(config.report.must_pass)
    identity["start"] = start and digest_path(start.folder)
    models = [config.mlm.model, config.plm.model, start and start.folder]
    inputs = [models, recipe_file(options), files.sources, config.report.must_pass]
    return Stage("run", identity, produce).run(folder, overwrite, inputs)


class _Report(NamedTuple):
    """What a run reports on: its test rows, or else its validation rows, or else its traffic."""

    table: Table
    rows: Labelled | None
    split: str

    @classmethod
    def of(cls, files: Files, splits: Splits, config: Config, has_test: bool) -> Self:
        if has_test and files.held_out:
            table, name = files.held_out[0], "test"
            rows = read_labels(table, config.data, splits.train.space)
        elif len(splits.train) or len(splits.validation):
            table, rows, name = files.validation or files.train, splits.validation, "validation"
        else:
            return cls(files.unlabeled[0], None, "traffic")
        if not len(rows):
            raise KohateError(
                "There are no rows to report on. Give --test, or more labelled rows to validate on."
            )
        check_report_inputs(table, rows, config.report, config.data)
        return cls(table, rows, name)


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


def _publish(
    trained: Path,
    baseline: Path | None,
    out: Path,
    report: _Report,
    splits: Splits,
    stages: Stages,
    config: Config,
    draft: Path,
) -> dict[str, Any]:
    """Copy the better model into the draft, and report on it."""
    name, models, choice = "trained model", {"trained model": Classifier.load(trained)}, None
    record = models[name].record
    if baseline:
        models["linear baseline"] = Classifier.load(baseline)
        keep_trained, choice = choose(models[name], models["linear baseline"], splits, config)
        name = name if keep_trained else "linear baseline"
        log.info(choice)
    model = models.pop(name)
    model.copy_to(draft / "model")
    (draft / "settings.toml").write_text(config.as_toml(), encoding="utf-8")
    earlier = {}
    if record["priors"] and (start := starting_model(config)):
        earlier[record["priors"][0]] = start
    if (out / "model" / MANIFEST).is_file():
        earlier["previous model"] = Classifier.load(out / "model")
    if report.rows is None:
        return evaluate_traffic(
            model, report.table, draft, config.report, config.data, name=name, others=earlier
        )
    curves = {"Classifier": record["history"], "Masked LM": stages.results.get("mlm", {}).get("history")}
    context = {
        "split": report.split,
        "notes": record["notes"],
        "choice": choice,
        "data": splits.counts,
        "stages": {stage: result["seconds"] for stage, result in stages.results.items()},
        "curves": {title: history for title, history in curves.items() if history},
    }
    return evaluate_model(
        model,
        report.table,
        report.rows,
        draft,
        config.report,
        config.data,
        name=name,
        others=models,
        earlier=earlier,
        context=context,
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
