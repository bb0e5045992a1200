"""Temporary Arrow files, which keep a corpus out of memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from uuid import uuid4

import pyarrow as pa

BATCH_ROWS = 4096


def batched[T](items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH_ROWS)):
        yield batch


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
