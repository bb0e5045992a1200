"""A table's label columns, of names or of 0/1 flags, as a matrix of targets."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from kohate_core.corpus import limits, spelling
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import LABEL_NAMES, MissingColumnError, find_column, listing
from kohate_core.corpus.settings import DataSettings
from kohate_core.corpus.spelling import label_key
from kohate_core.corpus.store import Table
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.hangul import duplicate_key
from kohate_core.labels import Labelled, LabelSpace
from kohate_core.runtime.progress import log

ADDED_CLEAN_LABEL = "clean"

RowLabels = list[tuple[str, ...] | None]
"""For each row its labels as spelled, or None where it is unlabeled."""

# The column in which `suggest` says what each row needs. Training reads it too.
TO_DO = "to_do"
LABEL_ONE, LABEL_ANY, LABEL_FLAGS = "label as one of: ", "label with any of: ", "label with 1 or 0 in: "
LABEL = (LABEL_ONE, LABEL_ANY, LABEL_FLAGS)
CHECK, DONE, EARLIER = "check: may be ", "done", " (suggested earlier)"


def has_labels(table: Table, settings: DataSettings) -> bool:
    try:
        columns = label_columns(table, settings, None)
    except MissingColumnError as error:
        if settings.label_column:
            log.warning(f"Reading no labels. {error}")
        return False
    return any(set(_tidied_cells(table, column, settings, None)) - {"", "[]"} for column in columns)


def read_labels(
    table: Table, settings: DataSettings, space: LabelSpace | None = None, rename: bool = True
) -> Labelled:
    """The rows that have a label, in order. With `space`, labels are mapped onto it.

    With `rename`, two labels of which one is harmless stand for two such labels of `space`.
    A multi-label file with no name for its harmless rows gets the label `clean` for them.
    """
    columns = label_columns(table, settings, space)
    if len(columns) > 1:
        labels = _from_flags(table, columns, settings, space)
        found = LabelSpace(tuple(columns), multi_label=True)
    else:
        labels, found = _from_names(table, columns[0], settings, space)
    if space and rename and (renamed := _renamed_to_match(found, space)):
        log.info(f"{table.name}: reading {', '.join(f'{own} as {name}' for own, name in renamed.items())}.")
        labels = [names and tuple(renamed[name] for name in names) for names in labels]
    rows = []
    if found.names or (space and () in labels):
        space = _with_clean_label(space or _new_space(found, labels, settings, table.name), settings)
        labels = _resolve_empty_lists(labels, space, _clean_among(found.names, settings, space), table.name)
        rows = [row for row, names in enumerate(labels) if names is not None]
    if not space or not rows:
        raise KohateError(
            f"{table.name} has no labels in {listing(columns)}. Fill them in, or use --label-column."
        )
    texts = [text for text, names in zip(table.texts, labels, strict=True) if names is not None]
    targets = _targets(labels, space, table.name)[rows]
    return Labelled(texts, targets, space, np.array(rows, dtype=np.int64), _suggested_rows(table))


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


def _renamed_to_match(found: LabelSpace, space: LabelSpace) -> dict[str, str]:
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


def _resolve_empty_lists(labels: RowLabels, space: LabelSpace, names_clean: bool, source: str) -> RowLabels:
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


def _tidied_cells(table: Table, column: str, settings: DataSettings, space: LabelSpace | None) -> list[str]:
    """A column's tidied cells, with the usual spellings of "no label" emptied."""
    meant = map(label_key, filter(None, [settings.clean_label, *(space.names if space else ())]))
    no_label = (spelling.NO_LABEL | ({"-1"} if settings.minus_one == "unlabeled" else set())).difference(
        meant
    )
    cells = column_text(table.arrow[column]).to_pylist()
    tidied = {cell: "" if label_key(cell) in no_label else spelling.tidy(cell) for cell in set(cells)}
    if emptied := sorted(cell for cell, label in tidied.items() if spelling.tidy(cell) and not label):
        log.warning(f"{table.name}: {listing(emptied)} in the column '{column}' is read as no label.")
    return [tidied[cell] for cell in cells]


def _clean_among(names: Sequence[str], settings: DataSettings, space: LabelSpace | None) -> bool:
    """Whether one of a file's labels is the label of harmless text."""
    if clean := settings.clean_label or (space and space.clean):
        return label_key(clean) in map(label_key, names)
    return spelling.usual_clean_label(names, multi_label=True) is not None


