"""A table's label columns as a matrix of targets."""

from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from kohate_core.corpus import limits, spelling
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import LABEL_NAMES, MissingColumnError, find_column, listing
from kohate_core.corpus.settings import DataSettings
from kohate_core.corpus.spelling import label_key
from kohate_core.corpus.table import Table
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.runtime.progress import log

RowLabels = list[tuple[str, ...] | None]
"""For each row its labels as spelled, or None where it is unlabeled."""


def has_labels(table: Table, settings: DataSettings) -> bool:
    try:
        columns = label_columns(table, settings, None)
    except MissingColumnError as error:
        if settings.label_column:
            log.warning(f"Reading no labels. {error}")
        return False
    return any(any(_cells(table, column, settings, None)) for column in columns)


def read_labels(table: Table, settings: DataSettings, space: LabelSpace | None = None) -> Labelled:
    """The rows that have a label, in order. With `space`, labels are mapped onto it."""
    columns = label_columns(table, settings, space)
    if len(columns) > 1:
        labels, found = _from_flags(table, columns, settings), LabelSpace(tuple(columns), multi_label=True)
    else:
        labels, found = _from_names(table, columns[0], settings, space)
    rows = [row for row, names in enumerate(labels) if names is not None]
    if not rows:
        raise KohateError(
            f"{table.name} has no labels in {listing(columns)}. Fill them in, or use --label-column."
        )
    if space is None:
        space = replace(found, clean=spelling.usual_clean_label(found.names, found.multi_label))
    space = _with_clean_label(space, settings)
    texts = [text for text, names in zip(table.texts, labels, strict=True) if names is not None]
    return Labelled(texts, _targets(labels, space, table.name)[rows], space, np.array(rows, dtype=np.int64))


def label_columns(table: Table, settings: DataSettings, space: LabelSpace | None) -> list[str]:
    def find(*ranks: tuple[str, ...]) -> str | None:
        return find_column(table.columns, ranks, table.name, "--label-column")

    if asked := settings.label_column:
        # The commas may belong to the name of one column.
        if whole := find((",".join(asked),)):
            columns = [whole]
        elif missing := [name for name in asked if not find((name,))]:
            raise MissingColumnError(
                f"{table.name} has no column {listing(missing)}. Its columns are {listing(table.columns)}. "
                "Name the labels' column with --label-column NAME."
            )
        else:
            columns = [find((name,)) or name for name in asked]
        if table.text_column in columns:
            raise KohateError(
                f"'{table.text_column}' holds the comments. Give --label-column another column."
            )
        return columns
    if space and space.multi_label and all(flags := [find((name,)) or "" for name in space.names]):
        return flags
    if usual := find(*LABEL_NAMES):
        return [usual]
    raise MissingColumnError(
        f"{table.name} has no column 'label' or '라벨'. Its columns are {listing(table.columns)}. "
        "Name the labels' column with --label-column NAME, or several 0/1 columns with --label-column A,B."
    )


def _cells(table: Table, column: str, settings: DataSettings, space: LabelSpace | None) -> list[str]:
    """A column's tidied cells, with the usual spellings of "no label" emptied."""
    meant = map(label_key, filter(None, [settings.clean_label, *(space.names if space else ())]))
    no_label = spelling.NO_LABEL.difference(meant)
    cells = column_text(table.arrow[column]).to_pylist()
    tidied = {cell: "" if label_key(cell) in no_label else spelling.tidy(cell) for cell in set(cells)}
    if emptied := sorted(cell for cell, label in tidied.items() if spelling.tidy(cell) and not label):
        log.warning(f"{table.name}: {listing(emptied)} in the column '{column}' is read as no label.")
    return [tidied[cell] for cell in cells]


def _from_flags(table: Table, columns: list[str], settings: DataSettings) -> RowLabels:
    """People often mark only the ones, so a blank beside a filled cell is 0."""
    cells = [_cells(table, column, settings, None) for column in columns]
    for column, values in zip(columns, cells, strict=True):
        if odd := [value for value in dict.fromkeys(values) if value.casefold() not in spelling.FLAGS]:
            raise KohateError(
                f"{table.name}, row {values.index(odd[0]) + 1}: '{column}' is {odd[0][:60]!r}. Several label "
                "columns must each hold 0 or 1. Mend the cell, or give --label-column one column of names."
            )

    @cache
    def marked(row: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name, cell in zip(columns, row, strict=True) if spelling.FLAGS[cell.casefold()])

    return [marked(row) if any(row) else None for row in zip(*cells, strict=True)]


def _from_names(
    table: Table, column: str, settings: DataSettings, space: LabelSpace | None
) -> tuple[RowLabels, LabelSpace]:
    cells = _cells(table, column, settings, space)
    counts = Counter(filter(None, cells))
    multi_label = space.multi_label if space else settings.multi_label
    if multi_label is None:
        multi_label = spelling.are_lists(counts)
        if not multi_label and (joined := [cell for cell in counts if len(spelling.split_list(cell)) > 1]):
            log.warning(
                f"{table.name}: {listing(joined, 1)} is read as one class. "
                "If it is a list of labels, pass --set data.multi_label=true."
            )
    whole = set(map(label_key, space.names if space else ()))

    def parse(cell: str) -> list[str]:
        if label_key(cell) in whole:
            return [cell]
        if multi_label:
            return spelling.split_list(cell)
        return [cell] if (items := spelling.bracketed_list(cell)) is None else items

    parsed = {cell: tuple(parse(cell)) for cell in counts}
    spellings = Counter[str]()
    for cell, names in parsed.items():
        spellings.update(dict.fromkeys(names, counts[cell]))
    found = spelling.choose_names(spellings)
    if len(found) > limits.CLASSES:
        raise KohateError(
            f"{table.name} has {len(found):,} different labels in '{column}' ({listing(found, 3)}), and the "
            f"limit is {limits.CLASSES:,}. Name the column of classes with --label-column NAME."
        )
    return [parsed.get(cell) for cell in cells], LabelSpace(found, multi_label)


def _with_clean_label(space: LabelSpace, settings: DataSettings) -> LabelSpace:
    if (asked := settings.clean_label) is None:
        return space
    for name in space.names:
        if label_key(name) == label_key(asked):
            return replace(space, clean=name)
    raise KohateError(
        f"data.clean_label is '{asked}', which is not a label. {nearest_hint(asked, space.names)}"
    )


def _targets(labels: RowLabels, space: LabelSpace, source: str) -> np.ndarray:
    positions = {label_key(name): position for position, name in enumerate(space.names)}
    kinds = {names: index for index, names in enumerate(dict.fromkeys(labels))}
    patterns = np.zeros((len(kinds), len(space.names)), dtype=bool)
    for names, index in kinds.items():
        for name in names or ():
            if label_key(name) not in positions:
                raise KohateError(
                    f"{source}, row {labels.index(names) + 1}: the label '{name}' was not seen in training, "
                    f"where the labels are {listing(space.names)}. Relabel or remove the rows that have it."
                )
            patterns[index, positions[label_key(name)]] = True
        if names is not None and not space.multi_label and patterns[index].sum() != 1:
            raise KohateError(
                f"{source}, row {labels.index(names) + 1} has the labels {list(names)}, but this task takes "
                "exactly one a row. Mend the row, or train with --set data.multi_label=true."
            )
    return patterns[[kinds[names] for names in labels]]
