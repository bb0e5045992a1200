"""`predict`: label every row of a corpus."""

from collections import Counter, deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast

import pyarrow as pa
import pyarrow.compute as pc

from classifier.folder import model_folder
from classifier.model import Classifier, Precision
from classifier.prediction import column_names
from classifier.rules import Rules, RulesSource
from kohate.config import Options, resolve
from kohate.data.inputs import one_table
from kohate.evaluation.columns import answer_columns
from kohate.parallel import Job, map_chunks
from kohate_core.batching import spans
from kohate_core.corpus import Source, Table, add_columns, write_table
from kohate_core.corpus.python_texts import checked_texts, is_pandas
from kohate_core.corpus.writing import output_format
from kohate_core.errors import KohateError
from kohate_core.runtime.progress import progress_bar
from kohate_core.runtime.ranks import gather, rank, world_size
from kohate_core.storage.single_file import output_file

type Columns = dict[str, pa.Array]

CHUNK_ROWS = 1024


def predict(
    model: str | Path | Classifier,
    source: Source,
    out: str | Path | None = None,
    *,
    explain: bool = False,
    mask: bool = False,
    rules: RulesSource | None = None,
    categories: bool = False,
    precision: Precision = "auto",
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Any:
    """Every row of `source`, in order, with its `prediction`, `scores` and `action`.

    With no `out`, the rows come back as a DataFrame, which keeps the index of a pandas `source`. With one,
    they are written to that file, and the counts of rows, labels and actions come back. `overwrite` lets
    the file be replaced, unless it was edited since. `categories` adds `categories` and `targets` to the
    file; a DataFrame has them whenever the model does. `model` is a folder, `starter` or a loaded model.
    `explain`, `mask` and `rules` are those of `Classifier.predict`, and `precision` is that of
    `Classifier.load`. `options` are those that every command takes: see `Options`.
    """
    config = resolve(options, uses=("data",))
    is_flat = out is not None and output_format(out, config.data) not in ("jsonl", "parquet")
    folder = model.folder if isinstance(model, Classifier) else model_folder(model)
    inputs = [[source], folder, rules, options.get("recipe")]
    with nullcontext() if out is None else output_file(out, "predict", overwrite, inputs) as draft:
        loaded = None if rules is None else Rules.load(rules)
        classifier = _opened(model, precision)
        if categories:
            require_categories(classifier)
        is_series = is_pandas(source) and cast(Any, source).ndim == 1
        table = one_table(checked_texts(cast(Any, source)) if is_series else source, config.data, "test")
        names = column_names(classifier, explain, mask, loaded, categories or out is None)
        job = partial(_answers, names=names, rules=loaded)
        labels, actions = Counter(dict.fromkeys(classifier.space.names, 0)), Counter[str]()

        def batches() -> Iterator[pa.Table]:
            for rows, answers in chunks:
                chosen = answers["prediction"]
                labels.update(
                    (pc.list_flatten(chosen) if classifier.space.multi_label else chosen).to_pylist()
                )
                actions.update(answers["action"].to_pylist() if "action" in answers else ())
                yield add_columns(rows, answers | _sortable(answers) if categories and is_flat else answers)

        with closing(_in_chunks(job, classifier, table)) as chunks:
            if draft is None:
                return _as_frame(pa.concat_tables(batches()), names, source)
            if rank() == 0:
                write_table(draft, batches(), config.data)
            else:
                deque(batches(), maxlen=0)
    return {"rows": len(table), "labels": dict(labels), "actions": dict(actions)}


def require_categories(model: Classifier) -> None:
    if not model.manifest.has_categories:
        raise KohateError(
            f"The model in {model.folder} has no categories, since it was trained without them. "
            "Leave --categories out, or use a model that has them."
        )


def _answers(model: Classifier, texts: list[str], names: list[str], rules: Rules | None) -> Columns:
    predictions = model.predict(texts, explain="spans" in names, mask="masked" in names, rules=rules)
    return answer_columns(predictions, names, model.space)


def _sortable(answers: Columns) -> Columns:
    """A column of numbers for each key, such as `categories.threat`. A spreadsheet cannot sort by JSON."""
    nested = pa.table({name: answers[name] for name in ("scores", "categories", "targets")}).flatten()
    return dict(zip(nested.column_names, nested.columns, strict=True))


def _opened(model: str | Path | Classifier, precision: Precision) -> Classifier:
    if not isinstance(model, Classifier):
        return Classifier.load(model, precision)
    if precision not in ("auto", model.precision):
        raise KohateError(f"The model is loaded with the precision {model.precision}. Load it with another.")
    return model


def _in_chunks(job: Job[Columns], model: Classifier, table: Table) -> Generator[tuple[pa.Table, Columns]]:
    """Chunks of rows with their answers. A table with no rows gives one empty chunk, for its columns."""
    if not len(table):
        yield table.arrow, job(model, [])
    scored = _across_ranks if world_size() > 1 else map_chunks
    with (
        progress_bar(label="predict", unit="row", total=len(table)) as bar,
        closing(scored(job, model, table.texts, CHUNK_ROWS)) as chunks,
    ):
        start = 0
        for answers in chunks:
            rows = table.arrow.slice(start, len(answers["prediction"]))
            yield rows, answers
            start += len(rows)
            bar.update(len(rows))


def _across_ranks(
    job: Job[Columns], model: Classifier, texts: Sequence[str], size: int
) -> Generator[Columns]:
    for start, stop in spans(len(texts), size * world_size()):
        share = -(-(stop - start) // world_size())
        first = start + rank() * share
        yield from gather(job(model, list(texts[first : min(first + share, stop)])))


def _as_frame(rows: pa.Table, names: list[str], source: Any) -> Any:
    import pandas

    if is_pandas(source) and source.ndim == 2:
        # The caller's own columns, since Arrow would not give every pandas type back.
        frame = source.reset_index(drop=True)
        for name in frame.columns.intersection(names):
            free = next(each for count in range(1, 999) if (each := "input_" * count + name) not in frame)
            frame = frame.rename(columns={name: free})
    else:
        frame = rows.drop_columns(names).to_pandas()
    answers = pandas.DataFrame(rows.select(names).to_pylist(), columns=names)
    joined = pandas.concat([frame, answers], axis=1)
    return joined.set_axis(source.index) if is_pandas(source) else joined