def _from_flags(
    table: Table, columns: list[str], settings: DataSettings, space: LabelSpace | None
) -> RowLabels:
    """People often mark only the ones, so a blank beside a filled cell is 0."""
    cells = [_tidied_cells(table, column, settings, None) for column in columns]
    for column, values in zip(columns, cells, strict=True):
        if odd := [value for value in dict.fromkeys(values) if value.casefold() not in spelling.FLAGS]:
            raise KohateError(
                f"{table.name}, row {values.index(odd[0]) + 1}: '{column}' is {odd[0][:60]!r}. Several label "
                "columns must each hold 0 or 1. Mend the cell, or give --label-column one column of names."
            )

    @cache
    def marked(row: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name, cell in zip(columns, row, strict=True) if spelling.FLAGS[cell.casefold()])

    # Where nobody wrote a 0 and no column is for harmless text, a blank row is the only way to say harmless.
    has_zeros = any(cell and not spelling.FLAGS[cell.casefold()] for values in cells for cell in set(values))
    blank_counts = any(map(any, cells)) and not has_zeros and not _clean_among(columns, settings, space)
    rows = list(zip(*cells, strict=True))
    if blank_counts and (blank := sum(not any(row) for row in rows)):
        log.warning(
            f"{table.name}: {blank:,} row(s) with no mark are read as harmless. "
            "If some are not labelled yet, write 0 in the harmless ones."
        )
    return [marked(row) if blank_counts or any(row) else None for row in rows]


def _from_names(
    table: Table, column: str, settings: DataSettings, space: LabelSpace | None
) -> tuple[RowLabels, LabelSpace]:
    cells = _tidied_cells(table, column, settings, space)
    counts = Counter(filter(None, cells))
    if settings.minus_one is None and _is_minus_one_ambiguous(counts, space):
        raise KohateError(
            f"{table.name}: {counts['-1']:,} row(s) have the label -1. If it means 'not labelled yet', "
            "pass --set data.minus_one=unlabeled. If it is a class, pass --set data.minus_one=class."
        )
    multi_label = space.multi_label if space else settings.multi_label
    if vectors := spelling.multi_hot(counts):
        parsed, found = vectors[0], tuple(map(str, range(vectors[1])))
    else:
        parsed = _parsed(counts, multi_label, space, table.name)
        spellings = Counter[str]()
        for cell, names in parsed.items():
            spellings.update(dict.fromkeys(names, counts[cell]))
        found = spelling.choose_names(spellings)
    if multi_label is None:
        sizes = {len(set(map(label_key, names))) for names in parsed.values()}
        empty_is_harmless = 0 in sizes and not _clean_among(found, settings, space)
        if empty_is_harmless and sizes == {0, 1} and len(found) > 1 and not vectors:
            raise KohateError(
                f"{table.name} has rows with an empty list, beside rows with one of {listing(found)}. "
                "If they are harmless, pass --set data.multi_label=true. If they are not labelled yet, pass "
                "--set data.multi_label=false."
            )
        multi_label = max(sizes, default=0) > 1 or empty_is_harmless
    return [parsed.get(cell) for cell in cells], LabelSpace(found, multi_label)


def _is_minus_one_ambiguous(cells: Collection[str], space: LabelSpace | None) -> bool:
    """scikit-learn marks unlabeled rows with -1. It is surely a class as one of two, or beside -2."""
    if "-1" not in cells or "-2" in cells:
        return False
    return "-1" not in space.names if space else len(cells) > 2


def _parsed(
    cells: Counter[str], multi_label: bool | None, space: LabelSpace | None, source: str
) -> dict[str, tuple[str, ...]]:
    whole = set(map(label_key, space.names if space else ()))
    known = whole or set(map(label_key, cells))
    are_lists = spelling.are_lists(cells) if multi_label is None else multi_label
    joined = (cell for cell in cells if len(spelling.split_list(cell, known)) > 1)
    if multi_label is None and not are_lists and (example := next(joined, None)):
        log.warning(
            f"{source}: {listing([example])} is read as one class. "
            "If it is a list of labels, pass --set data.multi_label=true."
        )

    def parse(cell: str) -> list[str]:
        if label_key(cell) in whole:
            return [cell]
        if are_lists:
            return spelling.split_list(cell, known)
        return [cell] if (items := spelling.bracketed_list(cell)) is None else items

    return {cell: tuple(parse(cell)) for cell in cells}


def to_do_column(table: Table) -> str | None:
    """Its name, which people may have respelt, as in `To Do`."""
    return next((name for name in table.columns if duplicate_key(name).replace("_", "") == "todo"), None)


def _suggested_rows(table: Table) -> frozenset[int]:
    cells = column_text(table.arrow[name]).to_pylist() if (name := to_do_column(table)) else []
    return frozenset(
        row for row, cell in enumerate(cells) if cell.startswith(LABEL) or cell.endswith(EARLIER)
    )
