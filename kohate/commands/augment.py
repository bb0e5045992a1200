"""`augment`: a corpus in, one row per view out, in flat memory and resumably."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from augment.edits import Edit, splice
from classifier.folder import model_folder
from kohate.config import Config, Options, recipe_file, resolve
from kohate.data.inputs import one_table
from kohate_core.batching import spans
from kohate_core.corpus import Source, Table, add_columns, has_labels, read_labels, write_table
from kohate_core.corpus.writing import output_format
from kohate_core.encoders.hub import STARTER, locate, model_identity
from kohate_core.errors import KohateError
from kohate_core.labels import Labelled
from kohate_core.runtime.progress import log, progress_bar
from kohate_core.runtime.ranks import gather, on_first_rank, rank, world_size
from kohate_core.storage.atomic import write_text
from kohate_core.storage.single_file import STANDARD_OUTPUT, output_file
from kohate_core.storage.stage import Stage, Workspace, digest_path

EDITS = pa.list_(
    pa.struct([("start", pa.int64()), ("end", pa.int64()), ("old", pa.string()), ("new", pa.string())])
)


def augment(
    source: Source,
    out: str | Path,
    *,
    model: str | Path = STARTER,
    views: int | None = None,
    rate: float | None = None,
    protect: list[str] | None = None,
    judge: str | Path | None = None,
    report: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Write augmented views of a corpus, with their edits. Returns the counts of views and rejections.

    Args:
        source: the comments: a file, a table or a task's name.
        out: the file to write, with one row for each view.
        model: the masked LM that fills: a folder, a hub name or `starter`.
        views: how many views each comment gets.
        rate: the share of tokens to mask.
        protect: words that are never edited.
        judge: a classifier. A view whose predicted label differs from its source's is refused.
        report: a web page to write as well, which shows the edits.
        overwrite: replace `out` and `report`, unless they were edited since `augment` wrote them.
        options: `settings`, `recipe`, `seed` and the others that every command takes. See `Options`.
    """
    # These load torch, which `kohate augment --help` should not wait for.
    from kohate.augmenter import CHUNK_ROWS
    from kohate_core.encoders.tokens import check_tokenizer

    flags = {"augment.views": views, "augment.rate": rate, "augment.protect": protect}
    config = resolve(options, flags, uses=("seed", "data", "augment"))
    out, report = Path(out), Path(report) if report else None
    judge_folder = judge and model_folder(judge)
    inputs = [[source], model, judge_folder, recipe_file(options)]
    output_format(out, config.data)
    if report and report.suffix not in (".html", ".htm"):
        raise KohateError(f"--report writes a web page, so {report} should end in .html.")
    if world_size() > 1 and isinstance(source, str) and source == "-":
        raise KohateError("Several ranks cannot share standard input. Give a file.")
    table = one_table(source, config.data)
    needs_labels = (config.augment.label_safety or report) and has_labels(table, config.data)
    labelled = read_labels(table, config.data) if needs_labels else None
    check_tokenizer(locate(model), table.texts)
    identity = config.of("augment", "seed", "data") | {
        "rows": table.digest,
        "weights": model_identity(model),
        "judge": judge_folder and digest_path(judge_folder),
        "report": report,
    }

    def produce(workspace: Workspace) -> dict[str, Any]:
        job = _Job(table, labelled, config, workspace.work, model, judge)
        is_resumed = any(workspace.work.glob("*.json"))
        if is_resumed:
            log.info("Going on from the finished parts of %s.", out)
        page = output_file(report, "augment", overwrite or is_resumed, inputs) if report else nullcontext()
        with page as page_draft:
            # Standard output gets each part as soon as it is made.
            if world_size() > 1 or str(out) != STANDARD_OUTPUT:
                own = range(rank(), len(job.chunks), world_size())
                for number in progress_bar(own, label="augment", unit=f"×{CHUNK_ROWS} rows"):
                    job.views_of(number)
            gather(None)
            return on_first_rank(lambda: job.assemble(workspace.draft / out.name, page_draft))

    return Stage("augment", identity, produce).write_file(out, overwrite, inputs)


class _Job:
    def __init__(
        self,
        table: Table,
        labelled: Labelled | None,
        config: Config,
        parts: Path,
        model: str | Path,
        judge: str | Path | None,
    ) -> None:
        from augment.views import ViewMaker
        from kohate.augmenter import CHUNK_ROWS, load_judge

        self.table, self.labelled, self.config, self.parts = table, labelled, config, parts
        # Chunks are the same for any number of ranks, so the result is too.
        self.chunks = spans(len(table), CHUNK_ROWS) or [(0, 0)]
        self.judge = load_judge(judge)
        self.maker = cache(lambda: ViewMaker(model, config.augment, config.seed, labelled, self.judge))
        self.counts: Counter[str] = Counter()
        self.rejections: Counter[str] = Counter()

    def _targets(self, start: int, stop: int) -> np.ndarray | None:
        if self.labelled is None:
            return None
        known = slice(*self.labelled.rows.searchsorted([start, stop]))
        targets = np.zeros((stop - start, len(self.labelled.space.names)), dtype=bool)
        targets[self.labelled.rows[known] - start] = self.labelled.targets[known]
        return targets

    def views_of(self, number: int) -> dict[str, Any]:
        """A chunk's edits, `[row][view][edit]`, and its rejections."""
        path, (start, stop) = self.parts / f"{number:07d}.json", self.chunks[number]
        if not path.exists():
            views, rejections = self.maker().make(self.table.texts[start:stop], self._targets(start, stop))
            edits = [[view.edits for view in row] for row in views]
            write_text(path, json.dumps({"edits": edits, "rejections": rejections}))
        return json.loads(path.read_text(encoding="utf-8"))

    def edits_of(self, number: int) -> list[list[list[Edit]]]:
        return [[[Edit(*edit) for edit in view] for view in row] for row in self.views_of(number)["edits"]]

    def _batches(self) -> Iterator[pa.Table]:
        count, column = self.config.augment.views, self.table.columns.index(self.table.text_column)
        for number, (start, stop) in enumerate(self.chunks):
            part = self.views_of(number)
            edits = [[Edit(*edit) for edit in view] for row in part["edits"] for view in row]
            sources = self.table.texts[start:stop]
            texts = [splice(sources[index // count], view) for index, view in enumerate(edits)]
            rows = np.repeat(np.arange(stop - start), count)
            self.rejections.update(part["rejections"])
            self.counts.update(views=len(edits), changed=sum(map(bool, edits)), edits=sum(map(len, edits)))
            batch = self.table.arrow.slice(start, stop - start).take(rows)
            yield add_columns(
                batch.set_column(column, self.table.text_column, pa.array(texts, pa.string())),
                {
                    "source_row": pa.array(rows + start),
                    "view": pa.array(np.tile(np.arange(count), stop - start)),
                    "edits": pa.array(edits, EDITS),
                },
            )

    def assemble(self, out: Path, report: Path | None) -> dict[str, Any]:
        write_table(out, self._batches(), self.config.data)
        result = {
            "rows": len(self.table),
            **{name: self.counts[name] for name in ("views", "changed", "edits")},
            "label_safety": bool(self.labelled) and self.config.augment.label_safety,
            "rejections": dict(self.rejections.most_common()),
        }
        if report:
            from kohate.report.augmentation import write_augmentation_report

            result |= write_augmentation_report(
                report,
                result,
                self.table,
                self.labelled,
                self.edits_of,
                self.config.augment.views,
                self.config.seed,
                self.config.report.hide_text,
            )
        return result
