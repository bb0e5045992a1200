"""A corpus as a memory-mapped Arrow table, which keeps it out of memory."""

import itertools
import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Self, overload
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from kohate_core.corpus.cells import column_digest, json_bytes

BATCH_ROWS = 4096


def batched[T](items: Iterable[T]) -> Iterator[tuple[T, ...]]:
    return itertools.batched(items, BATCH_ROWS, strict=False)


@cache
def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="kohate-", ignore_cleanup_errors=True)


def scratch_file() -> Path:
    """A free path in a folder that is removed at exit."""
    return Path(_scratch_folder().name) / uuid4().hex


def spill(batches: Iterable[pa.Table]) -> pa.Table:
    """Write one or more batches of the same schema to disk, and map them back as one table."""
    rest = iter(batches)
    first = next(rest)
    path = scratch_file()
    try:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, first.schema) as writer:
            for batch in chain([first], rest):
                writer.write_table(batch, max_chunksize=BATCH_ROWS)
        with pa.memory_map(str(path)) as mapped:
            return pa.ipc.open_stream(mapped).read_all()
    finally:
        # A memory-mapped file stays readable after it is deleted, so deleting it now frees the space even if
        # the run is killed. Windows can delete it only at exit.
        with suppress(OSError):
            path.unlink()


class Texts(Sequence[str]):
    def __init__(self, column: pa.ChunkedArray) -> None:
        self._column = column
        self._chunks = column.chunks
        self._starts = list(accumulate(map(len, self._chunks), initial=0))

    @classmethod
    def of(cls, texts: Iterable[str]) -> Self:
        """Stream texts to disk."""
        batches = chain([[]], batched(texts))
        return cls(spill(pa.table({"text": pa.array(batch, pa.string())}) for batch in batches)["text"])

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(chunk.to_pylist() for chunk in self._chunks)

    @overload
    def __getitem__(self, index: int) -> str: ...

    @overload
    def __getitem__(self, index: slice) -> list[str]: ...

    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            rows = range(len(self))[index]
            if rows.step == 1:
                return self._column.slice(rows.start, len(rows)).to_pylist()
            return self.take(rows)
        row = range(len(self))[index]
        chunk = bisect_right(self._starts, row) - 1
        return self._chunks[chunk][row - self._starts[chunk]].as_py()

    def take(self, indices: Iterable[int]) -> list[str]:
        # Arrow's own `take` may first join all chunks in memory.
        return [self[index] for index in indices]

    def lengths(self) -> np.ndarray:
        """In characters."""
        return pc.utf8_length(self._column).to_numpy().astype(np.int64)

    @cached_property
    def digest(self) -> str:
        return column_digest(self._column)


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
