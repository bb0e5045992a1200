"""Rows grouped by a column, such as the board. A column of timestamps groups them by day."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from kohate.evaluation.settings import ReportSettings
from kohate_core.corpus import Table
from kohate_core.corpus.cells import column_text
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.messages import _

MOST_VALUES = 20
MOST_DAYS = 62
DATED_SHARE = 0.9
"""A column holds timestamps if this share of its filled cells does."""
KOREAN_TIME = timezone(timedelta(hours=9))
_DATE = re.compile(r"(\d{4})[-./년] ?(\d\d?)[-./월] ?(\d\d?)(?!\d)")
# Digits alone may as well be an id, so they count as a time only in a column that is named like one.
_TIME_NAME = re.compile(
    r"time|date|day|created|_at$|^ts$|dt$|일시|일자|날짜|시각|시간|작성일|등록일", re.IGNORECASE
)
_COMPACT_DATE = re.compile(r"(20\d\d)(\d\d)(\d\d)(?:\d{4}|\d{6})?$")
_UNIX_TIME = re.compile(r"(1\d{9})(?:\d{3}|\.\d+)?$")


class Column(NamedTuple):
    values: list[str]
    """For each row its cell, or its day as `2025-03-01`. Empty where it has none."""
    dated: bool

    def groups(self) -> list[tuple[str, np.ndarray]]:
        """The rows of each value: the latest days in order, or the commonest values. The rest are pooled."""
        rows_of = defaultdict(list)
        for row, value in enumerate(self.values):
            rows_of[value].append(row)
        if self.dated:
            groups, most = sorted(rows_of.items(), reverse=True), MOST_DAYS
        else:
            groups, most = sorted(rows_of.items(), key=lambda group: (-len(group[1]), group[0])), MOST_VALUES
        if len(rest := groups[most:]) > 1:
            pooled = [row for _value, rows in rest for row in rows]
            groups[most:] = [(_("({count:,} other values)", count=len(rest)), pooled)]
        in_order = reversed(groups) if self.dated else groups
        return [(value or _("(empty)"), np.array(rows)) for value, rows in in_order]


def read_columns(table: Table | None, rows: np.ndarray, settings: ReportSettings) -> dict[str, Column]:
    """Each column of `report.by`, for these rows of the table."""
    columns = {}
    for name in settings.by:
        if table is None:
            raise KohateError(f"report.by={name} needs a test file with that column. Give one, or unset it.")
        if name not in table.columns:
            hint = nearest_hint(name, table.columns)
            raise KohateError(f"report.by names '{name}', which is not a column of the test file. {hint}")
        if settings.hide_text and name == table.text_column:
            raise KohateError(f"report.by={name} would show the text that report.hide_text hides. Unset one.")
        columns[name] = read_column(table, name, rows)
    return columns


def read_column(table: Table, name: str, rows: np.ndarray) -> Column:
    # Arrow's `take` may join a whole column in memory, so the wanted rows are filtered out first.
    distinct, order = np.unique(rows, return_inverse=True)
    wanted = np.zeros(len(table), dtype=bool)
    wanted[distinct] = True
    cells = [cell.strip() for cell in column_text(table.arrow[name].filter(wanted).take(order)).to_pylist()]
    days = [_day(cell, bool(_TIME_NAME.search(name))) for cell in cells]
    dated = _filled(days) >= max(1, DATED_SHARE * _filled(cells))
    return Column(days if dated else cells, dated)


def _filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")


def _day(cell: str, named_like_a_time: bool) -> str:
    if found := _DATE.match(cell) or (named_like_a_time and _COMPACT_DATE.match(cell)):
        try:
            return date(*map(int, found.groups())).isoformat()
        except ValueError:
            return ""
    if named_like_a_time and (found := _UNIX_TIME.match(cell)):
        return datetime.fromtimestamp(int(found[1]), KOREAN_TIME).date().isoformat()
    return ""
