"""`evaluate`: a report on a model, from labelled rows or from raw traffic."""

from pathlib import Path
from typing import Any, Unpack

from classifier.model import Classifier
from kohate.config import Config, Options, resolve
from kohate.data.inputs import is_labelled, one_table
from kohate_core.corpus import Source, Table, read_labels
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log
from kohate_core.runtime.ranks import on_first_rank
from kohate_core.storage.digests import digest_path
from kohate_core.storage.stage import Stage


def evaluate(
    model: str | Path | Classifier,
    source: Source,
    out: str | Path | None = None,
    *,
    against: str | Path | Classifier | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Report on a model, and return the metrics.

    `model` is a loaded model, a model folder or `starter`, and `against` a second one to set beside it.
    A `source` with labels gives scores and the pre-launch checks. One with none gives the review load, and
    the words that are newly frequent. `out` is the report's folder: without it, nothing is written.
    `overwrite` replaces an earlier report there. `options` are those that every command takes: see `Options`.
    """
    config = resolve(options, uses=("data", "report", "seed", "decisions.abuse_rate"))
    models = {_name(model, "model"): Classifier.open(model)}
    if against is not None:
        name = _name(against, "other model")
        models[f"{name} (2)" if name in models else name] = Classifier.open(against)
    table = one_table(source, config.data, "test")
    if not len(table):
        raise KohateError(f"{table.name} has no rows of comments. Check the step that wrote it.")

    def report(folder: Path | None) -> dict[str, Any]:
        return on_first_rank(lambda: _report(models, table, folder, config))

    if out is None:
        return report(None)
    must_pass = config.report.must_pass
    identity = config.of("report", "data", "seed") | {
        "abuse rate": config.decisions.abuse_rate,
        "rows": table.digest,
        # A loaded model's thresholds may no longer be those of its folder.
        "models": [(digest_path(each.folder), each.policy.model_dump()) for each in models.values()],
        "must pass": must_pass and digest_path(must_pass),
    }
    inputs = [source, must_pass, options.get("recipe"), *(each.folder for each in models.values())]
    return Stage("evaluate", identity, lambda workspace: report(workspace.draft)).run(
        Path(out), overwrite, inputs
    )


def _name(model: str | Path | Classifier, unnamed: str) -> str:
    return unnamed if isinstance(model, Classifier) else str(model)


def _report(models: dict[str, Classifier], table: Table, out: Path | None, config: Config) -> dict[str, Any]:
    from kohate.evaluation.evaluate import evaluate_model
    from kohate.evaluation.traffic import evaluate_traffic

    (name, model), *others = models.items()
    shared: dict[str, Any] = {"name": name, "others": dict(others), "seed": config.seed}
    abuse_rate = config.decisions.abuse_rate
    if not is_labelled(table, config.data, model.space):
        if abuse_rate is not None:
            raise KohateError(f"decisions.abuse_rate reweights labelled rows, and {table.name} has none.")
        log.info("%s has no labels, so this reports on traffic. If it has, use --label-column.", table.name)
        return evaluate_traffic(model, table, out, config.report, config.data, **shared)

    rows = read_labels(table, config.data, model.space)
    if unlabeled := len(table) - len(rows):
        log.warning("%d of the %d rows have no label, and are not scored.", unlabeled, len(table))
    context = {
        "split": "test",
        "data": {"rows read": len(table), "rows with no label, not scored": unlabeled},
    }
    shared |= {"earlier": dict(others), "context": context, "abuse_rate": abuse_rate}
    return evaluate_model(model, table, rows, out, config.report, config.data, **shared)
