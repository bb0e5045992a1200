"""The rows of one input, as they were in the file."""

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import xxhash

from kohate_core.corpus.cells import column_digest, json_bytes
from kohate_core.corpus.texts import Texts


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    """What messages call it: a path, a task or a data set."""
    arrow: pa.Table = field(repr=False)
    """Memory-mapped. The text column holds strings and no nulls."""
    text_column: str
    skipped_rows: int = 0
    """Rows that held no data: empty ones, titles above the header, and repeats of the header."""

    def __len__(self) -> int:
        return self.arrow.num_rows

    @property
    def columns(self) -> list[str]:
        return self.arrow.column_names

    @cached_property
    def texts(self) -> Texts:
        return Texts(self.arrow[self.text_column])

    @cached_property
    def digest(self) -> str:
        """Equal for equal names and cells, whatever the path and the format."""
        content = [self.text_column, self.columns, [column_digest(column) for column in self.arrow.columns]]
        return xxhash.xxh3_128_hexdigest(json_bytes(content))


def add_columns(batch: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    """Append columns. An input column of the same name stays, as `input_NAME`."""
    names = batch.column_names
    for position, name in enumerate(names):
        if name in columns:
            while name in columns or name in names:
                name = f"input_{name}"
            names[position] = name
    return pa.table([*batch.columns, *columns.values()], names=[*names, *columns])
