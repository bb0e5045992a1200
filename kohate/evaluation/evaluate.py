"""One evaluation, from a model and labelled rows to three files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from classifier.model import Classifier
from kohate.evaluation import figures
from kohate.evaluation.checks import judge_gates, run_checks
from kohate.evaluation.comparison import against_earlier
from kohate.evaluation.figures import plots
from kohate.evaluation.files import label_column, plain, prediction_columns, write_report
from kohate.evaluation.groups import read_columns
from kohate.evaluation.mistakes import worst_mistakes
from kohate.evaluation.scored import Scored, answers_on, category_figures, in_model_order, label_order, score
from kohate.evaluation.settings import ReportSettings
from kohate.report.pages import render_page
from kohate.report.verdict import earlier_findings, verdict
from kohate_core.corpus import DataSettings, Table, add_columns, read_labels, read_table
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.messages import Message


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
    earlier: Mapping[str, Classifier] = {},
    context: Mapping[str, Any] = {},
    abuse_rate: float | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Write `report.html`, `predictions.csv` and `metrics.json` in `out`, and return the metrics.

    Args:
        test: the labelled rows of `table`.
        out: the folder to write. With None, nothing is written.
        others: models with the same labels, by name, whose scores are set beside this one's.
        earlier: models that the user already has, by name and with any labels. The verdict compares this one
            with each, at the same review load.
        context: the run behind the model: its `split`, `notes`, `choice`, `data`, `stages` and `curves`.
        abuse_rate: the share of the site's comments that are abusive, in place of the one that is stored.
        seed: fixes the bootstrap and the checks.
    """
    # Everything that a user can get wrong is read before the slow scoring starts.
    if len(test) == 0:
        raise KohateError("There are no labelled rows to evaluate on. Give a file that has some.")
    test = in_model_order(test, model, clean=test.space.clean or model.space.clean)
    filters = {title: each for title, each in earlier.items() if each.space.clean and test.space.clean}
    # With no harmless label there is no review load, and only the labels can be compared.
    others = {
        title: each
        for title, each in earlier.items()
        if title not in filters and each.space.names == test.space.names
        if each.space.multi_label == test.space.multi_label
    } | dict(others)
    for other_name, other in others.items():
        label_order(other.space, test.space, f"The model '{other_name}'")
    columns = read_columns(table, test.rows, settings)
    must_pass = _read_must_pass(test, settings, data)

    scored = score(model, test)
    answers = {title: answers_on(each, test.texts, test.space) for title, each in (others | filters).items()}
    subsets = {"flagged": scored.flagged, "abusive": scored.truth[:, ~test.space.clean_columns].any(axis=1)}
    metrics: dict[str, Any] = {
        "name": name,
        "labelled": True,
        **_identify(model, test),
        "labels": list(test.space.names),
        "multi_label": test.space.multi_label,
        "clean_label": test.space.clean,
        **figures.quality(scored, seed),
        "decisions": figures.decisions(scored, model.policy, abuse_rate),
        **category_figures(scored.categories, **subsets),
        "others": {
            title: _identify(other, test)
            | figures.comparison(scored, score(other, test, answers[title]), seed)
            for title, other in others.items()
        },
        "earlier": {
            title: against_earlier(scored, model, each, answers[title], seed)
            for title, each in filters.items()
        },
        "by": {title: figures.breakdown(scored, column, seed) for title, column in columns.items()},
        "checks": run_checks(model, scored, must_pass, settings, seed),
        "run": {
            key: [*map(Message.load, value)] if key == "notes" else value for key, value in context.items()
        },
    }
    metrics["comparison"] = [finding.text for finding in earlier_findings(metrics["earlier"])]
    metrics["gates"] = judge_gates(metrics, settings)
    metrics["gates_failed"] = [gate["message"] for gate in metrics["gates"] if not gate["passed"]]
    if out is None:
        return dict(plain(metrics))
    page = _render(model, scored, test, metrics, settings)
    rows = _source_rows(table, test, settings.hide_text)
    predictions = add_columns(rows, prediction_columns(scored))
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
    curves = plain(metrics["run"].get("curves")) or {}
    history = plain(model.record.get("history"))
    if history and history not in curves.values():
        curves = {**curves, "Classifier": history}
    return render_page(
        "evaluation.html",
        settings.language,
        metrics=metrics,
        run=metrics["run"],
        policy=model.policy,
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
