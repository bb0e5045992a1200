"""The one reader: any source becomes a memory-mapped table."""

import json
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from kohate_core.corpus import limits, typed
from kohate_core.corpus.cells import column_text
from kohate_core.corpus.columns import LABEL_NAMES, MissingColumnError, column_names, find_text_column
from kohate_core.corpus.delimited import delimited_batches, plain_batches
from kohate_core.corpus.files import INPUT_FORMATS, InputFile, extensions, format_of
from kohate_core.corpus.jsonl import json_batches, jsonl_batches
from kohate_core.corpus.python_texts import Source
from kohate_core.corpus.settings import DataSettings, InputFormat
from kohate_core.corpus.store import Table, scratch_file, spill
from kohate_core.corpus.workbook import workbook_batches
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import log

if TYPE_CHECKING:
    pass


# One slash, because `Path` folds the two of `hf://` together.
HUB_PREFIX = "hf:/"

SAMPLE_ROWS = 200
_HANGUL = re.compile("[가-힣ㄱ-ㅣ]")
_GARBLING = {
    r"written as \u escapes. Export it with ensure_ascii=False": re.compile(r"(?i)\\u[a-d][0-9a-f]{3}"),
    "written as escaped bytes. Decode the texts before exporting them": re.compile(
        r"(?i)(?<!\S)(?!\S*://)\S*?(?:\\x|%)e[a-d](?:(?:\\x|%)[89ab][0-9a-f]){2}"
    ),
    "garbled, as when UTF-8 is opened as Latin-1. Export it again as UTF-8": re.compile(
        "(?:[ê-í][\x80-¿Œ-™]{2}){2}"
    ),
    "replaced by question marks. Export it again as UTF-8": re.compile(
        r"^[?\ufffd]{2,} [?\ufffd]+[^A-Za-z]*$"
    ),
}


def read_table(source: Source, settings: DataSettings) -> Table:
    """Every row of a source, in order, with its text untouched."""
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_address(os.fspath(source), settings)
    if isinstance(source, pa.Table):
        return _assemble([source], "the table", settings)
    # Known by their methods, so that neither library has to be imported.
    if hasattr(source, "with_format"):
        return _assemble(typed.dataset_batches(source, "The data set"), "the data set", settings)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _assemble(typed.frame_batches(source), "the data frame", settings)
    if isinstance(source, Iterable) and not isinstance(source, dict):
        return _assemble(typed.list_batches(source), "the texts", settings)
    raise KohateError(f"Cannot read a {type(source).__name__}. Pass a path, a list of texts or a data frame.")


def _read_address(address: str, settings: DataSettings) -> Table:
    if address.startswith(HUB_PREFIX):
        dataset = typed.load_dataset(address.removeprefix(HUB_PREFIX).lstrip("/"))
        return _assemble(typed.dataset_batches(dataset, address), address, settings)
    name = "standard input" if address == "-" else address
    path = Path(address).expanduser()
    try:
        if address != "-" and path.is_dir():
            return _assemble(typed.dataset_batches(typed.load_saved_dataset(path), name), name, settings)
        return _read_file(InputFile(path, name, settings), piped=address == "-")
    except FileNotFoundError:
        raise KohateError(f"There is no file {name}. Check the path.") from None
    except UnicodeEncodeError as error:
        place = error.object[max(0, error.start - 20) : error.end]
        raise KohateError(
            f"{name} has a broken character in {place!r}, such as half of an emoji. "
            "Delete it, or name the file's encoding with --encoding."
        ) from None
    except UnicodeError as error:
        raise KohateError(f"Cannot decode {name}: {error}. Name its encoding with --encoding.") from None
    except OSError as error:
        raise KohateError(f"Cannot read {name}: {error}. Check the file, and the space in TMPDIR.") from None
    except (EOFError, zlib.error, pa.ArrowException, json.JSONDecodeError) as error:
        raise KohateError(f"{name} is damaged or cut short ({error}). Export or copy it again.") from None


