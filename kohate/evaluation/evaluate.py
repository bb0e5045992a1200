"""One evaluation, from a model and labelled rows to three files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_json

from kohate.evaluation import figures
from kohate.evaluation.breakdown import breakdown, read_columns
from kohate.evaluation.checks import run_checks
from kohate.evaluation.columns import label_column, prediction_columns
from kohate.evaluation.curves import plots
from kohate.evaluation.gates import judge_gates
from kohate.evaluation.mistakes import worst_mistakes
from kohate.evaluation.scored import Scored, in_model_order, label_order, score
from kohate.evaluation.settings import ReportSettings
from kohate.report import render_page
from kohate.report.verdict import verdict
from kohate_core.corpus import DataSettings, Table, add_columns, read_labels, read_table, write_table
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.storage.atomic import write_json, write_text

if TYPE_CHECKING:
    from classifier.model import Classifier


def evaluate_model(
    model: "Classifier",
    table: Table | None,
    test: Labelled,
    out: Path,
    settings: ReportSettings,
    data: DataSettings,
    *,
    name: str = "model",
    others: Mapping[str, "Classifier"] = {},
    context: Mapping[str, Any] = {},
) -> dict[str, Any]:
    """Write `report.html`, `predictions.csv` and `metrics.json` in `out`, and return the metrics.

    `context` describes the run behind the model. The report shows its `split`, `notes`, `choice`, `data`,
    `stages` and `curves`.
    """
    # Everything that a user can get wrong is read before the slow scoring starts.
    if len(test) == 0:
        raise KohateError("There are no labelled rows to evaluate on. Give a file that has some.")
    test = in_model_order(test, model, clean=test.space.clean or model.space.clean)
    for other_name, other in others.items():
        label_order(other.space, test.space, f"The model '{other_name}'")
    columns = read_columns(table, test, settings)
    must_pass = _read_must_pass(test, settings, data)

    scored, seed = score(model, test), settings.seed
    metrics: dict[str, Any] = {
        "name": name,
        **_identify(model, test),
        "labels": list(test.space.names),
        "multi_label": test.space.multi_label,
        "clean_label": test.space.clean,
        **figures.quality(scored, seed),
        "decisions": figures.decisions(scored, model.policy),
        "others": {
            other_name: _identify(other, test) | figures.comparison(scored, score(other, test), seed)
            for other_name, other in others.items()
        },
        "by": {column: breakdown(scored, values, seed) for column, values in columns.items()},
        "checks": run_checks(model, scored, must_pass, settings),
        "run": _plain(context),
    }
    metrics["gates"] = judge_gates(metrics, settings)
    metrics["gates_failed"] = [gate["message"] for gate in metrics["gates"] if not gate["passed"]]
    page = _render(model, scored, test, metrics, settings)

    # metrics.json marks a finished evaluation, so an old one must not stand beside newer files.
    (out / "metrics.json").unlink(missing_ok=True)
    rows = _source_rows(table, test, settings.hide_text)
    predictions = add_columns(rows, prediction_columns(model, scored.probabilities))
    write_table(out / "predictions.csv", [predictions], data)
    write_text(out / "report.html", page)
    write_json(out / "metrics.json", metrics)
    return metrics


def check_report_inputs(
    table: Table | None, test: Labelled, settings: ReportSettings, data: DataSettings
) -> None:
    """Refuse now what `evaluate_model` would refuse, so that a typo does not surface after training."""
    read_columns(table, test, settings)
    _read_must_pass(test, settings, data)


def _read_must_pass(test: Labelled, settings: ReportSettings, data: DataSettings) -> Labelled | None:
    if settings.must_pass is None:
        return None
    return read_labels(read_table(settings.must_pass, data), data, test.space)


def _identify(model: "Classifier", test: Labelled) -> dict[str, Any]:
    return {"kind": model.kind, "seen_in_training": int(model.seen(test.texts).sum())}


def _render(
    model: "Classifier", scored: Scored, test: Labelled, metrics: dict[str, Any], settings: ReportSettings
) -> str:
    curves = metrics["run"].get("curves") or {}
    history = _plain(model.record.get("history"))
    if history and history not in curves.values():
        curves = {**curves, "Classifier": history}
    return render_page(
        "evaluation.html",
        metrics=metrics,
        verdict=verdict(metrics),
        description=model.record.get("description"),
        plots=plots(scored, model.policy.settings.abuse_rate if model.policy.settings else None),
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


def _plain(value: Any) -> Any:
    """As strict JSON holds it: paths become strings, numpy numbers plain ones, and NaN null."""

    def convert(odd: Any) -> Any:
        if isinstance(odd, np.generic | np.ndarray):
            return odd.tolist()
        return dict(odd) if isinstance(odd, Mapping) else str(odd)

    return json.loads(to_json(value, inf_nan_mode="null", fallback=convert))
