"""Views of training text: made by the pipeline, or read from a file made elsewhere."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from augment.edits import Edit, restore
from kohate.config import Config
from kohate.data.inputs import Splits
from kohate_core.batching import spans
from kohate_core.corpus import DataSettings, Source, Table, read_table
from kohate_core.encoders.hub import model_identity
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Stage, Workspace

Pairs = list[tuple[str, str]]
"""`(source, view)`."""
VIEWS = "views.jsonl"
CHUNK_ROWS = 1024


def views_stage(splits: Splits, filler: str | Path, config: Config, with_pool: bool) -> Stage:
    train = splits.train
    texts = train.texts + splits.pool * with_pool
    targets = np.pad(train.targets, ((0, len(texts) - len(train)), (0, 0)))

    def produce(space: Workspace) -> dict[str, Any]:
        from augment.views import ViewMaker

        maker = ViewMaker(filler, config.augment, config.seed, train)

        def chunk(span: tuple[int, int]) -> dict[str, Any]:
            saved = space.work / f"{span[0]}.json"
            if not saved.exists():
                views, rejections = maker.make(texts[slice(*span)], targets[slice(*span)])
                write_json(
                    saved, {"views": [[view.text for view in row] for row in views], "rejections": rejections}
                )
            bar.update(span[1] - span[0])
            return json.loads(saved.read_text(encoding="utf-8"))

        with progress_bar(label="views", unit="row", total=len(texts)) as bar:
            chunks = map_across_ranks(chunk, spans(len(texts), CHUNK_ROWS))
        rows = (row for chunk in chunks for row in chunk["views"])
        pairs = [(source, view) for source, row in zip(texts, rows, strict=True) for view in row]
        lines = (
            json.dumps({"source": source, "text": view}, ensure_ascii=False) + "\n" for source, view in pairs
        )
        on_first_rank(lambda: (space.draft / VIEWS).write_text("".join(lines), encoding="utf-8"))
        return {
            "views": len(pairs),
            "changed": sum(source != view for source, view in pairs),
            "rejections": sum((Counter(chunk["rejections"]) for chunk in chunks), Counter()),
        }

    identity = {"weights": model_identity(filler), "seed": config.seed, "with pool": with_pool}
    return Stage("views", config.of("augment") | splits.identity | identity, produce)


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
    """The views of training and pool texts. No view of held-out text is kept, nor one that equals it."""
    held_out = set(map(duplicate_key, splits.held_out_texts()))
    sources = {duplicate_key(text): text for text in (*splits.pool, *splits.train.texts)}
    views = defaultdict(list)
    for source, view in pairs:
        key = duplicate_key(view)
        if key and key not in held_out and (known := sources.get(duplicate_key(source))):
            views[known].append(view)
    return views
