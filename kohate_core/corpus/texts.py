"""A long sequence of comments that lives on disk."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Self, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kohate_core.corpus.cells import column_digest
from kohate_core.corpus.store import batched, spill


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