def _read_file(file: InputFile, piped: bool) -> Table:
    with ExitStack() as stack:
        kind = format_of(file.path) or file.settings.input_format
        if piped or not file.path.is_file():
            # Readers pass over a file more than once, which a pipe does not allow.
            stream = sys.stdin.buffer if piped else stack.enter_context(file.path.open("rb"))
            file, kind = replace(file, path=stack.enter_context(_spooled(stream))), kind or "txt"
        if kind is None:
            raise KohateError(
                f"Cannot tell the format of {file.name}. Save it as one of {extensions(INPUT_FORMATS)}, "
                "or pass --set data.input_format=FORMAT."
            )
        with file.open() as stream:
            if not stream.peek(1):  # type: ignore[attr-defined]
                raise KohateError(f"{file.name} is empty. Check the path, or the step that wrote it.")
            if file.gzipped and kind in ("parquet", "xlsx", "xls"):
                file = replace(file, path=stack.enter_context(_spooled(stream)))
        table = _assemble(_file_batches(file, kind), file.name, file.settings)
    _refuse_garbled(table)
    if file.skipped_rows:
        log.info(f"{file.name}: read {len(table):,} rows, and skipped {file.skipped_rows:,} with no data.")
    return replace(table, skipped_rows=file.skipped_rows)


@contextmanager
def _spooled(stream: BinaryIO) -> Iterator[Path]:
    path = scratch_file()
    try:
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield path
    finally:
        path.unlink(missing_ok=True)


def _file_batches(file: InputFile, kind: InputFormat) -> Iterator[pa.Table]:
    if kind in ("csv", "tsv"):
        return delimited_batches(file, "," if kind == "csv" else "\t")
    readers = {
        "jsonl": jsonl_batches,
        "parquet": typed.parquet_batches,
        "xlsx": workbook_batches,
        "xls": workbook_batches,
        "json": json_batches,
    }
    return readers.get(kind, plain_batches)(file)


def _assemble(batches: Iterable[pa.Table], name: str, settings: DataSettings) -> Table:
    rest = iter(batches)
    if (first := next(rest, None)) is None:
        raise KohateError(f"{name} is empty. Check the path, or the step that wrote it.")
    names = column_names(first.column_names, settings, name)
    is_only_choice = len(names) == 1 and "string" in str(first[0].type) and names[0] not in LABEL_NAMES[0]
    text_column = names[0] if is_only_choice else _text_column(names, first.schema.types, settings, name)
    arrow = spill(_checked(chain([first], rest), names, text_column, name))
    # Spreadsheets export their blank margins as columns with no name and no content.
    unnamed = (column for position, column in enumerate(names, 1) if column == f"column_{position}")
    margins = [column for column in unnamed if column != text_column and _is_blank(arrow[column])]
    return Table(name, arrow.drop_columns(margins), text_column)


def _text_column(names: list[str], types: list[pa.DataType], settings: DataSettings, source: str) -> str:
    """A list of replies named `comments` is no rival to a column of texts."""
    flat = [name for name, kind in zip(names, types, strict=True) if not pa.types.is_nested(kind)]
    try:
        return find_text_column(flat, settings, source)
    except MissingColumnError:
        return find_text_column(names, settings, source)


def _is_blank(column: Any) -> bool:
    return pa.types.is_string(column.type) and not pc.max(pc.binary_length(column)).as_py()


def _checked(
    batches: Iterable[pa.Table], names: list[str], text_column: str, name: str
) -> Iterator[pa.Table]:
    position = names.index(text_column)
    rows_before = missing = 0
    for batch in batches:
        columns = batch.columns
        if pa.types.is_nested(kind := columns[position].type) or "binary" in str(kind):
            raise KohateError(
                f"{name}: '{text_column}' holds {str(kind)[:100]}, not text. Flatten nested data to one row "
                "for each comment, or name another column with --text-column NAME."
            )
        missing += columns[position].null_count
        columns[position] = column_text(columns[position])
        lengths = pc.utf8_length(columns[position])
        if (row := pc.index(pc.greater(lengths, limits.TEXT_CHARACTERS), True).as_py()) >= 0:
            raise KohateError(
                f"{name}, row {rows_before + row + 1}: the text has {lengths[row].as_py():,} characters, and "
                f"the limit is {limits.TEXT_CHARACTERS:,}. Put each comment in a row of its own."
            )
        rows_before += batch.num_rows
        yield pa.table(columns, names=names)
    if missing:
        log.warning(f"{name}: {missing:,} row(s) have no '{text_column}', and are read as empty texts.")


def _refuse_garbled(table: Table) -> None:
    """A model would allow every comment whose Hangul was lost. Most of the first rows must show it."""
    texts = [text[:300] for text in table.texts[:SAMPLE_ROWS] if text.strip()]
    suspects = [text for text in texts if not _HANGUL.search(text)]
    for cause, sign in _GARBLING.items():
        if len(found := list(filter(sign.search, suspects))) > max(1, len(texts) / 2):
            raise KohateError(f"{table.name} has texts such as {found[0][:40]!r}. Its Hangul was {cause}.")
