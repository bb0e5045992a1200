"""What each row's label cells say, in a column of names or in several 0/1 columns."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

from kohate_core.corpus import label_lists, spelling
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import listing
from kohate_core.corpus.settings import DataSettings
from kohate_core.corpus.spelling import label_key
from kohate_core.corpus.table import Table
from kohate_core.errors import KohateError
from kohate_core.labels import LabelSpace
from kohate_core.runtime.progress import log

RowLabels = list[tuple[str, ...] | None]
"""For each row its labels as spelled, or None where it is unlabeled."""


def tidied_cells(table: Table, column: str, settings: DataSettings, space: LabelSpace | None) -> list[str]:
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


def clean_among(names: Sequence[str], settings: DataSettings, space: LabelSpace | None) -> bool:
    """Whether one of a file's labels is the label of harmless text."""
    if clean := settings.clean_label or (space and space.clean):
        return label_key(clean) in map(label_key, names)
    return spelling.usual_clean_label(names, multi_label=True) is not None


def from_flags(
    table: Table, columns: list[str], settings: DataSettings, space: LabelSpace | None
) -> RowLabels:
    """People often mark only the ones, so a blank beside a filled cell is 0."""
    cells = [tidied_cells(table, column, settings, None) for column in columns]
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
    blank_counts = any(map(any, cells)) and not has_zeros and not clean_among(columns, settings, space)
    rows = list(zip(*cells, strict=True))
    if blank_counts and (blank := sum(not any(row) for row in rows)):
        log.warning(
            f"{table.name}: {blank:,} row(s) with no mark are read as harmless. "
            "If some are not labelled yet, write 0 in the harmless ones."
        )
    return [marked(row) if blank_counts or any(row) else None for row in rows]


def from_names(
    table: Table, column: str, settings: DataSettings, space: LabelSpace | None
) -> tuple[RowLabels, LabelSpace]:
    cells = tidied_cells(table, column, settings, space)
    counts = Counter(filter(None, cells))
    if settings.minus_one is None and _is_minus_one_ambiguous(counts, space):
        raise KohateError(
            f"{table.name}: {counts['-1']:,} row(s) have the label -1. If it means 'not labelled yet', "
            "pass --set data.minus_one=unlabeled. If it is a class, pass --set data.minus_one=class."
        )
    multi_label = space.multi_label if space else settings.multi_label
    if vectors := label_lists.multi_hot(counts):
        parsed, found = vectors[0], tuple(map(str, range(vectors[1])))
    else:
        parsed = _parsed(counts, multi_label, space, table.name)
        spellings = Counter[str]()
        for cell, names in parsed.items():
            spellings.update(dict.fromkeys(names, counts[cell]))
        found = spelling.choose_names(spellings)
    if multi_label is None:
        sizes = {len(set(map(label_key, names))) for names in parsed.values()}
        empty_is_harmless = 0 in sizes and not clean_among(found, settings, space)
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
    are_lists = label_lists.are_lists(cells) if multi_label is None else multi_label
    joined = (cell for cell in cells if len(label_lists.split_list(cell, known)) > 1)
    if multi_label is None and not are_lists and (example := next(joined, None)):
        log.warning(
            f"{source}: {listing([example])} is read as one class. "
            "If it is a list of labels, pass --set data.multi_label=true."
        )

    def parse(cell: str) -> list[str]:
        if label_key(cell) in whole:
            return [cell]
        if are_lists:
            return label_lists.split_list(cell, known)
        return [cell] if (items := label_lists.bracketed_list(cell)) is None else items

    return {cell: tuple(parse(cell)) for cell in cells}
