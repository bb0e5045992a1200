"""CSV, TSV and plain text, in files that quote their cells and in files where `"` is just a character."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from kohate_core.corpus import limits
from kohate_core.corpus.cells import unescape_formula
from kohate_core.corpus.columns import NO_HEADER, find_text_column, known_names
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.grid import HEAD_ROWS, Row, find_header, grid_batches, header_rank
from kohate_core.corpus.spelling import usual_clean_label
from kohate_core.corpus.store import batched
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from kohate_core.runtime.progress import log

DELIMITERS = "\t,;|"
FEWEST_ROWS_OF_A_TABLE = 4
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)[ \t]*")

# CSV has a standard for quotes. Files with these delimiters come with and without quoting.
_EITHER_WAY = "\t|"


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


def _fasttext(lines: Sequence[str]) -> pa.Table:
    labels = [_FASTTEXT_LABEL.findall(line) or None for line in lines]
    texts = [_FASTTEXT_LABEL.sub("", line).strip() for line in lines]
    return pa.table({"text": texts, "label": pa.array(labels, pa.list_(pa.string()))})


def _batches(file: InputFile, delimiter: str, header: Row) -> Iterator[pa.Table]:
    later = header.cells[1:]
    padded = bool(later) and all(cell.startswith(" ") and not cell.endswith(" ") for cell in later)
    splitter = Splitter(file, delimiter, len(header.cells), padded)
    rows = splitter.rows(file.lines(), splitter.file_is_quoted())
    if file.has_utf8_mark:
        rows = (Row(line, list(map(unescape_formula, cells))) for line, cells in rows)
    if delimiter == "|" and header.line == 0:
        # Such lists are written by hand or by a script that quotes nothing, and only a comment holds a bar.
        place = header.cells.index(find_text_column(header.cells, file.settings, file.name))
        rows = (Row(line, _with_surplus_at(place, cells, len(header.cells))) for line, cells in rows)
    return grid_batches(rows, file)


def _with_surplus_at(place: int, cells: list[str], width: int) -> list[str]:
    end = place + 1 + len(cells) - width
    return [*cells[:place], "|".join(cells[place:end]), *cells[end:]] if len(cells) > width else cells


@dataclass
class Splitter:
    file: InputFile
    delimiter: str
    width: int = 0
    """The header's, once it is known. Until then nothing is refused."""
    padded: bool = False
    """Whether a space follows each delimiter."""
    votes: Counter[bool] = field(default_factory=Counter)
    """Rows that a quoting program wrote (true), and rows that none would write (false)."""

    def rows(self, lines: Iterable[str], quoting: bool = True) -> Iterator[Row]:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_CHARACTERS))
        source, returned = iter(lines), deque[str]()
        number = 1

        def next_line() -> str:
            return returned.popleft() if returned else next(source, "")

        def recorded(taken: list[str]) -> Iterator[str]:
            yield _hiding_returns(taken[0])
            for line in iter(next_line, ""):
                taken.append(line)
                yield _hiding_returns(line)

        for line in iter(next_line, ""):
            taken = [line]
            cells = self._quoted(recorded(taken), taken, number) if quoting and '"' in line else None
            if cells is None:
                returned.extendleft(reversed(taken[1:]))
                yield Row(number, self._plain(line))
            else:
                yield Row(number, cells)
            number += 1 if cells is None else len(taken)

    def _plain(self, line: str) -> list[str]:
        cells = line.rstrip("\r\n").split(self.delimiter)
        if self.padded:
            cells[1:] = [cell.lstrip(" ") for cell in cells[1:]]
        return cells if any(cells) else []

    def _quoted(self, lines: Iterator[str], taken: list[str], number: int) -> list[str] | None:
        """The cells of one row, or None where its quotes turn out to be text."""
        try:
            cells = next(
                csv.reader(lines, delimiter=self.delimiter, strict=True, skipinitialspace=self.padded)
            )
        except csv.Error:
            may_be_text = self.delimiter in _EITHER_WAY or (len(taken) == 1 and self._is_whole_row(taken[0]))
            if self.width and not may_be_text:
                raise self.file.fault(
                    number,
                    f"a quote in {taken[0][:60]!r} does not close at the end of its cell. Write one inside "
                    'a quoted cell as "", and put quotes around the whole cell.',
                ) from None
            self.votes[False] += 1
            return None
        if len(taken) > 1 and self.width > 1 and self._merges_rows(taken, number):
            self.votes[False] += 1
            return None
        if len(taken) > 1 or any('"' in cell or self.delimiter in cell for cell in cells):
            self.votes[cells != self._plain(_hiding_returns(taken[0]))] += 1
        return [cell.replace("\0", "\r") for cell in cells]

    def _is_whole_row(self, line: str) -> bool:
        return line.count(self.delimiter) + 1 == self.width

    def _merges_rows(self, taken: list[str], number: int) -> bool:
        """Whether a quote that opens one comment was closed by a quote that ends a later one."""
        if self.delimiter not in _EITHER_WAY or not all(map(self._is_whole_row, taken)):
            return False
        if self.file.has_utf8_mark:
            # Files that kohate wrote start with a byte-order mark, and are always quoted.
            log.warning(
                f"{self.file.name}: lines {number} to {number + len(taken) - 1} are read as one quoted row. "
                "If they are separate rows, delete the quote that opens the first."
            )
        return not self.file.has_utf8_mark

    def file_is_quoted(self) -> bool:
        """The rows vote, where the delimiter leaves it open."""
        if self.delimiter not in _EITHER_WAY:
            return True
        deque(self.rows(self.file.lines()), maxlen=0)
        return self.votes[True] >= self.votes[False]


def _hiding_returns(line: str) -> str:
    """The csv module ends a row at any CR. One inside a line passes as NUL, which no line holds."""
    body = line.rstrip("\r\n")
    return body.replace("\r", "\0") + line[len(body) :]
