"""The table that `suggest` hands to people: the user's own columns, and what to do with each row."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kohate_core.corpus import DataSettings, Table, add_columns
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import MissingColumnError, known_names
from kohate_core.corpus.labelling import (
    CHECK,
    DONE,
    EARLIER,
    LABEL,
    LABEL_ANY,
    LABEL_FLAGS,
    LABEL_ONE,
    TO_DO,
    label_columns,
    to_do_column,
)
from kohate_core.hangul import duplicate_key
from kohate_core.labels import Labelled

Place = tuple[int, int]
"""A table's number, and a row of that table."""


def worksheet(
    tables: Sequence[Table],
    labelled: Labelled,
    to_label: Sequence[Place],
    to_check: Mapping[Place, str],
    settings: DataSettings,
) -> pa.Table:
    """The rows that have a task, and then the first table's other rows, in a form that `--train` reads.

    Args:
        tables: the labelled file, and then the files of raw comments.
        labelled: the first table's rows that have a label.
        to_label: the rows to label, in the order to show.
        to_check: the rows whose labels look wrong, each with the label that it may deserve.
        settings: how the first table was read.
    """
    train, labels = _own_columns(tables[0], labelled, settings)
    space = labelled.space
    request = (LABEL_ANY if space.multi_label else LABEL_ONE) + ", ".join(space.names)
    tasks = dict.fromkeys(to_label, LABEL_FLAGS + ", ".join(labels) if len(labels) > 1 else request)
    tasks |= {place: CHECK + guess for place, guess in to_check.items()}
    places = [*tasks, *((0, row) for row in range(len(train)) if (0, row) not in tasks)]
    order = sorted(range(len(places)), key=places.__getitem__)
    reserved = (known_names(settings) | set(map(duplicate_key, space.names))).difference(
        map(duplicate_key, train.column_names)
    ) | set(map(duplicate_key, labels))
    parts = [train]
    for number, group in groupby(sorted(place for place in tasks if place[0]), key=lambda place: place[0]):
        # Arrow's own `take` may first join all of a large file's chunks in memory.
        rows = pa.concat_tables([tables[number].arrow.slice(row, 1) for _, row in group])
        parts.append(_renamed(rows, tables[number].text_column, tables[0].text_column, reserved))
    rows = _stacked(parts).take(np.argsort(order))
    for row in labelled.rows[labelled.is_suggested].tolist():
        tasks[0, row] = tasks.get((0, row), DONE) + EARLIER
    return add_columns(rows, {TO_DO: pa.array([tasks.get(place, "") for place in places], pa.string())})


def _own_columns(table: Table, labelled: Labelled, settings: DataSettings) -> tuple[pa.Table, list[str]]:
    """The labelled file, ready for blank rows to join it, and the names of its label columns."""
    rows = table.arrow
    if earlier := to_do_column(table):
        cells = column_text(rows[earlier]).to_pylist()
        if all(cell.startswith((*LABEL, CHECK, DONE + EARLIER)) for cell in cells if cell):
            rows = rows.drop_columns(earlier)
    try:
        labels = label_columns(table, settings, labelled.space)
    except MissingColumnError:
        return rows.append_column("label", pa.nulls(len(rows), pa.string())), ["label"]
    if len(labels) > 1:
        # In 0/1 columns with no zeros a blank row is harmless. Zeros tell labelled rows from new ones.
        is_labelled = pa.array(np.isin(np.arange(len(rows)), labelled.rows))
        for name in labels:
            cells = column_text(rows[name])
            if pc.any(unmarked := pc.and_(is_labelled, pc.equal(cells, ""))).as_py():
                rows = rows.set_column(rows.column_names.index(name), name, pc.if_else(unmarked, "0", cells))
    return rows, labels


def _renamed(rows: pa.Table, text_column: str, new_text_column: str, reserved: set[str]) -> pa.Table:
    """Raw rows with their comments under the labelled file's name, and no column that could pass for it.

    Nor may one pass for a label. Such a column stays, as `input_NAME`.
    """
    names: list[str] = []
    for name in rows.column_names:
        if name == text_column:
            name = new_text_column
        elif duplicate_key(name) in reserved or name == new_text_column:
            while name in rows.column_names or name in names:
                name = f"input_{name}"
        names.append(name)
    return rows.rename_columns(names)


def _stacked(parts: list[pa.Table]) -> pa.Table:
    """Every column of every part. One whose type differs between the parts becomes text."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part.column_names):
        present = {index: part[name] for index, part in enumerate(parts) if name in part.column_names}
        if len({column.type for column in present.values()}) > 1:
            present = {
                index: pa.table({name: column_text(column)})[name] for index, column in present.items()
            }
        kind = next(iter(present.values())).type
        pieces = (
            present[i].chunks if i in present else [pa.nulls(len(part), kind)] for i, part in enumerate(parts)
        )
        columns[name] = pa.chunked_array([chunk for piece in pieces for chunk in piece], kind)
    return pa.table(columns)
