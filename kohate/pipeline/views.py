"""Views of training text: made by the pipeline, or read from a file made elsewhere."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from augment.edits import Edit, restore
from kohate.config import Config, migrated_identity
from kohate.data.splits import Splits, digest_labelled
from kohate_core.batching import spans
from kohate_core.corpus import DataSettings, Source, Table, read_table
from kohate_core.encoders.hub import model_identity
from kohate_core.errors import KohateError
from kohate_core.hangul import duplicate_key
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import map_across_ranks, on_first_rank
from kohate_core.storage.atomic import write_json
from kohate_core.storage.stage import Stage, Workspace, digest

Pairs = list[tuple[str, str]]
"""`(source, view)`."""
VIEWS = "views.json"
CHUNK_ROWS = 1024


def views_stage(rows: Labelled | list[str], filler: str | Path, config: Config) -> Stage:
    """Views of labelled rows keep their labels' words. Those of raw rows depend on no label, and so last."""
    labelled = rows if isinstance(rows, Labelled) else None
    texts = rows.texts if isinstance(rows, Labelled) else rows
    seed = config.seed if labelled else config.pretraining_seed

    def produce(space: Workspace) -> dict[str, Any]:
        from augment.views import ViewMaker

        maker = ViewMaker(filler, config.augment, seed, labelled)

        def chunk(span: tuple[int, int]) -> dict[str, Any]:
            saved, part = space.work / f"{span[0]}.json", slice(*span)
            if not saved.exists():
                views, rejections = maker.make(texts[part], labelled.targets[part] if labelled else None)
                write_json(
                    saved, {"views": [[view.text for view in row] for row in views], "rejections": rejections}
                )
            bar.update(span[1] - span[0])
            return json.loads(saved.read_text(encoding="utf-8"))

        with progress_bar(label="views", unit="row", total=len(texts)) as bar:
            chunks = map_across_ranks(chunk, spans(len(texts), CHUNK_ROWS))
        by_row = [row for chunk in chunks for row in chunk["views"]]
        on_first_rank(lambda: write_json(space.draft / VIEWS, by_row))
        return {
            "views": sum(map(len, by_row)),
            "changed": sum(view != text for text, row in zip(texts, by_row, strict=True) for view in row),
            "rejections": dict(sum((Counter(chunk["rejections"]) for chunk in chunks), Counter())),
        }

    identity = {
        "weights": model_identity(filler),
        "seed": seed,
        "rows": digest_labelled(labelled) if labelled else digest(texts),
    }
    name = "labelled-views" if labelled else "views"
    return Stage(name, config.of("augment") | identity, produce, migrated_identity)


def stored_views(folder: Path, texts: list[str]) -> dict[str, list[str]]:
    """The result of a views stage that was given `texts`."""
    return dict(zip(texts, json.loads((folder / VIEWS).read_bytes()), strict=True))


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
