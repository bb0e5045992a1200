"""CSV, TSV and plain text."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa

from kohate_core.corpus.columns import known_names
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.formulas import unguard
from kohate_core.corpus.grid import HEAD_ROWS, Row, find_header, grid_batches, header_rank
from kohate_core.corpus.quoting import Splitter
from kohate_core.corpus.store import batched
from kohate_core.hangul import duplicate_key

DELIMITERS = "\t,;|"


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
    delimiter = max(heads, key=lambda key: next((row.filled for row in heads[key] if row.filled), 0))
    return grid_batches(heads[delimiter], file)


def plain_batches(file: InputFile) -> Iterator[pa.Table]:
    """One comment a line, unless the file has a header: Excel's "Unicode Text" is a table named .txt."""
    known = known_names(file.settings)
    for delimiter in DELIMITERS:
        if header := find_header(_head(file, delimiter), file):
            names = known.intersection(map(duplicate_key, header.cells))
            # A comment may well start with `댓글,`, but hardly with `댓글` and a tab.
            is_table = len(names) > 1 or (delimiter == "\t" and header.filled > 1)
            if is_table or (header.line == 1 and header.cells == [file.settings.text_column]):
                yield from _batches(file, "\t" if len(header.cells) == 1 else delimiter, header)
                return
    for batch in batched(line.rstrip("\r\n") for line in file.lines()):
        yield pa.table({"text": pa.array(batch, pa.string())})


def _batches(file: InputFile, delimiter: str, header: Row) -> Iterator[pa.Table]:
    later = header.cells[1:]
    padded = bool(later) and all(cell.startswith(" ") and not cell.endswith(" ") for cell in later)
    splitter = Splitter(file, delimiter, len(header.cells), padded)
    rows = splitter.rows(file.lines(), splitter.file_is_quoted())
    if file.has_utf8_mark:
        rows = (Row(line, list(map(unguard, cells))) for line, cells in rows)
    return grid_batches(rows, file)
