"""One evaluation, from a model and labelled rows to three files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from classifier.model import Classifier
from kohate.evaluation import figures
from kohate.evaluation.checks import run_checks
from kohate.evaluation.columns import label_column, prediction_columns
from kohate.evaluation.curves import plots
from kohate.evaluation.files import plain, write_report
from kohate.evaluation.gates import judge_gates
from kohate.evaluation.groups import read_columns
from kohate.evaluation.mistakes import worst_mistakes
from kohate.evaluation.scored import Scored, in_model_order, label_order, score
from kohate.evaluation.settings import ReportSettings
from kohate.report.pages import render_page
from kohate.report.verdict import verdict
from kohate_core.corpus import DataSettings, Table, add_columns, read_labels, read_table
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled


def evaluate_model(
    model: Classifier,
    table: Table | None,
    test: Labelled,
    out: Path | None,
    settings: ReportSettings,
    data: DataSettings,
    *,
    name: str = "model",
    others: Mapping[str, Classifier] = {},
    context: Mapping[str, Any] = {},
    abuse_rate: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write `report.html`, `predictions.csv` and `metrics.json` in `out`, and return the metrics.

    With no `out`, nothing is written. `test` holds the labelled rows of `table`, and `others` are models to
    set beside this one, by name. `context` describes the run behind the model: the report shows its `split`,
    `notes`, `choice`, `data`, `stages` and `curves`. `abuse_rate` is the share of the site's comments that
    are abusive, in place of the one that the model stores. `seed` fixes the bootstrap and the checks.
    """
    # Everything that a user can get wrong is read before the slow scoring starts.
    if len(test) == 0:
        raise KohateError("There are no labelled rows to evaluate on. Give a file that has some.")
    test = in_model_order(test, model, clean=test.space.clean or model.space.clean)
    for other_name, other in others.items():
        label_order(other.space, test.space, f"The model '{other_name}'")
    columns = read_columns(table, test.rows, settings)
    must_pass = _read_must_pass(test, settings, data)

    scored = score(model, test)
    metrics: dict[str, Any] = {
        "name": name,
        "labelled": True,
        **_identify(model, test),
        "labels": list(test.space.names),
        "multi_label": test.space.multi_label,
        "clean_label": test.space.clean,
        **figures.quality(scored, seed),
        "decisions": figures.decisions(scored, model.policy, abuse_rate),
        "others": {
            other_name: _identify(other, test) | figures.comparison(scored, score(other, test), seed)
            for other_name, other in others.items()
        },
        "by": {title: figures.breakdown(scored, column, seed) for title, column in columns.items()},
        "checks": run_checks(model, scored, must_pass, settings, seed),
        "run": plain(context),
    }
    metrics["gates"] = judge_gates(metrics, settings)
    metrics["gates_failed"] = [gate["message"] for gate in metrics["gates"] if not gate["passed"]]
    if out is None:
        return dict(plain(metrics))
    page = _render(model, scored, test, metrics, settings)
    rows = _source_rows(table, test, settings.hide_text)
    predictions = add_columns(rows, prediction_columns(model, scored.probabilities))
    return write_report(out, metrics, page, {"predictions.csv": [predictions]}, data)


def check_report_inputs(
    table: Table | None, test: Labelled, settings: ReportSettings, data: DataSettings
) -> None:
    """Refuse now what `evaluate_model` would refuse, so that a typo does not surface after training."""
    read_columns(table, test.rows, settings)
    _read_must_pass(test, settings, data)


def _read_must_pass(test: Labelled, settings: ReportSettings, data: DataSettings) -> Labelled | None:
    if settings.must_pass is None:
        return None
    return read_labels(read_table(settings.must_pass, data), data, test.space)


def _identify(model: Classifier, test: Labelled) -> dict[str, Any]:
    return {"kind": model.kind, "seen_in_training": int(model.seen(test.texts).sum())}


def _render(
    model: Classifier, scored: Scored, test: Labelled, metrics: dict[str, Any], settings: ReportSettings
) -> str:
    curves = metrics["run"].get("curves") or {}
    history = plain(model.record.get("history"))
    if history and history not in curves.values():
        curves = {**curves, "Classifier": history}
    return render_page(
        "evaluation.html",
        settings.language,
        metrics=metrics,
        verdict=verdict(metrics),
        description=model.record.get("description"),
        plots=plots(scored, metrics["decisions"]["site_abuse_rate"]),
        curves=curves,
        mistakes=worst_mistakes(model, scored, test.rows, settings.hide_text),
        hide_text=settings.hide_text,
    )


def _source_rows(table: Table | None, test: Labelled, hide_text: bool) -> pa.Table:
    labels = label_column(test.targets, test.space)
    if hide_text:
        # Any input column may quote the comment, so none is kept.
        return pa.table({"source_row": test.rows, "label": labels})
    return pa.table({"text": test.texts, "label": labels}) if table is None else table.arrow.take(test.rows)
