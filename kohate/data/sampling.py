"""Files that may hold labelled rows, raw comments or both, and a random sample of the raw ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kohate_core.batching import sample_rows
from kohate_core.corpus import DataSettings, Table, has_labels
from kohate_core.labels import LabelSpace


class Sample(NamedTuple):
    texts: list[str]
    places: list[tuple[int, int]]
    """Each text's table, and its row in that table."""


def is_labelled(table: Table, settings: DataSettings, space: LabelSpace) -> bool:
    """Whether a file is meant to have labels, so that failing to read them is an error."""
    has_flag_columns = space.multi_label and not set(space.names).isdisjoint(table.columns)
    return bool(settings.label_column) or has_flag_columns or has_labels(table, settings)


def sample_comments(tables: Sequence[Table], labelled_rows: np.ndarray, most: int, seed: int) -> Sample:
    """At most `most` comments of `tables`, leaving out the `labelled_rows` of the first."""
    starts = np.cumsum([0, *map(len, tables)])
    free = np.delete(np.arange(starts[-1]), labelled_rows)
    drawn = free[sample_rows(len(free), most, seed)]
    owners = np.searchsorted(starts, drawn, side="right") - 1
    places = list(zip(owners.tolist(), (drawn - starts[owners]).tolist(), strict=True))
    return Sample([tables[table].texts[row] for table, row in places], places)
