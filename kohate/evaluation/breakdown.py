"""Results for each value of a column, such as the board or the month."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from classifier import metrics
from kohate.evaluation.figures import flag_rates
from kohate.evaluation.scored import Scored
from kohate.evaluation.settings import ReportSettings
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.labels import Labelled

if TYPE_CHECKING:
    from kohate_core.corpus import Table

MOST_VALUES = 20


def read_columns(table: "Table | None", test: Labelled, settings: ReportSettings) -> dict[str, list[str]]:
    """Each test row's value in each column of `report.by`."""
    columns = {}
    for name in settings.by:
        if table is None:
            raise KohateError(f"report.by={name} needs a test file with that column. Give one, or unset it.")
        if name not in table.arrow.column_names:
            hint = nearest_hint(name, table.arrow.column_names)
            raise KohateError(f"report.by names '{name}', which is not a column of the test file. {hint}")
        cells = table.arrow.column(name).take(test.rows).to_pylist()
        if settings.hide_text and name == table.text_column:
            raise KohateError(f"report.by={name} would show the text that report.hide_text hides. Unset one.")
        columns[name] = [("" if cell is None else str(cell).strip()) or "(empty)" for cell in cells]
    return columns


def breakdown(scored: Scored, values: list[str], seed: int) -> list[dict[str, Any]]:
    """One entry for each of the commonest values, and one for all the rest."""
    rows_of = defaultdict(list)
    for row, value in enumerate(values):
        rows_of[value].append(row)
    groups = sorted(rows_of.items(), key=lambda group: (-len(group[1]), group[0]))
    if len(groups) > MOST_VALUES + 1:
        rest = groups[MOST_VALUES:]
        pooled = [row for _, rows in rest for row in rows]
        groups[MOST_VALUES:] = [(f"({len(rest):,} other values)", pooled)]
    return [{"value": value} | _figures(scored, np.array(rows), seed) for value, rows in groups]


def _figures(scored: Scored, rows: np.ndarray, seed: int) -> dict[str, Any]:
    truth, predicted, multi_label = scored.truth[rows], scored.predicted[rows], scored.space.multi_label
    interval, _ = metrics.f1_intervals(truth, predicted, seed, multi_label=multi_label)
    return {
        "n": len(rows),
        "macro_f1": metrics.macro_f1(truth, predicted, multi_label=multi_label),
        "macro_f1_interval": [interval.low, interval.high],
        "accuracy": metrics.accuracy(truth, predicted),
    } | flag_rates(truth, predicted, scored)
