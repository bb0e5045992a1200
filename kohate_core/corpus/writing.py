"""The one writer: batches of rows become a file, whole or not at all."""

import csv
import gzip
import io
import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, cast

import pyarrow as pa

from kohate_core.corpus.cells import column_text, escape_formula, json_bytes
from kohate_core.corpus.files import FORMATS, extensions, format_of
from kohate_core.corpus.settings import DataSettings, Format
from kohate_core.corpus.store import BATCH_ROWS
from kohate_core.corpus.workbook import write_workbook
from kohate_core.errors import KohateError
from kohate_core.storage.atomic import atomic


def write_table(out: Path | str, batches: Iterable[pa.Table], settings: DataSettings) -> None:
    """The extension picks the format. With no rows, pass one empty batch so that the columns are known."""
    pieces = (
        batch.slice(start, BATCH_ROWS) for batch in batches for start in range(0, len(batch) or 1, BATCH_ROWS)
    )
    write = _WRITERS[output_format(out, settings)]
    if str(out) == "-":
        sys.stdout.flush()
        write(sys.stdout.buffer, pieces)
        sys.stdout.buffer.flush()
        return
    path = Path(out)
    with atomic(path) as draft, draft.open("wb") as stream:
        if path.suffix.lower() == ".gz":
            # No name and no date in the header, so that equal rows give equal bytes.
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=stream, mtime=0) as packed:
                write(cast(BinaryIO, packed), pieces)
        else:
            write(stream, pieces)


def output_format(out: Path | str, settings: DataSettings) -> Format:
    """Commands ask before any work, so that a name which cannot be written is refused early."""
    if str(out) == "-":
        return settings.output_format
    if (kind := format_of(Path(out))) in FORMATS:
        return cast(Format, kind)
    raise KohateError(
        f"Cannot tell which format to write {out} in. End its name with one of {extensions(FORMATS)}."
    )


def _write_delimited(stream: BinaryIO, batches: Iterable[pa.Table], delimiter: str) -> None:
    # Without a byte-order mark, Excel reads the file in the local code page and garbles Hangul.
    stream.write("\ufeff".encode())
    for index, batch in enumerate(batches):
        text = io.StringIO(newline="")
        writer = csv.writer(text, delimiter=delimiter)
        if index == 0:
            writer.writerow(map(escape_formula, batch.column_names))
        columns = [
            column_text(column).to_pylist()
            if pa.types.is_floating(column.type)
            else map(escape_formula, column_text(column).to_pylist())
            for column in batch.columns
        ]
        for row in zip(*columns, strict=True):
            if any(row):
                writer.writerow(row)
            else:
                # Quoted, to tell it from the empty rows that spreadsheets leave behind.
                csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL).writerow(row)
        stream.write(text.getvalue().encode())


def _write_plain(stream: BinaryIO, batches: Iterable[pa.Table]) -> None:
    """One text a line. Several columns make a tab-separated table, so that none is lost."""
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        return
    if first.num_columns != 1:
        return _write_delimited(stream, chain([first], rest), "\t")
    for batch in chain([first], rest):
        for text in column_text(batch[0]).to_pylist():
            if "\n" in text or "\r" in text:
                raise KohateError(f"{text[:40]!r} has a line break, which .txt cannot hold. Write .jsonl.")
            stream.write(f"{text}\n".encode())


def _write_jsonl(stream: BinaryIO, batches: Iterable[pa.Table]) -> None:
    for batch in batches:
        lines = b"".join([json_bytes(row) + b"\n" for row in batch.to_pylist()])
        # Valid JSON as they are, but `str.splitlines` and some editors break lines at them.
        for separator in "\x85\u2028\u2029":
            lines = lines.replace(separator.encode(), b"\\u%04x" % ord(separator))
        stream.write(lines)


def _write_parquet(stream: BinaryIO, batches: Iterable[pa.Table]) -> None:
    from pyarrow.parquet import ParquetWriter

    rest = iter(batches)
    first = next(rest, pa.table({}))
    try:
        writer = ParquetWriter(stream, first.schema, compression="zstd")
    except pa.ArrowNotImplementedError as error:
        raise KohateError(f"Parquet cannot hold these columns ({error}). Write .jsonl.") from None
    with writer:
        for batch in chain([first], rest):
            writer.write_table(batch.cast(first.schema))


_WRITERS: dict[Format, Callable[[BinaryIO, Iterable[pa.Table]], None]] = {
    "txt": _write_plain,
    "csv": partial(_write_delimited, delimiter=","),
    "tsv": partial(_write_delimited, delimiter="\t"),
    "jsonl": _write_jsonl,
    "parquet": _write_parquet,
    "xlsx": write_workbook,
}
