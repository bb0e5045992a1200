"""CSV, TSV and plain text."""

import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from kohate_core.corpus.columns import NO_HEADER, find_text_column, known_names
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.formulas import unguard
from kohate_core.corpus.grid import HEAD_ROWS, Row, find_header, grid_batches, header_rank
from kohate_core.corpus.quoting import Splitter
from kohate_core.corpus.spelling import usual_clean_label
from kohate_core.corpus.store import batched
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key

DELIMITERS = "\t,;|"
FEWEST_ROWS_OF_A_TABLE = 4
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)[ \t]*")


def _head(file: InputFile, delimiter: str) -> list[Row]:
    return list(Splitter(file, delimiter).rows(islice(file.lines(), HEAD_ROWS)))


def delimited_batches(file: InputFile, usual: str) -> Iterator[pa.Table]:
    """The delimiter is the one that reveals a header, with the extension's own winning a tie."""
    heads = {delimiter: _head(file, delimiter) for delimiter in dict.fromkeys(usual + DELIMITERS)}
    headers = {key: header for key, head in heads.items() if (header := find_header(head, file))}
    if headers:
        delimiter = min(headers, key=lambda key: header_rank(headers[key], heads[key]))
        return _batches(file, delimiter, headers[delimiter])
    # No header is known, and this only serves to list the columns in the refusal.
    delimiter = max(heads, key=lambda key: sum(row.filled > 1 for row in heads[key]))
    return grid_batches(heads[delimiter], file)


def plain_batches(file: InputFile) -> Iterator[pa.Table]:
    """One comment a line, unless the file has a header: Excel's "Unicode Text" is a table named .txt."""
    known = known_names(file.settings)
    for delimiter in DELIMITERS:
        if header := find_header(_head(file, delimiter), file):
            names = known.intersection(map(duplicate_key, header.cells))
            # A comment may well start with `댓글,`, but hardly with `댓글` and a tab.
            is_table = len(names) > 1 or (delimiter == "\t" and header.filled > 1)
            if (
                is_table
                or (header.line == 0 and header.filled > 1)
                or (header.line == 1 and header.cells == [file.settings.text_column])
            ):
                yield from _batches(file, "\t" if len(header.cells) == 1 else delimiter, header)
                return
    head = [line.strip() for line in islice(file.lines(), HEAD_ROWS) if line.strip()]
    is_open = file.settings.input_format != "txt"
    is_fasttext = is_open and bool(head) and all(map(_FASTTEXT_LABEL.search, head))
    if is_open and not is_fasttext and any(_are_rows(head, delimiter) for delimiter in DELIMITERS):
        raise KohateError(
            f"{file.name} looks like a table, with rows such as {head[0][:60]!r}. {NO_HEADER} If it has one, "
            "pass --text-column NAME. If each whole line is a comment, pass --set data.input_format=txt."
        )
    for batch in batched(line.rstrip("\r\n") for line in file.lines()):
        yield _fasttext(batch) if is_fasttext else pa.table({"text": pa.array(batch, pa.string())})


def _are_rows(lines: list[str], delimiter: str) -> bool:
    """Whether labels or ids would be read as part of the comments."""
    if len(lines) < FEWEST_ROWS_OF_A_TABLE or sum(delimiter in line for line in lines) < 0.9 * len(lines):
        return False
    # Prose has commas too, so with them the first or the last cells must look like labels.
    edges = (sorted({line.split(delimiter)[edge].strip() for line in lines[1:]}) for edge in (0, -1))
    return delimiter in "\t|" or any(
        all(map(str.isdecimal, cells)) or usual_clean_label(cells, multi_label=False) for cells in edges
    )


def _fasttext(lines: list[str]) -> pa.Table:
    labels = [_FASTTEXT_LABEL.findall(line) or None for line in lines]
    texts = [_FASTTEXT_LABEL.sub("", line).strip() for line in lines]
    return pa.table({"text": texts, "label": pa.array(labels, pa.list_(pa.string()))})


def _batches(file: InputFile, delimiter: str, header: Row) -> Iterator[pa.Table]:
    later = header.cells[1:]
    padded = bool(later) and all(cell.startswith(" ") and not cell.endswith(" ") for cell in later)
    splitter = Splitter(file, delimiter, len(header.cells), padded)
    rows = splitter.rows(file.lines(), splitter.file_is_quoted())
    if file.has_utf8_mark:
        rows = (Row(line, list(map(unguard, cells))) for line, cells in rows)
    if delimiter == "|" and header.line == 0:
        # Such lists are written by hand or by a script that quotes nothing, and only a comment holds a bar.
        place = header.cells.index(find_text_column(header.cells, file.settings, file.name))
        rows = (Row(line, _with_surplus_at(place, cells, len(header.cells))) for line, cells in rows)
    return grid_batches(rows, file)


def _with_surplus_at(place: int, cells: list[str], width: int) -> list[str]:
    end = place + 1 + len(cells) - width
    return [*cells[:place], "|".join(cells[place:end]), *cells[end:]] if len(cells) > width else cells
