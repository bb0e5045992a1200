"""A table's label columns as a matrix of targets."""

from dataclasses import replace

import numpy as np

from kohate_core.corpus import limits, spelling
from kohate_core.corpus.columns import LABEL_NAMES, MissingColumnError, find_column, listing
from kohate_core.corpus.label_cells import RowLabels, clean_among, from_flags, from_names, tidied_cells
from kohate_core.corpus.settings import DataSettings
from kohate_core.corpus.spelling import label_key
from kohate_core.corpus.table import Table
from kohate_core.corpus.to_do import suggested_rows
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.runtime.progress import log

ADDED_CLEAN_LABEL = "clean"


def has_labels(table: Table, settings: DataSettings) -> bool:
    try:
        columns = label_columns(table, settings, None)
    except MissingColumnError as error:
        if settings.label_column:
            log.warning(f"Reading no labels. {error}")
        return False
    return any(set(tidied_cells(table, column, settings, None)) - {"", "[]"} for column in columns)


def read_labels(
    table: Table, settings: DataSettings, space: LabelSpace | None = None, rename: bool = True
) -> Labelled:
    """The rows that have a label, in order. With `space`, labels are mapped onto it.

    With `rename`, two labels of which one is harmless stand for two such labels of `space`.
    A multi-label file with no name for its harmless rows gets the label `clean` for them.
    """
    columns = label_columns(table, settings, space)
    if len(columns) > 1:
        labels = from_flags(table, columns, settings, space)
        found = LabelSpace(tuple(columns), multi_label=True)
    else:
        labels, found = from_names(table, columns[0], settings, space)
    if space and rename and (renamed := _in_the_models_words(found, space)):
        log.info(f"{table.name}: reading {', '.join(f'{own} as {name}' for own, name in renamed.items())}.")
        labels = [names and tuple(renamed[name] for name in names) for names in labels]
    rows = []
    if found.names or (space and () in labels):
        space = _with_clean_label(space or _new_space(found, labels, settings, table.name), settings)
        labels = _with_empty_rows_settled(
            labels, space, clean_among(found.names, settings, space), table.name
        )
        rows = [row for row, names in enumerate(labels) if names is not None]
    if not space or not rows:
        raise KohateError(
            f"{table.name} has no labels in {listing(columns)}. Fill them in, or use --label-column."
        )
    texts = [text for text, names in zip(table.texts, labels, strict=True) if names is not None]
    targets = _targets(labels, space, table.name)[rows]
    return Labelled(texts, targets, space, np.array(rows, dtype=np.int64), suggested_rows(table))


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
    if space and space.multi_label:
        # Harmless rows need no column of their own.
        flags = [find((name,)) or "" for name in space.names if name != space.clean or find((name,))]
        if len(flags) > 1 and all(flags):
            return flags
    if usual := find(*LABEL_NAMES):
        return [usual]
    raise MissingColumnError(
        f"{table.name} has no column 'label' or '라벨'. Its columns are {listing(table.columns)}. "
        "Name the labels' column with --label-column NAME, or several 0/1 columns with --label-column A,B."
    )


def _in_the_models_words(found: LabelSpace, space: LabelSpace) -> dict[str, str]:
    """A file of 정상 and 악성 can test a model of clean and bad. 0 and 1 do not say which is harmless."""
    clean = spelling.usual_clean_label(found.names, found.multi_label)
    if clean is None or clean.isdigit() or {*map(label_key, found.names)} & {*map(label_key, space.names)}:
        return {}
    return replace(found, clean=clean).counterparts(space)


def _new_space(found: LabelSpace, labels: RowLabels, settings: DataSettings, source: str) -> LabelSpace:
    names, clean = found.names, spelling.usual_clean_label(found.names, found.multi_label)
    if len(names) > limits.CLASSES:
        raise KohateError(
            f"{source} has {len(names):,} different labels ({listing(names, 3)}), and the limit is "
            f"{limits.CLASSES:,}. Merge rare labels, or name the column of classes with --label-column NAME."
        )
    is_unnamed = clean is None and settings.clean_label in (None, ADDED_CLEAN_LABEL)
    if found.multi_label and is_unnamed and () in labels and ADDED_CLEAN_LABEL not in map(label_key, names):
        return LabelSpace((*names, ADDED_CLEAN_LABEL), multi_label=True, clean=ADDED_CLEAN_LABEL)
    return replace(found, clean=clean)


def _with_empty_rows_settled(
    labels: RowLabels, space: LabelSpace, names_clean: bool, source: str
) -> RowLabels:
    """A row with an empty list is harmless, unless the file has another way to say so."""
    if not (empty := labels.count(())):
        return labels
    meaning: tuple[str, ...] | None = (space.clean,) if space.clean else ()
    if names_clean or not space.multi_label:
        meaning = None
        log.warning(f"{source}: {empty:,} row(s) have none of the labels, and are read as not labelled yet.")
    return [meaning if names == () else names for names in labels]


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
