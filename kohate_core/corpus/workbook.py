"""Excel workbooks, in and out."""

import re
import shutil
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pyarrow as pa

from kohate_core.corpus import limits
from kohate_core.corpus.cells import cell_text, column_text
from kohate_core.corpus.columns import listing
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.grid import HEAD_ROWS, Row, find_header, grid_batches
from kohate_core.errors import KohateError, nearest_hint
from kohate_core.runtime.progress import log

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,7})"[^<>/]*>')
_NO_VALUE = re.compile(rb' t="e"|</f>(?:<v ?/>|<v></v>)?</c>')


def workbook_batches(file: InputFile) -> Iterator[pa.Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(file.path):
            _check_size(file.path, file.name)
        with file.path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        yield from grid_batches(_rows(book, _choose_sheet(book, file)), file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise KohateError(
            f"{file.name} is not a readable workbook ({error}). Save it again as .xlsx, with no password."
        ) from None


def _check_size(path: Path, name: str) -> None:
    """A sheet is loaded whole, as a rectangle: one stray cell in a far corner would fill the memory."""
    broken = 0
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_BYTES:
            raise KohateError(f"{name} unpacks to over {limits.WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
        for part in (part for part in archive.namelist() if "worksheets/" in part):
            height = width = 0
            with archive.open(part) as sheet:
                while chunk := sheet.read(1 << 22):
                    broken += len(_NO_VALUE.findall(chunk))
                    cells = _FILLED_CELL.findall(chunk)
                    height = max(height, int(cells[-1][1]) if cells else 0)
                    width = max([width, *map(_column_number, {letters for letters, _ in cells})])
                    if height * width > limits.WORKBOOK_CELLS:
                        raise KohateError(
                            f"{name} spans {height:,} rows and {width:,} columns, and the limit is "
                            f"{limits.WORKBOOK_CELLS:,} cells. Delete stray cells, or save it as CSV."
                        )
    if broken:
        log.warning(
            f"{name}: {broken:,} cell(s) hold an error or a formula with no result, and are read as empty. "
            "Excel does this to comments that start with = or -, unless their column is formatted as text."
        )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _rows(book: Any, name: str) -> Iterator[Row]:
    # Newer releases warn of a default about merged cells, which older ones cannot be given.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        sheet = book.get_sheet_by_name(name)
    for number, values in enumerate(sheet.iter_rows() if sheet.height else [], 1):
        cells = list(map(cell_text, values))
        yield Row(number, cells if any(cells) else [])


def _choose_sheet(book: Any, file: InputFile) -> str:
    names, asked = book.sheet_names, file.settings.sheet
    if not names:
        raise KohateError(f"{file.name} has no sheets, or is damaged. Save it again as .xlsx.")
    # The setting serves every input of a command, and the others may have just one sheet.
    if len(names) == 1:
        return names[0]
    if asked and asked in names:
        return asked
    if asked:
        raise KohateError(f"{file.name} has no sheet '{asked}'. {nearest_hint(asked, names)}")
    heads = {name: list(islice(_rows(book, name), HEAD_ROWS)) for name in names}
    found = [name for name in names if find_header(heads[name], file)]
    if len(found) > 1:
        raise KohateError(
            f"{file.name} has comments on the sheets {listing(found)}. Choose one with --set data.sheet=NAME."
        )
    return found[0] if found else max(names, key=lambda name: len(heads[name]))


def write_workbook(stream: BinaryIO, batches: Iterable[pa.Table]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    # A zip file is written with seeks, which a pipe or a gzip stream does not allow.
    with TemporaryDirectory(prefix="kohate-") as folder:
        path = Path(folder, "book.xlsx")
        try:
            with Workbook(path, {"constant_memory": True, "tmpdir": folder}) as book:
                _write_sheet(book.add_worksheet(), batches)
        except FileCreateError as error:
            raise error.args[0] from None
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


def _write_sheet(sheet: Any, batches: Iterable[pa.Table]) -> None:
    sheet.freeze_panes(1, 0)
    for row, values in enumerate(_sheet_rows(batches)):
        if row >= limits.SHEET_ROWS:
            raise KohateError(f"A sheet holds {limits.SHEET_ROWS:,} rows at most. Write .csv or .parquet.")
        for column, value in enumerate(values):
            _write_cell(sheet, row, column, value)


def _sheet_rows(batches: Iterable[pa.Table]) -> Iterator[Iterable[Any]]:
    for index, batch in enumerate(batches):
        if index == 0:
            yield batch.column_names
        numeric = (pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in batch.schema.types)
        columns = (cells if keep else column_text(cells) for cells, keep in zip(batch, numeric, strict=True))
        yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    # Excel keeps 15 digits of a number, so a longer id goes in as text.
    if isinstance(value, int | float) and abs(value) < 10**15:
        sheet.write_number(row, column, value)
    elif len(text := cell_text(value)) > limits.SHEET_CELL_CHARACTERS:
        raise KohateError(
            f"Row {row:,} has a cell of {len(text):,} characters, and a workbook's limit is "
            f"{limits.SHEET_CELL_CHARACTERS:,}. Write .csv, .jsonl or .parquet."
        )
    elif text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the sheet unescaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    elif text:
        sheet.write_string(row, column, text)
