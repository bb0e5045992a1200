"""Split lines into cells, in files that quote their cells and in files where `"` is just a character."""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from kohate_core.corpus import limits
from kohate_core.corpus.files import InputFile
from kohate_core.corpus.grid import Row
from kohate_core.runtime.progress import log

# CSV has a standard for quotes. Files with these delimiters come with and without quoting.
_EITHER_WAY = "\t|"


@dataclass
class Splitter:
    file: InputFile
    delimiter: str
    width: int = 0
    """The header's, once it is known. Until then nothing is refused."""
    padded: bool = False
    """Whether a space follows each delimiter."""
    evidence: Counter[bool] = field(default_factory=Counter)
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
            self.evidence[False] += 1
            return None
        if len(taken) > 1 and self.width > 1 and self._merges_rows(taken, number):
            self.evidence[False] += 1
            return None
        if len(taken) > 1 or any('"' in cell or self.delimiter in cell for cell in cells):
            self.evidence[cells != self._plain(_hiding_returns(taken[0]))] += 1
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
        return self.evidence[True] >= self.evidence[False]


def _hiding_returns(line: str) -> str:
    """The csv module ends a row at any CR. One inside a line passes as NUL, which no line holds."""
    body = line.rstrip("\r\n")
    return body.replace("\r", "\0") + line[len(body) :]
