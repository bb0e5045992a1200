"""Views of the training text that were made elsewhere, such as back-translations."""

import json
from collections import defaultdict

from augment.edits import Edit, restore
from kohate.data.splits import Splits
from kohate_core.corpus import DataSettings, Source, Table, read_table
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key

Pairs = list[tuple[str, str]]
"""`(source, view)`."""


def read_views(source: Source, settings: DataSettings, train: Table) -> Pairs:
    """A view names its source by `edits`, by a `source` column, or by `source_row` of the training file."""
    table = read_table(source, settings)
    try:
        if "edits" in table.columns:
            cells = (
                json.loads(cell) if isinstance(cell, str) else cell
                for cell in table.arrow["edits"].to_pylist()
            )
            return [
                (restore(view, [Edit(**e) for e in edits]), view)
                for view, edits in zip(table.texts, cells, strict=True)
            ]
        if "source" in table.columns:
            return list(zip(map(str, table.arrow["source"].to_pylist()), table.texts, strict=True))
        if "source_row" in table.columns:
            rows = [int(row) for row in table.arrow["source_row"].to_pylist()]
            if stray := [row for row in rows if not 0 <= row < len(train)]:
                raise ValueError(f"source_row {stray[0]} is not among the {len(train)} rows of {train.name}")
            return list(zip(train.texts.take(rows), table.texts, strict=True))
    except (ValueError, TypeError) as error:
        raise KohateError(f"Cannot match the views in {table.name} to their sources: {error}.") from None
    raise KohateError(
        f"{table.name} has the columns {', '.join(table.columns)}. Views also need `source` (the original "
        "text), `source_row` (its row in --train, from 0), or the `edits` of `kohate augment`."
    )


def views_by_source(pairs: Pairs, splits: Splits) -> dict[str, list[str]]:
    """The views of training and pool texts. A view of any other text, held-out text above all, is dropped."""
    sources = {duplicate_key(text): text for text in (*splits.pool, *splits.train.texts)}
    views = defaultdict(list)
    for source, view in pairs:
        if known := sources.get(duplicate_key(source)):
            views[known].append(view)
    return dict(views)
