"""Rows of cells, as spreadsheets and delimited files hold them: find the header and line the rest up."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa

from kohate_core.corpus import limits
from kohate_core.corpus.columns import column_names, find_text_column, known_names, listing
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.store import batched
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from kohate_core.runtime.progress import log

HEAD_ROWS = limits.ROWS_ABOVE_HEADER + 1


class Row(NamedTuple):
    line: int
    cells: list[str]
    """No cells at all where the row is wholly empty."""

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def find_header(head: Sequence[Row], file: InputFile) -> Row | None:
    """The first row with a known column name, or else `data.columns` as line 0, where that fits the rows.

    A lone `댓글` above a wider header is a title.
    """
    known, given = known_names(file.settings), list(file.settings.columns)
    named = [row for row in head if known.intersection(map(duplicate_key, row.cells))]
    header = min(named, key=lambda row: header_rank(row, head), default=None)
    filled = [row for row in head if row.filled]
    # The setting serves every input of a command, and the others may have headers, or no columns.
    if not given or sum(len(row.cells) == len(given) for row in filled) <= 0.75 * len(filled):
        return header
    if header and (header == filled[0] or len(known.intersection(map(duplicate_key, header.cells))) > 1):
        return header
    return Row(0, given)


def header_rank(row: Row, head: Sequence[Row]) -> tuple[bool, int, int]:
    """Lower is likelier: first a row that heads several columns, then an earlier one, then a wider one."""
    below = [len(other.cells) > 1 for other in head if other.line > row.line and other.cells]
    heads_columns = row.filled > 1 and 2 * sum(below) > len(below)
    return not heads_columns, row.line or HEAD_ROWS + 1, -row.filled


def grid_batches(rows: Iterable[Row], file: InputFile) -> Iterator[pa.Table]:
    rest = iter(rows)
    head = list(islice(rest, HEAD_ROWS))
    header = find_header(head, file) or max(head, key=lambda row: min(row.filled, 2), default=None)
    if header is None or not header.filled:
        raise KohateError(f"{file.name} is empty, or starts with empty rows. Put a header in its first row.")
    names = column_names(header.cells, file.settings, file.name)
    find_text_column(names, file.settings, file.name)
    above = head.index(header) if header.line else 0
    file.skipped_rows += above
    if titles := sum(bool(row.filled) for row in head[:above]):
        log.warning(f"{file.name}: the header is on line {header.line}. Skipped {titles} title row(s) above.")
    schema = pa.schema([(name, pa.string()) for name in names])
    yield schema.empty_table()
    for batch in batched(_aligned(chain(head[above + 1 :] if header.line else head, rest), header, file)):
        yield pa.table([pa.array(column, pa.string()) for column in zip(*batch, strict=True)], schema=schema)


def _aligned(rows: Iterable[Row], header: Row, file: InputFile) -> Iterator[list[str]]:
    width = len(header.cells)
    first: Row | None = None
    short_rows = first_short = repeats = 0
    for line, cells in rows:
        repeat = width > 1 and cells == header.cells
        if not cells or repeat or (width > 1 and len(cells) == 1 and cells[0].isspace()):
            file.skipped_rows += 1
            repeats += repeat
            continue
        first = first or Row(line, cells)
        if len(cells) > width or len(first.cells) > width:
            # Some programs end every row with a delimiter. Elsewhere, an extra one came from the text.
            if any(cells[width:]) or len(cells) != len(first.cells):
                wide = Row(line, cells) if len(cells) > width else first
                raise file.fault(
                    wide.line,
                    f"the row has {len(wide.cells)} cells ({listing(wide.cells, 6)}), but the header has "
                    f"{width}. Put double quotes around a cell that holds the delimiter.",
                )
            cells = cells[:width]
        elif len(cells) < width:
            if len(cells) < header.filled:
                short_rows, first_short = short_rows + 1, first_short or line
            cells = cells + [""] * (width - len(cells))
        yield cells
    if repeats:
        log.warning(f"{file.name}: skipped {repeats:,} repeat(s) of the header.")
    if short_rows:
        log.warning(
            f"{file.name}: {short_rows:,} row(s) have fewer cells than the header, first on line "
            f"{first_short}. Their last cells are read as empty. If a comment has a line break there, put "
            "double quotes around it."
        )
